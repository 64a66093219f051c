#include "io/record.h"

#include "io/build.h"
#include "io/file.h"

#include <ctype.h>
#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { SCHEMA = 1 };

// ---- Values

static json_t *real(double value) {
    return isfinite(value) ? json_real(value) : json_null();
}

static json_t *whole(int64_t value) {
    return json_integer(value);
}

// For a setting or a size of which 0 means "none" or "not known".
static json_t *nonzero(int64_t value) {
    return value ? whole(value) : json_null();
}

// JSON holds UTF-8 alone, so in any other text the bytes outside ASCII become '?'.
static json_t *text(const char *string) {
    if (!string || !*string)
        return json_null();
    json_t *value = json_string(string);
    if (value)
        return value;
    char *ascii = hs_calloc(strlen(string) + 1, 1);
    for (size_t k = 0; string[k]; k++)
        ascii[k] = (char)(isascii((unsigned char)string[k]) ? string[k] : '?');
    value = json_string(ascii);
    free(ascii);
    return value;
}

static json_t *triple(int64_t x, int64_t y, int64_t z) {
    return json_pack("[ooo]", whole(x), whole(y), whole(z));
}

typedef struct {
    const char *key;
    json_t *value;
} member;

static json_t *object(const member *members) {
    json_t *result = json_object();
    for (; members->key; members++)
        if (json_object_set_new(result, members->key, members->value))
            hs_die("out of memory for the record");
    return result;
}

#define OBJECT(...) object((member[]){__VA_ARGS__, {NULL, NULL}})

static char *dump(json_t *value) {
    const size_t length = json_dumpb(value, NULL, 0, JSON_INDENT(1));
    char *result = hs_calloc(length + 2, 1);
    json_dumpb(value, result, length, JSON_INDENT(1));
    result[length] = '\n';
    json_decref(value);
    return result;
}

// ---- How the run was started

static json_t *command(const hs_report *report) {
    json_t *words = json_array();
    for (int k = 0; k < report->argc; k++)
        json_array_append_new(words, text(report->argv[k]));
    return words;
}

