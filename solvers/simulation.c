#include "solvers/simulation.h"

#include "kernels/field_copy.h"
#include "solvers/load.h"
#include "solvers/mirror.h"

#include <math.h>
#include <stdlib.h>

enum {
    COMMON_FIELDS = 5, // u, b, r, c and the density
    STEP_TRAFFIC = 72, // bytes per cell to copy b and for the first and the last residual
};

struct hs_simulation {
    hs_worker worker;
    const hs_problem *problem;
    hs_stepper stepper;
    hs_cost cost;
    hs_summary initial;
    double *density;
    hs_allgather *gather;
};

static hs_conditions conditions_of(const hs_problem *problem, int threads,
                                   const hs_tuning *tuning) {
    int64_t mesh[3];
    hs_problem_mesh(problem, mesh);
    hs_conditions given = {.dims = problem->dims,
                           .threads = threads,
                           .cache_bytes = NAN,
                           .tuning = tuning,
                           .cells = (double)hs_box_cells(hs_box_of(mesh)) / threads};
    hs_problem_max_faces(problem, given.max_face);
    return given;
}

hs_footprint hs_simulation_footprint(const hs_problem *problem, const hs_method *method,
                                     const hs_partition *partition, const hs_tuning *tuning) {
    const int workers = partition->grid[0] * partition->grid[1] * partition->grid[2];
    const hs_conditions given = conditions_of(problem, workers, tuning);
    const hs_method settled = hs_method_settle(*method, &given);
    const hs_cost cost = hs_solver_for(method)->cost(&settled, &given);

    hs_box largest = hs_box_of(partition->cells);
    for (int d = 0; d < 3; d++)
        largest.hi[d] = hs_ceil_div(partition->cells[d], partition->grid[d]);
    const hs_tile tile = hs_tile_make(problem->dims, partition->cells, largest, cost.ghosts);
    const double common = (double)sizeof(double) * (COMMON_FIELDS + (method->accuracy > 0));
    const double iterations = fmax(ceil(-log(method->eps) / cost.rate), 1);
    return (hs_footprint){workers * (double)tile.size * (common + cost.fields),
                          workers * given.cells * cost.working_set, settled, cost,
                          method->fixed_iterations ? (double)method->fixed_iterations : iterations};
}

static int64_t mesh_cells(const hs_simulation *simulation) {
    return hs_box_cells(hs_box_of(simulation->worker.tile.mesh));
}

// Gaining 32 digits takes 74 / rate iterations. A preconditioner that falls short of its rate is
// still given as many as plain CG.
static int64_t generous_limit(const hs_conditions *given, double rate) {
    const hs_spectrum spectrum = hs_spectrum_of_faces(given->max_face, HS_NO_PRECONDITIONER);
    return 1000 + (int64_t)(200 / fmin(rate, hs_chebyshev_rate(spectrum)));
}

hs_simulation *hs_simulation_create(hs_comm *comm, const hs_problem *problem,
                                    const hs_method *method) {
    const hs_kernels *kernels = hs_comm_kernels(comm);
    hs_conditions given = conditions_of(problem, hs_comm_threads(comm), &kernels->tuning);
    const size_t cache = kernels->cache_bytes ? kernels->cache_bytes() : 0; // of a worker
    given.cache_bytes = (double)cache * hs_comm_workers(comm) / given.threads;
    const hs_solver *solver = hs_solver_for(method);
    const hs_method settled = hs_method_settle(*method, &given);

    hs_simulation *simulation = hs_calloc(1, sizeof *simulation);
    hs_worker *worker = &simulation->worker;
    simulation->problem = problem;
    simulation->cost = solver->cost(&settled, &given);
    simulation->stepper = (hs_stepper){
        worker, solver, .copies = problem->mirror[0] * problem->mirror[1] * problem->mirror[2],
        .default_limit = generous_limit(&given, simulation->cost.rate)};
    hs_worker_open(worker, comm, &settled, simulation->cost.ghosts);
    simulation->density = hs_new_vector(worker);
    hs_load_problem(worker, problem, simulation->density);
    simulation->initial = hs_simulation_summary(simulation);
    if (problem->exchange_fraction > 0)
        simulation->gather = hs_allgather_create(comm, &worker->tile);
    return simulation;
}

void hs_simulation_destroy(hs_simulation *simulation) {
    hs_allgather_destroy(simulation->gather);
    hs_worker_close(&simulation->worker);
    free(simulation);
}

static int64_t gcd(int64_t a, int64_t b) {
    return b == 0 ? a : gcd(b, a % b);
}

