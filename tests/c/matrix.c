// Many short runs in one launch, since starting MPI costs more than most of them.
//
// Each line of the file given is a deck's path, a tab, and settings such as
//     solver=ppcg preconditioner=jac_diag halo=shm threading=loop cells=40x30 steps=2 eps=1e-12
// For each, rank 0 prints a line of JSON. `cache=BYTES` holds for the later lines too, and
// `fault=` plants one of faults.h. `kernels=reference` runs the portable kernels, and
// `kernels=required` only those of them that a back end must have. `kernels=emulated` runs them
// as a device with streams. With a second argument, ranks give up their cores while they wait.
#include "comm/job.h"
#include "comm/ranks.h"
#include "io/deck/deck.h"
#include "kernels/streams.h"
#include "solvers/simulation.h"
#include "tests/c/faults.h"
#include "tests/c/support/emulated.h"
#include "tests/c/support/tables.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef HS_THREADED
static const bool THREADED = true;
#else
static const bool THREADED = false;
#endif

// The text after " key=", or NULL.
static const char *setting(const char *settings, const char *key) {
    for (const char *at = settings; (at = strstr(at, key)); at++)
        if (strchr(" \t", at[-1]) && at[strlen(key)] == '=')
            return at + strlen(key) + 1;
    return NULL;
}

static double number(const char *settings, const char *key) {
    const char *text = setting(settings, key);
    return text ? strtod(text, NULL) : 0;
}

static void extents(const char *settings, const char *key, int64_t values[3]) {
    char *text = (char *)setting(settings, key);
    for (int d = 0; d < 3 && text; d++) {
        values[d] = strtoll(text, &text, 10);
        text = *text == 'x' ? text + 1 : NULL;
    }
}

// 1 + the name's position, or 0 without the key.
static int choice(const char *settings, const char *key, const char *const names[]) {
    const char *text = setting(settings, key);
    for (int n = 0; text && names[n]; n++)
        if (strcspn(text, " \n") == strlen(names[n]) && !strncmp(text, names[n], strlen(names[n])))
            return n + 1;
    if (text)
        hs_die("unknown %s in: %s", key, settings);
    return 0;
}

static int variant(const char *settings, const char *key, const char *const names[]) {
    return (int)hs_max(choice(settings, key, names) - 1, 0);
}

// JSON has no NaN, but Python reads it.
static void print_real(const char *key, double value) {
    if (isfinite(value))
        printf("\"%s\": %.17g, ", key, value);
    else
        printf("\"%s\": NaN, ", key);
}

static hs_tally tally(const hs_comm *comm) {
    const hs_streams *streams = hs_comm_kernels(comm)->streams;
    return streams && streams->tally ? streams->tally() : (hs_tally){0};
}

static void simulate(hs_comm *comm, void *context) {
    const hs_deck *deck = context;
    hs_simulation *simulation = hs_simulation_create(comm, &deck->problem, &deck->method);
    const double initial_energy = hs_simulation_summary(simulation).energy;
    hs_simulation_set_up(simulation);
    int64_t *iterations = hs_calloc((size_t)deck->steps, sizeof *iterations);
    bool converged = true, sound = true;
    double error_bound = 0;
    const hs_tally before = tally(comm);
    for (int64_t number = 1; number <= deck->steps; number++) {
        const hs_step step = hs_simulation_step(simulation, number, NULL);
        iterations[number - 1] = step.iterations;
        converged &= step.outcome == HS_CONVERGED;
        sound &= step.outcome == HS_CONVERGED || step.outcome == HS_FIXED_WORK;
        error_bound += step.error_bound;
    }
    const hs_tally after = tally(comm);
    hs_simulation_self_test(simulation);
    hs_error fault = {0};
    hs_comm_is_sound(comm, &fault);
    const hs_summary summary = hs_simulation_summary(simulation);
    const double checksum = hs_simulation_checksum(simulation);
    const hs_bounds bounds = hs_error_bounds(&deck->problem, &summary, deck->steps, error_bound);
    const hs_counts counts = hs_simulation_counts(simulation);
    if (hs_comm_worker(comm) == 0) {
        printf("{\"converged\": %s, \"sound\": %s, \"fault\": \"%s\", ",
               converged ? "true" : "false", sound ? "true" : "false", fault.message);
        printf("\"table\": \"%s\", ", hs_comm_kernels(comm)->name);
        print_real("U", summary.U);
        print_real("U_bound", bounds.U);
        print_real("energy", summary.energy);
        print_real("energy_drift", fabs(summary.energy - initial_energy));
        print_real("energy_bound", bounds.energy);
        print_real("checksum", checksum);
        print_real("halo_exchanges", (double)counts.halo_exchanges);
        print_real("reductions", (double)counts.reductions);
        print_real("kernels", (double)(after.kernels - before.kernels));
        print_real("launches", (double)(after.launches - before.launches));
        print_real("waits", (double)(after.waits - before.waits));
        printf("\"cg_form\": \"%s\", \"iterations\": [",
               hs_cg_form_names[hs_simulation_method(simulation)->cg_form]);
        for (int64_t n = 0; n < deck->steps; n++)
            printf("%s%" PRId64, n ? ", " : "", iterations[n]);
        printf("]}\n");
        fflush(stdout);
    }
    free(iterations);
    hs_simulation_destroy(simulation);
}

