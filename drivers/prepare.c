// Finds what is wrong with a run before it starts. Rank 0 alone reads the user's files, so they
// need not exist on other nodes.
#include "drivers/run.h"

#include "io/deck/lexer.h"
#include "io/fields/checkpoint.h"
#include "io/file.h"
#include "io/record.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

// ---- The problem

bool hs_run_pose(hs_run *run, int workers, hs_error *error) {
    hs_report *report = &run->report;
    hs_deck *deck = &report->deck;
    if (!hs_deck_parse(deck, run->options.deck, report->deck_text, &run->options.overrides, error))
        return false;
    int64_t mesh[3];
    hs_problem_mesh(&deck->problem, mesh);
    if (!hs_partition_make(&report->partition, deck->problem.dims, mesh, workers, run->options.grid,
                           error))
        return false;
    const hs_tuning *tuning = hs_driver_tuning(run->driver, run->options.reference_kernels);
    if (deck->method.cg_form == HS_CG_KEEP && !tuning->cg_can_keep)
        return hs_fail(error, HS_EXIT_INPUT, "--cg-form keep needs the tuned CPU kernels");
    report->footprint =
        hs_simulation_footprint(&deck->problem, &deck->method, &report->partition, tuning);
    return true;
}

static bool share_deck(hs_run *run, hs_error *error) {
    char **text = &run->report.deck_text;
    const bool reader = hs_job_rank() == 0;
    if (reader)
        *text = hs_file_read(run->options.deck, HS_MAX_DECK_BYTES, error);
    if (!hs_job_agree(!reader || *text, error))
        return false;
    size_t bytes = *text ? strlen(*text) + 1 : 0;
    hs_job_broadcast(&bytes, sizeof bytes);
    if (!reader)
        *text = hs_calloc(bytes, 1);
    hs_job_broadcast(*text, bytes);
    return true;
}

// A row in the user's own table comes before a published answer.
static bool find_answer(hs_run *run, hs_error *error) {
    const char *path = run->options.answer_table;
    const hs_deck *deck = &run->report.deck;
    hs_answer *answer = &run->report.answer;
    answer->U = NAN;
    char *table = path ? hs_file_read(path, HS_MAX_DECK_BYTES, error) : NULL;
    const bool ok = !path || (table && hs_answer_from_table(path, table, &deck->problem,
                                                            deck->steps, answer, error));
    free(table);
    if (ok && isnan(answer->U))
        hs_answer_find(&deck->problem, deck->steps, answer);
    return ok;
}

static bool inspect_restart(hs_run *run, hs_error *error) {
    const char *path = run->options.restart;
    hs_report *report = &run->report;
    hs_moment moment = {0};
    if (!path)
        return true;
    char *settings = NULL;
    if (!hs_checkpoint_inspect(path, &report->deck.problem, &moment, &settings, error))
        return false;
    const bool understood = hs_history_parse(moment.progress, settings, &report->before);
    free(settings);
    free(moment.progress);
    report->before.step = moment.step;
    if (!understood)
        return hs_fail(error, HS_EXIT_INPUT, "%s is damaged: its account of the run is unreadable",
                       path);
    return moment.step <= report->deck.steps ||
           hs_fail(error, HS_EXIT_INPUT, "%s holds step %lld, but this run ends at step %lld", path,
                   (long long)moment.step, (long long)report->deck.steps);
}

static bool prepare_problem(hs_run *run, hs_error *error) {
    hs_report *report = &run->report;
    if (!share_deck(run, error))
        return false;
    const bool ok = hs_run_pose(run, hs_model_workers(&report->model), error) &&
                    (hs_job_rank() > 0 || (find_answer(run, error) && inspect_restart(run, error)));
    if (!hs_job_agree(ok, error))
        return false;
    hs_job_broadcast(&report->before, sizeof report->before);
    hs_job_broadcast(&report->answer, sizeof report->answer);
    report->after = report->before;
    return true;
}

// ---- The machine

static bool open_gpu(hs_run *run, hs_error *error) {
    const char *device = run->options.device;
    double index = hs_job_gpu_turn();
    if (device &&
        !hs_read_number("--device", device, (hs_range){0, 9999, .whole = true}, &index, error))
        return false;
    run->kernels = run->driver->open_gpu((int)index, &run->gpu, error);
    run->report.gpu = *run->gpu.name ? run->gpu.name : NULL;
    if (run->kernels && device && index >= run->gpu.count)
        return hs_fail(error, HS_EXIT_INPUT,
                       "--device is %s, but the GPUs here are numbered 0 to %d", device,
                       run->gpu.count - 1);
    return run->kernels;
}

static bool open_kernels(hs_run *run, hs_error *error) {
    const hs_tuning *tuning = hs_driver_tuning(run->driver, run->options.reference_kernels);
    run->report.kernels = tuning->portable ? "reference" : "tuned";
    if (run->driver->open_gpu)
        return open_gpu(run, error);
    run->kernels =
        tuning->portable ? hs_reference_kernels(error) : hs_cpu_kernels(run->options.isa, error);
    run->report.isa = run->kernels && !tuning->portable ? run->kernels->name : NULL;
    return run->kernels;
}

static bool fits(double needed, double available, const char *where, hs_error *error) {
    return needed <= available ||
           hs_fail(error, HS_EXIT_MACHINE,
                   "this run needs %.2f GB of memory %s, but only %.2f GB is available",
                   needed / 1e9, where, available / 1e9);
}

static bool check_memory(const hs_run *run, hs_error *error) {
    const hs_report *report = &run->report;
    const double cells = (double)hs_box_cells(hs_box_of(report->partition.cells));
    const bool exchange = report->deck.problem.exchange_fraction > 0;
    const double per_rank = report->footprint.fields / hs_job_ranks();
    const double whole_fields = exchange ? hs_model_allgather_bytes(&report->model, cells) : 0;
    if (report->gpu) {
        const double whole_field = exchange ? cells * sizeof(double) : 0;
        return fits((per_rank + whole_field) * hs_job_ranks_sharing(run->gpu.bus_id),
                    (double)run->gpu.free_bytes, "on a GPU", error) &&
               fits(whole_fields, hs_memory_available(), "on a node", error);
    }
    // All the ranks of a simulated job live in one process.
    if (hs_job_simulated())
        return hs_job_rank() > 0 ||
               fits(report->footprint.fields, hs_memory_available(), "to simulate", error);
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(RLIMIT_AS, &limit);
    return fits(per_rank * hs_job_node_ranks() + whole_fields, hs_memory_available(), "on a node",
                error) &&
           fits(per_rank, (double)limit.rlim_cur, "in a process (see ulimit -v)", error);
}

bool hs_run_prepare(hs_run *run, hs_error *error) {
    const hs_options *options = &run->options;
    hs_report *report = &run->report;
    const bool solving = options->action == HS_DO_SOLVE;
    if (!hs_job_agree(hs_driver_settle(run->driver, &report->model, error), error) ||
        (solving && !prepare_problem(run, error)) ||
        !hs_job_agree(open_kernels(run, error), error) ||
        (solving && !hs_job_agree(check_memory(run, error), error)))
        return false;
    if (report->gpu)
        hs_job_approach_gpu(run->gpu.bus_id);
    if (!solving)
        report->partition = hs_probe_partition(hs_model_workers(&report->model));
    return hs_run_claim_outputs(run, error);
}
