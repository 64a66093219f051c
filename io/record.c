#include "io/record.h"

#include "io/build.h"
#include "io/file.h"
#include "io/json.h"

#include <stdlib.h>

enum { SCHEMA = 1 };

// ---- How the run was started

static json_t *command(const hs_config *config) {
    json_t *words = json_array();
    for (int k = 0; k < config->argc; k++)
        json_array_append_new(words, text(config->argv[k]));
    return words;
}

static json_t *started(const hs_config *config) {
    struct tm utc;
    char stamp[32];
    strftime(stamp, sizeof stamp, "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&config->started, &utc));
    return text(stamp);
}

static json_t *build(void) {
    return OBJECT({"version", text(hs_build_version)}, {"commit", text(hs_build_commit)},
                  {"compiler", text(hs_build_compiler)}, {"flags", text(hs_build_flags)},
                  {"mpi", text(hs_job_library())}, {"debug", json_boolean(hs_build_debug)},
                  {"simulated", json_boolean(hs_job_simulated())});
}

static json_t *problem(const hs_config *config) {
    const hs_problem *p = &config->deck.problem;
    int64_t mesh[3];
    hs_problem_mesh(p, mesh);
    return OBJECT({"deck", text(config->deck_path)}, {"deck_text", text(config->deck_text)},
                  {"dims", whole(p->dims)}, {"cells", triple(mesh[0], mesh[1], mesh[2])},
                  {"mirror", triple(p->mirror[0], p->mirror[1], p->mirror[2])},
                  {"steps", whole(config->deck.steps)}, {"timestep", real(p->timestep)},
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

static json_t *grid(const hs_config *config) {
    return triple(config->partition.grid[0], config->partition.grid[1], config->partition.grid[2]);
}

static json_t *model(const hs_config *config, const hs_result *result) {
    json_t *all = OBJECT({"ranks", whole(hs_job_ranks())}, {"threads", whole(hs_job_threads())},
                         {"workers", whole(result->placement.count)},
                         {"nodes", whole(result->placement.nodes)}, {"grid", grid(config)});
    json_object_update(all, config->variants);
    return all;
}

static json_t *machine(const hs_config *config, const hs_result *result) {
    const hs_machine *m = &result->placement.machine;
    json_t *caches =
        OBJECT({"l1", nonzero((int64_t)m->l1)}, {"l2", nonzero((int64_t)m->l2)},
               {"l3", nonzero((int64_t)m->l3)}, {"in_use", nonzero((int64_t)m->cache_in_use)});
    json_t *pages =
        OBJECT({"base", nonzero((int64_t)m->base_page)}, {"huge", nonzero((int64_t)m->huge_page)},
               {"huge_bytes", whole((int64_t)result->memory.huge_bytes)});
    return OBJECT({"cpu", text(m->cpu)}, {"isa", text(config->isa)}, {"gpu", text(config->gpu)},
                  {"kernels", text(config->kernels)}, {"caches", caches},
                  {"wait_policy", text(m->wait_policy)}, {"page_sizes", pages},
                  {"load", real(m->load)});
}

static json_t *placement(const hs_placement *p) {
    json_t *workers = json_array();
    for (int n = 0; n < p->count && !hs_job_simulated(); n++) {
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
static json_t *method_in_effect(const hs_result *result) {
    hs_method used = result->method;
    if (result->after.loosest.eps > 0) {
        used.criterion = result->after.loosest.criterion;
        used.eps = result->after.loosest.eps;
    }
    used.accuracy = result->after.own_tolerance ? 0 : used.accuracy;
    return method(&used);
}

static json_t *restart(const hs_config *config) {
    if (!config->restart_path)
        return json_null();
    return OBJECT({"file", text(config->restart_path)}, {"step", whole(config->before.step)},
                  {"iterations", whole(config->before.iterations)});
}

// ---- What came of it

// A figure that comes from the fields, which a simulated run lacks.
static json_t *computed(double value) {
    return hs_job_simulated() ? json_null() : real(value);
}

static json_t *steps(const hs_result *result) {
    json_t *all = json_array();
    for (int k = 0; k < result->kept_steps; k++) {
        const hs_step *step = &result->steps[k].solve;
        json_array_append_new(all, OBJECT({"step", whole(result->steps[k].number)},
                                          {"iterations", whole(step->iterations)},
                                          {"initial_residual", computed(step->initial_residual)},
                                          {"residual", computed(step->residual)},
                                          {"true_residual", computed(step->true_residual)},
                                          {"time", real(result->steps[k].time)}));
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

static json_t *times(const hs_result *result) {
    return OBJECT({"solve", real(result->timing.solve)},
                  {"setup", real(result->timing.solve - result->steady.solve)},
                  {"startup", real(result->startup_time)},
                  {"io", real(result->restart_time + result->output_time)},
                  {"total", real(result->total_time)}, {"phases", phases(&result->timing)});
}

static json_t *steady(const hs_result *result) {
    const hs_timing *timing = &result->steady;
    return OBJECT(
        {"time", real(timing->solve)}, {"phases", phases(timing)},
        {"efficiency", efficiency(timing)},
        {"bandwidth", real(hs_result_bandwidth(result) * result->timing.solve / timing->solve)});
}

static json_t *outcome(const hs_config *config, const hs_result *result) {
    const hs_counts *counts = &result->counts;
    const hs_summary *summary = &result->summary;
    const hs_check *check = &result->check;
    return OBJECT(
        {"problem", problem(config)}, {"method", method_in_effect(result)},
        {"restart", restart(config)},
        {"iterations", whole(result->after.iterations - config->before.iterations)},
        {"counts", OBJECT({"operator_applications", whole(counts->operator_applications)},
                          {"halo_exchanges", whole(counts->halo_exchanges)},
                          {"reductions", whole(counts->reductions)})},
        {"steps", steps(result)},
        {"steps_omitted", whole(result->after.step - config->before.step - result->kept_steps)},
        {"steps_capped", whole(result->after.capped_steps)},
        {"history", residuals(result->residuals)},
        {"summary", OBJECT({"volume", computed(summary->volume)}, {"mass", computed(summary->mass)},
                           {"energy", computed(summary->energy)}, {"U", computed(summary->U)},
                           {"checksum", computed(result->checksum)})},
        {"check", OBJECT({"expected_U", real(config->answer.U)}, {"error", real(check->error)},
                         {"tolerance", real(check->tolerance)},
                         {"energy_drift", computed(check->energy_drift)},
                         {"U_bound", computed(check->bounds.U)},
                         {"checksum_bound", computed(check->bounds.energy)})});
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

static json_t *costs(const hs_result *result) {
    const hs_timing *timing = &result->timing;
    return OBJECT(
        {"time", times(result)}, {"steady", steady(result)}, {"efficiency", efficiency(timing)},
        {"slowest", slowest(&result->placement)}, {"energy", energy(&result->energy)},
        {"traffic", OBJECT({"messages", whole((int64_t)timing->messages)},
                           {"bytes_sent", real(timing->bytes_sent)},
                           {"modelled_bytes", real(result->counts.modelled_bytes)},
                           {"unblocked_bytes", real(result->counts.unblocked_bytes)},
                           {"bandwidth", real(hs_result_bandwidth(result))})},
        {"memory", OBJECT({"peak_per_node", real(result->memory.peak_per_node)},
                          {"fields", real(result->footprint.fields)},
                          {"working_set", real(result->footprint.working_set)},
                          {"exchange_per_node", real(timing->exchange_bytes_per_node)})},
        {"output",
         OBJECT({"bytes", real(result->output_bytes)}, {"time", real(result->output_time)},
                {"bandwidth", real(result->output_bytes / result->output_time)})});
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

bool hs_record_write(const char *path, const hs_config *config, const hs_result *result,
                     hs_error *error) {
    json_t *record =
        OBJECT({"schema", whole(SCHEMA)}, {"status", text(hs_status_names[result->status])},
               {"reason", text(result->reason)}, {"driver", text(config->driver)},
               {"command", command(config)}, {"started", started(config)}, {"build", build()},
               {"model", model(config, result)}, {"machine", machine(config, result)},
               {"placement", placement(&result->placement)});
    if (result->status == HS_STATUS_PROBED) {
        merge(record, OBJECT({"probe", probe(&result->ceilings)}));
    } else {
        merge(record, outcome(config, result));
        merge(record, costs(result));
    }
    char *json = dump(record);
    FILE *file = hs_file_replace(path, json, error);
    free(json);
    return file && hs_file_close(file, path, error);
}

char *hs_record_plan(const hs_config *config, double memory) {
    const hs_footprint *expected = &config->estimate;
    const hs_cost *cost = &expected->cost;
    json_t *iteration =
        OBJECT({"bytes", real(cost->traffic)}, {"working_set", real(cost->working_set)},
               {"operator_applications", whole(cost->applications)},
               {"halo_exchanges", real(cost->exchanges)}, {"reductions", real(cost->reductions)});
    return dump(OBJECT({"problem", problem(config)}, {"method", method(&expected->method)},
                       {"grid", grid(config)}, {"memory", real(memory)}, {"cost", iteration},
                       {"iterations", real(expected->iterations * (double)config->deck.steps)}));
}