static void run_line(char *line, const hs_kernels *kernels) {
    const char *settings = line + strcspn(line, "\t");
    hs_overrides overrides = {.steps = (int64_t)number(settings, "steps"),
                              .max_iters = (int64_t)number(settings, "max_iters"),
                              .fixed_iterations = (int64_t)number(settings, "iterations"),
                              .inner_steps = (int64_t)number(settings, "inner_steps"),
                              .halo_depth = (int64_t)number(settings, "halo_depth"),
                              .eps = number(settings, "eps"),
                              .noise = number(settings, "noise"),
                              .cg_form = variant(settings, "cg_form", hs_cg_form_names),
                              .solver = choice(settings, "solver", hs_solver_names),
                              .preconditioner =
                                  choice(settings, "preconditioner", hs_preconditioner_names),
                              .criterion = choice(settings, "criterion", hs_criterion_names)};
    hs_model model = {.halo = variant(settings, "halo", hs_halo_names),
                      .threading = variant(settings, "threading", hs_threading_names),
                      .sharing = variant(settings, "sharing", hs_sharing_names),
                      .first_touch = variant(settings, "first_touch", hs_first_touch_names),
                      .gpu_buffers = variant(settings, "gpu_buffers", hs_gpu_buffers_names)};
    int64_t grid[3] = {0}, mesh[3];
    hs_cpu_set_cache((size_t)number(settings, "cache"));
    plant_fault(setting(settings, "fault"));
    extents(settings, "cells", overrides.cells);
    extents(settings, "mirror", overrides.mirror);
    extents(settings, "grid", grid);

    hs_deck deck;
    hs_partition partition;
    hs_error error;
    const int table =
        choice(settings, "kernels", (const char *[]){"reference", "required", "emulated", NULL});
    if (table > 0 && !kernels->on_device)
        kernels = hs_reference_kernels(&error);
    if (table == 2)
        kernels = required_only(kernels);
    if (table == 3)
        kernels = emulated_device(kernels, EMULATE_STREAMS);
    line[strcspn(line, "\t\n")] = '\0';
    if (!hs_deck_load(&deck, line, &overrides, &error) ||
        !hs_model_settle(&model, kernels->on_device, &error) || !hs_model_open(&model, &error))
        hs_die("%s", error.message);
    hs_problem_mesh(&deck.problem, mesh);
    const int cuts[3] = {(int)grid[0], (int)grid[1], (int)hs_max(grid[2], grid[0] > 0)};
    if (!hs_partition_make(&partition, deck.problem.dims, mesh, hs_model_workers(&model), cuts,
                           &error))
        hs_die("%s", error.message);
    if (kernels->launch && !kernels->streams)
        model.gpu_buffers = HS_BUFFERS_HOST;
    hs_job_run(&model, &partition, kernels, simulate, &deck);
    hs_deck_free(&deck);
}

int main(int argc, char **argv) {
    hs_job_start(&argc, &argv, THREADED);
    hs_error error;
#ifdef HS_OPEN_DEVICE
    hs_gpu gpu;
    const hs_kernels *kernels = HS_OPEN_DEVICE(hs_job_node_rank(), &gpu, &error);
#else
    const hs_kernels *kernels = hs_cpu_kernels(NULL, &error);
#endif
    if (!kernels)
        hs_die("%s", error.message);
    FILE *file = argc > 1 ? fopen(argv[1], "r") : NULL;
    if (!file)
        hs_die("usage: matrix FILE [polite]");
    if (argc > 2 && hs_job()->net)
        hs_job()->net->be_polite();

    for (char line[8192]; fgets(line, sizeof line, file);)
        run_line(line, kernels);
    fclose(file);
#ifdef HS_OPEN_DEVICE
    HS_CLOSE_DEVICE();
#endif
    hs_job_end();
    return 0;
}