// A stride near the golden section scatters neighbours; one coprime with the cell count makes the
// pairing a permutation, which conserves energy.
static void exchange_far(hs_simulation *simulation, int64_t step) {
    hs_worker *worker = &simulation->worker;
    const int64_t cells = mesh_cells(simulation);
    hs_pairing pairing = {cells / 1000 * 618 + cells % 1000 * 618 / 1000, step, cells};
    while (gcd(pairing.stride, cells) != 1)
        pairing.stride++;

    const double *whole = hs_allgather_begin(simulation->gather, worker->u);
    worker->kernels->mix(&worker->all, simulation->problem->exchange_fraction, pairing, whole,
                         worker->u);
    hs_allgather_end(simulation->gather);
}

void hs_simulation_set_up(hs_simulation *simulation) {
    hs_worker *worker = &simulation->worker;
    simulation->stepper.state = simulation->stepper.solver->create(worker);
    if (worker->method.accuracy > 0)
        simulation->stepper.saved = hs_new_vector(worker);
    hs_comm_connect(worker->comm);
    worker->kernels->wait();
}

hs_step hs_simulation_step(hs_simulation *simulation, int64_t number,
                           hs_residual_history *history) {
    hs_worker *worker = &simulation->worker;
    if (simulation->gather)
        exchange_far(simulation, number);
    const double allowance = worker->method.accuracy > 0
                                 ? hs_residual_allowance(simulation->problem, &simulation->initial,
                                                         worker->method.accuracy, number)
                                 : INFINITY;
    const hs_step step = hs_solve_step(&simulation->stepper, allowance, history);
    worker->kernels->wait();

    const hs_cost *cost = &simulation->cost;
    const double cells = (double)mesh_cells(simulation), iterations = (double)step.iterations;
    const double bytes = cells * (iterations * cost->traffic + STEP_TRAFFIC);
    worker->counts.operator_applications += step.iterations * cost->applications;
    worker->counts.modelled_bytes += bytes;
    worker->counts.unblocked_bytes += bytes + cells * iterations * cost->saved;
    return step;
}

// Each step makes b and r anew.
void hs_simulation_self_test(hs_simulation *simulation) {
    const hs_worker *worker = &simulation->worker;
    if (!hs_comm_has_values(worker->comm))
        return;
    hs_comm_self_test(worker->comm, (void *[]){worker->b, worker->r},
                      (size_t)worker->tile.size * sizeof(double));
}

// The densities never change, so their sums are taken once.
hs_summary hs_simulation_summary(hs_simulation *simulation) {
    enum { ENERGY, U, MASS, SQUARES, SUMS };
    hs_worker *worker = &simulation->worker;
    const double *density = simulation->density;
    const double *factors[SUMS][2] = {[ENERGY] = {worker->u},
                                      [U] = {density, worker->u},
                                      [MASS] = {density},
                                      [SQUARES] = {density, density}};
    const int count = simulation->initial.volume > 0 ? MASS : SUMS;
    for (int n = 0; n < count; n++) {
        const hs_region region = hs_summing(worker, n);
        worker->kernels->dot(&region, factors[n][0], factors[n][1]);
    }
    double sums[SUMS];
    hs_take_sums(worker, sums, count);
    hs_reduce(worker->comm, HS_SUM, sums, count);

    const double V = hs_problem_cell_volume(simulation->problem);
    const double cells = (double)mesh_cells(simulation);
    hs_summary summary = simulation->initial;
    if (count == SUMS)
        summary =
            (hs_summary){V * cells, V * sums[MASS], .rms_density = sqrt(sums[SQUARES] / cells)};
    summary.energy = V * sums[ENERGY];
    summary.U = V * sums[U];
    return summary;
}

double hs_simulation_checksum(hs_simulation *simulation) {
    double sum = hs_weighted_sum(&simulation->worker, simulation->problem);
    hs_reduce(simulation->worker.comm, HS_SUM, &sum, 1);
    return hs_problem_cell_volume(simulation->problem) * sum;
}

hs_counts hs_simulation_counts(const hs_simulation *simulation) {
    return simulation->worker.counts;
}

const hs_method *hs_simulation_method(const hs_simulation *simulation) {
    return &simulation->worker.method;
}

hs_box hs_simulation_box(const hs_simulation *simulation) {
    return simulation->worker.tile.box;
}

const void *hs_simulation_memory(const hs_simulation *simulation, size_t *bytes) {
    *bytes = (size_t)simulation->worker.tile.size * sizeof(double);
    return simulation->worker.u;
}

void hs_simulation_read(const hs_simulation *simulation, hs_field field, hs_box box,
                        double *values) {
    const hs_worker *worker = &simulation->worker;
    hs_read_cells(worker->kernels, &(hs_region){&worker->tile, box, NULL},
                  field == HS_FIELD_DENSITY ? simulation->density : worker->u, values);
}

void hs_simulation_write_u(hs_simulation *simulation, hs_box box, const double *values) {
    const hs_worker *worker = &simulation->worker;
    hs_write_cells(worker->kernels, &(hs_region){&worker->tile, box, NULL}, values, worker->u);
}