static json_t *started(const hs_report *report) {
    struct tm utc;
    char stamp[32];
    strftime(stamp, sizeof stamp, "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&report->started, &utc));
    return text(stamp);
}

static json_t *build(void) {
    return OBJECT({"version", text(hs_build_version)}, {"commit", text(hs_build_commit)},
                  {"compiler", text(hs_build_compiler)}, {"flags", text(hs_build_flags)},
                  {"mpi", text(hs_job_library())}, {"debug", json_boolean(hs_build_debug)},
                  {"simulated", json_boolean(hs_job_simulated())});
}

static json_t *problem(const hs_report *report) {
    const hs_problem *p = &report->deck.problem;
    int64_t mesh[3];
    hs_problem_mesh(p, mesh);
    return OBJECT({"deck", text(report->deck_path)}, {"deck_text", text(report->deck_text)},
                  {"dims", whole(p->dims)}, {"cells", triple(mesh[0], mesh[1], mesh[2])},
                  {"mirror", triple(p->mirror[0], p->mirror[1], p->mirror[2])},
                  {"steps", whole(report->deck.steps)}, {"timestep", real(p->timestep)},
                  {"exchange_fraction", real(p->exchange_fraction)}, {"noise", real(p->noise)});
}

static json_t *method(const hs_method *m) {
    return OBJECT({"solver", text(hs_solver_names[m->solver])},
                  {"preconditioner", text(hs_preconditioner_names[m->preconditioner])},
                  {"criterion", text(hs_criterion_names[m->criterion])}, {"eps", real(m->eps)},
                  {"max_iters", nonzero(m->max_iters)},
                  {"fixed_iterations", nonzero(m->fixed_iterations)},
                  {"inner_steps", nonzero(m->inner_steps)}, {"halo_depth", nonzero(m->halo_depth)},
                  {"accuracy", m->accuracy > 0 ? real(m->accuracy) : json_null()},
                  {"cg_form", text(m->cg_form == HS_CG_AUTO ? NULL : hs_cg_form_names[m->cg_form])},
                  {"keeps_product", json_boolean(m->cg_form == HS_CG_KEEP)});
}

static json_t *grid(const hs_report *report) {
    return triple(report->partition.grid[0], report->partition.grid[1], report->partition.grid[2]);
}

static json_t *model(const hs_report *report) {
    const hs_model *m = &report->model;
    const bool mpi = hs_job_library();
    return OBJECT({"ranks", whole(hs_job_ranks())}, {"threads", whole(hs_job_threads())},
                  {"workers", whole(report->placement.count)},
                  {"nodes", whole(report->placement.nodes)}, {"grid", grid(report)},
                  {"halo", text(mpi ? hs_halo_names[m->halo] : NULL)},
                  {"threading", text(report->threaded ? hs_threading_names[m->threading] : NULL)},
                  {"sharing", text(mpi ? hs_sharing_names[m->sharing] : NULL)},
                  {"first_touch", text(hs_first_touch_names[m->first_touch])},
                  {"huge_pages", json_boolean(m->huge_pages)},
                  {"gpu_buffers", text(report->gpu ? hs_gpu_buffers_names[m->gpu_buffers] : NULL)});
}

static json_t *machine(const hs_report *report) {
    const hs_machine *m = &report->placement.machine;
    json_t *caches =
        OBJECT({"l1", nonzero((int64_t)m->l1)}, {"l2", nonzero((int64_t)m->l2)},
               {"l3", nonzero((int64_t)m->l3)}, {"in_use", nonzero((int64_t)m->cache_in_use)});
    json_t *pages =
        OBJECT({"base", nonzero((int64_t)m->base_page)}, {"huge", nonzero((int64_t)m->huge_page)},
               {"huge_bytes", whole((int64_t)report->memory.huge_bytes)});
    return OBJECT({"cpu", text(m->cpu)}, {"isa", text(report->isa)}, {"gpu", text(report->gpu)},
                  {"kernels", text(report->kernels)}, {"caches", caches},
                  {"wait_policy", text(m->wait_policy)}, {"page_sizes", pages},
                  {"load", real(m->load)});
}

static json_t *placement(const hs_placement *p) {
    json_t *workers = json_array();
    for (int n = 0; n < p->count; n++) {
        const hs_location *at = &p->locations[n];
        json_array_append_new(
            workers,
            OBJECT({"rank", whole(at->rank)}, {"thread", whole(at->thread)},
                   {"host", text(at->host)}, {"cpus", text(at->cpus)}, {"numa", text(at->numa)},
                   {"memory_numa", text(p->usages ? p->usages[n].memory_numa : NULL)},
                   {"gpu", text(at->gpu)}));
    }
    return OBJECT(
        {"workers", workers}, {"shared_cores", json_boolean(p->shared_cores)},
        {"unbound", json_boolean(p->unbound)}, {"far_from_gpu", json_boolean(p->far_from_gpu)},
        {"shared_gpu", json_boolean(p->shared_gpu)},
        {"remote_memory", json_boolean(p->remote_memory)}, {"remote_share", real(p->remote_share)});
}

// Of the whole run, whose steps before a restart may have been solved less tightly.
static json_t *method_in_effect(const hs_report *report) {
    hs_method used = report->method;
    if (report->after.loosest.eps > 0) {
        used.criterion = report->after.loosest.criterion;
        used.eps = report->after.loosest.eps;
    }
    used.accuracy = report->after.own_tolerance ? 0 : used.accuracy;
    return method(&used);
}

static json_t *restart(const hs_report *report) {
    if (!report->restart_path)
        return json_null();
    return OBJECT({"file", text(report->restart_path)}, {"step", whole(report->before.step)},
                  {"iterations", whole(report->before.iterations)});
}

// ---- What came of it

static json_t *steps(const hs_report *report) {
    json_t *all = json_array();
    for (int k = 0; k < report->kept_steps; k++) {
        const hs_step *step = &report->steps[k].solve;
        json_array_append_new(all, OBJECT({"step", whole(report->steps[k].number)},
                                          {"iterations", whole(step->iterations)},
                                          {"initial_residual", real(step->initial_residual)},
                                          {"residual", real(step->residual)},
                                          {"true_residual", real(step->true_residual)},
                                          {"time", real(report->steps[k].time)}));
    }
    return all;
}

static json_t *residuals(const hs_residual_history *history) {
    json_t *points = history ? json_array() : json_null();
    for (int n = 0; history && n < history->count; n++)
        json_array_append_new(points, json_pack("[oo]", whole(history->points[n].iterations),
                                                real(history->points[n].residual)));
    return points;
}

static json_t *phases(const hs_timing *timing) {
    json_t *all = json_object();
    for (int phase = 0; phase < HS_PHASE_COUNT; phase++) {
        const hs_spread spread = timing->phases[phase];
        json_object_set_new(all, hs_phase_names[phase],
                            OBJECT({"min", real(spread.min)}, {"mean", real(spread.mean)},
                                   {"max", real(spread.max)}));
    }
    return all;
}

static json_t *efficiency(const hs_timing *timing) {
    return OBJECT({"load_balance", real(timing->load_balance)},
                  {"communication", real(timing->communication)},
                  {"parallel", real(timing->parallel)});
}

static json_t *times(const hs_report *report) {
    return OBJECT({"solve", real(report->timing.solve)},
                  {"setup", real(report->timing.solve - report->steady.solve)},
                  {"startup", real(report->startup_time)},
                  {"io", real(report->restart_time + report->output_time)},
                  {"total", real(report->total_time)}, {"phases", phases(&report->timing)});
}

static json_t *steady(const hs_report *report) {
    const hs_timing *timing = &report->steady;
    return OBJECT(
        {"time", real(timing->solve)}, {"phases", phases(timing)},
        {"efficiency", efficiency(timing)},
        {"bandwidth", real(hs_report_bandwidth(report) * report->timing.solve / timing->solve)});
}

static json_t *outcome(const hs_report *report) {
    const hs_counts *counts = &report->counts;
    const hs_summary *summary = &report->summary;
    const hs_check *check = &report->check;
    return OBJECT(
        {"problem", problem(report)}, {"method", method_in_effect(report)},
        {"restart", restart(report)},
        {"iterations", whole(report->after.iterations - report->before.iterations)},
        {"counts", OBJECT({"operator_applications", whole(counts->operator_applications)},
                          {"halo_exchanges", whole(counts->halo_exchanges)},
                          {"reductions", whole(counts->reductions)})},
        {"steps", steps(report)},
        {"steps_omitted", whole(report->after.step - report->before.step - report->kept_steps)},
        {"steps_capped", whole(report->after.capped_steps)},
        {"history", residuals(report->residuals)},
        {"summary", OBJECT({"volume", real(summary->volume)}, {"mass", real(summary->mass)},
                           {"energy", real(summary->energy)}, {"U", real(summary->U)},
                           {"checksum", real(report->checksum)})},
        {"check",
         OBJECT({"expected_U", real(report->answer.U)}, {"error", real(check->error)},
                {"tolerance", real(check->tolerance)}, {"energy_drift", real(check->energy_drift)},
                {"U_bound", real(check->bounds.U)},
                {"checksum_bound", real(check->bounds.energy)})});
}

static json_t *slowest(const hs_placement *p) {
    if (!p->usages)
        return json_null();
    const hs_location *at = &p->locations[p->slowest];
    return OBJECT({"worker", whole(p->slowest)}, {"rank", whole(at->rank)},
                  {"thread", whole(at->thread)}, {"host", text(at->host)},
                  {"compute", real(p->usages[p->slowest].compute)});
}

static json_t *energy(const hs_energy *used) {
    if (!used->source)
        return json_null();
    return OBJECT({"joules", real(used->joules)}, {"seconds", real(used->seconds)},
                  {"source", text(used->source)});
}

static json_t *costs(const hs_report *report) {
    const hs_timing *timing = &report->timing;
    return OBJECT(
        {"time", times(report)}, {"steady", steady(report)}, {"efficiency", efficiency(timing)},
        {"slowest", slowest(&report->placement)}, {"energy", energy(&report->energy)},
        {"traffic", OBJECT({"messages", whole((int64_t)timing->messages)},
                           {"bytes_sent", real(timing->bytes_sent)},
                           {"modelled_bytes", real(report->counts.modelled_bytes)},
                           {"unblocked_bytes", real(report->counts.unblocked_bytes)},
                           {"bandwidth", real(hs_report_bandwidth(report))})},
        {"memory", OBJECT({"peak_per_node", real(report->memory.peak_per_node)},
                          {"fields", real(report->footprint.fields)},
                          {"working_set", real(report->footprint.working_set)},
                          {"exchange_per_node", real(timing->exchange_bytes_per_node)})},
        {"output",
         OBJECT({"bytes", real(report->output_bytes)}, {"time", real(report->output_time)},
                {"bandwidth", real(report->output_bytes / report->output_time)})});
}

static json_t *probe(const hs_ceilings *c) {
    return OBJECT({"bandwidth", real(c->bandwidth)}, {"halo_latency", real(c->halo_latency)},
                  {"halo_bandwidth", real(c->halo_bandwidth)},
                  {"reduction_latency", real(c->reduction_latency)},
                  {"barrier_latency", real(c->barrier_latency)},
                  {"launch_latency", real(c->launch_latency)});
}

static void merge(json_t *record, json_t *more) {
    json_object_update(record, more);
    json_decref(more);
}

bool hs_record_check(const char *path, hs_error *error) {
    static const hs_file_kind records = {"record", {"*.json"}, {"{\n \"schema\": *"}};
    return hs_file_check_kind(path, &records, error);
}

bool hs_record_write(const char *path, const hs_report *report, hs_error *error) {
    json_t *record =
        OBJECT({"schema", whole(SCHEMA)}, {"status", text(hs_status_names[report->status])},
               {"reason", text(report->reason)}, {"driver", text(report->driver)},
               {"command", command(report)}, {"started", started(report)}, {"build", build()},
               {"model", model(report)}, {"machine", machine(report)},
               {"placement", placement(&report->placement)});
    if (report->status == HS_STATUS_PROBED) {
        merge(record, OBJECT({"probe", probe(&report->ceilings)}));
    } else {
        merge(record, outcome(report));
        merge(record, costs(report));
    }
    char *json = dump(record);
    FILE *file = hs_file_replace(path, json, error);
    free(json);
    return file && hs_file_close(file, path, error);
}

char *hs_record_plan(const hs_report *report, double memory) {
    const hs_footprint *expected = &report->footprint;
    const hs_cost *cost = &expected->cost;
    json_t *iteration =
        OBJECT({"bytes", real(cost->traffic)}, {"working_set", real(cost->working_set)},
               {"operator_applications", whole(cost->applications)},
               {"halo_exchanges", real(cost->exchanges)}, {"reductions", real(cost->reductions)});
    return dump(OBJECT({"problem", problem(report)}, {"method", method(&expected->method)},
                       {"grid", grid(report)}, {"memory", real(memory)}, {"cost", iteration},
                       {"iterations", real(expected->iterations * (double)report->deck.steps)}));
}

// ---- Checkpoints

char *hs_history_text(const hs_history *history) {
    return dump(
        OBJECT({"iterations", whole(history->iterations)},
               {"initial_energy", real(history->initial_energy)},
               {"error_bound", real(history->error_bound)}, {"residual", real(history->residual)},
               {"criterion", text(hs_criterion_names[history->loosest.criterion])},
               {"eps", real(history->loosest.eps)}, {"capped_steps", whole(history->capped_steps)},
               {"own_tolerance", json_boolean(history->own_tolerance)},
               {"fixed_work", json_boolean(history->fixed_work)}));
}

static hs_tolerance tolerance_in(const json_t *object) {
    const char *name = json_string_value(json_object_get(object, "criterion"));
    const bool absolute = name && !strcmp(name, hs_criterion_names[HS_ABSOLUTE]);
    return (hs_tolerance){absolute ? HS_ABSOLUTE : HS_RELATIVE,
                          json_number_value(json_object_get(object, "eps"))};
}

bool hs_history_parse(const char *json, const char *settings, hs_history *history) {
    json_t *root = json_loads(json, 0, NULL);
    json_int_t iterations = 0;
    int fixed_work = 0;
    const bool ok =
        !json_unpack(root, "{s:I, s:F, s:F, s:F, s:b}", "iterations", &iterations, "initial_energy",
                     &history->initial_energy, "error_bound", &history->error_bound, "residual",
                     &history->residual, "fixed_work", &fixed_work);
    history->iterations = iterations;
    history->fixed_work = fixed_work;
    history->own_tolerance = !json_is_false(json_object_get(root, "own_tolerance"));
    history->capped_steps = json_integer_value(json_object_get(root, "capped_steps"));
    json_t *plan = json_object_get(root, "eps") ? NULL : json_loads(settings, 0, NULL);
    history->loosest = tolerance_in(plan ? json_object_get(plan, "method") : root);
    json_decref(plan);
    json_decref(root);
    return ok;
}
