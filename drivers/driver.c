// A run from its command line to its exit status.
#include "drivers/run.h"

#include "drivers/copies.h"
#include "io/build.h"
#include "io/file.h"
#include "io/record.h"

#include <fcntl.h>
#include <jansson.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

// ---- What needs no job, and so works on a login node where MPI cannot start

static bool print_plan(hs_run *run, hs_error *error) {
    hs_config *config = &run->config;
    const int workers = (int)run->options.planned_workers;
    config->deck_text = hs_file_read(run->options.deck, HS_MAX_DECK_BYTES, error);
    if (!config->deck_text || !hs_driver_settle(run->driver, &config->model, error) ||
        !hs_run_pose(run, workers, error))
        return false;

    char *plan = hs_record_plan(config, hs_run_planned_memory(run, workers));
    fputs(plan, stdout);
    free(plan);
    return true;
}

static bool answer_at_once(hs_run *run, hs_error *error) {
    const hs_action action = run->options.action;
    if (action == HS_DO_PLAN && !print_plan(run, error))
        return false;
    if (action == HS_DO_HELP)
        hs_options_help(stdout, run->driver);
    if (action == HS_DO_DESCRIBE)
        hs_options_describe(stdout, run->driver);
    if (action == HS_DO_VERSION)
        printf("heatscale-%s %s (%s)\n%s %s\n", run->driver->name, hs_build_version,
               hs_build_commit, hs_build_compiler, hs_build_flags);
    return (!fflush(stdout) && !ferror(stdout)) || hs_file_fail("standard output", error);
}

// ---- A job

static void keep_first_fault(hs_run *run, bool ok, const hs_error *error) {
    if (!ok && run->fault.status == HS_EXIT_OK)
        run->fault = *error;
}

static void fail_on_fault(hs_run *run) {
    if (run->fault.status == HS_EXIT_OK)
        return;
    run->result.status = HS_STATUS_FAILED;
    snprintf(run->result.reason, sizeof run->result.reason, "%s", run->fault.message);
}

// Rank 0 finishes the log and writes the record, whatever went wrong before.
static bool conclude(hs_run *run, hs_error *error) {
    const hs_config *config = &run->config;
    hs_result *result = &run->result;
    fail_on_fault(run);
    hs_log_result(&run->log, config, result);
    keep_first_fault(run, hs_log_close(&run->log, error), error);
    fail_on_fault(run);
    result->total_time = hs_clock() - run->start_time;
    if (run->options.record)
        keep_first_fault(run, hs_record_write(run->options.record, config, result, error), error);

    *error = run->fault;
    if (error->status != HS_EXIT_OK)
        return false;
    return hs_result_good(result) ||
           hs_fail(error,
                   result->status == HS_STATUS_INTERRUPTED ? HS_EXIT_INTERRUPTED : HS_EXIT_UNSOLVED,
                   "%s", result->reason);
}

static void solve(hs_run *run) {
    const hs_config *config = &run->config;
    hs_result *result = &run->result;
    result->after = config->before;
    hs_job_run(&config->model, &config->partition, run->kernels, hs_run_time_loop, run);
    if (hs_job_rank() == 0)
        hs_run_judge(config, result, hs_fields_checkpoint_path(run->fields));
    result->output_bytes = hs_fields_bytes(run->fields);
    hs_error error;
    keep_first_fault(run, hs_fields_close(run->fields, &error), &error);
    run->fields = NULL;
}

// Each copy would solve the whole problem, and its time would pass for that of a parallel run.
static bool refuse_separate_copies(const hs_driver *driver, long copies, hs_error *error) {
    if (driver->without_mpi)
        return hs_fail(error, HS_EXIT_INPUT,
                       "heatscale-%s has no MPI, but was launched as %ld copies; start it once, or "
                       "use heatscale-hybrid for ranks of threads",
                       driver->name, copies);
    return hs_fail(error, HS_EXIT_INPUT,
                   "%ld copies were launched, but MPI sees each alone; use the launcher of %s, or "
                   "give srun the right --mpi",
                   copies, hs_job_library());
}

// Gives every rank the same answer.
static bool run_job(hs_run *run, hs_error *error) {
    const hs_options *options = &run->options;
    const hs_config *config = &run->config;
    const bool follower = hs_job_rank() > 0;
    if (!hs_run_prepare(run, error))
        return false;
    if (options->action == HS_DO_SOLVE && !hs_job_simulated())
        hs_run_catch_signals();
    const bool opened =
        follower || hs_log_open(&run->log, options->log, options->record, config, error);
    if (!hs_job_agree(opened, error))
        return false;
    if (options->action == HS_DO_SOLVE)
        solve(run);
    else
        hs_job_run(&config->model, &config->partition, run->kernels, hs_run_probe, run);
    return hs_job_agree(follower || conclude(run, error), error);
}

static void release(hs_run *run) {
    hs_error ignored;
    if (run->fields)
        hs_fields_close(run->fields, &ignored);
    if (run->kernels && run->driver->close_gpu)
        run->driver->close_gpu();
    hs_claims_release(&run->claims);
    free(run->fields_settings);
    hs_deck_free(&run->config.deck);
    free(run->config.deck_text);
    json_decref(run->config.variants);
    hs_result_free(&run->result);
}

// Otherwise the next file to be opened would get the closed stream's number, and its text.
static void fill_closed_streams(void) {
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        if (fcntl(stream, F_GETFD) < 0)
            open("/dev/null", O_RDWR);
}

int hs_driver_main(const hs_driver *driver, int argc, char **argv) {
    hs_run run = {.driver = driver, .start_time = hs_clock()};
    fill_closed_streams();
    hs_error error;
    bool ok = hs_options_parse(&run.options, argc, argv, &error);
    run.config = (hs_config){.driver = driver->name,
                             .argc = argc,
                             .argv = argv,
                             .started = time(NULL),
                             .deck_path = run.options.deck,
                             .restart_path = run.options.restart,
                             .model = run.options.model};
    signal(SIGXFSZ, SIG_IGN); // a file past its limit then fails like one on a full disk

    const bool job = run.options.action == HS_DO_SOLVE || run.options.action == HS_DO_PROBE;
    if (job)
        hs_job_start(&argc, &argv, driver->threaded);
    // Of copies that are not one job only the first speaks, and gives the launcher its status.
    const hs_copies copies = hs_launched_copies();
    const bool separate = hs_job_ranks() == 1 && (copies.count > 1 || copies.index > 0);
    if (separate && copies.index > 0)
        ok = true;
    else if (job)
        ok = ok && (separate ? refuse_separate_copies(driver, copies.count, &error)
                             : run_job(&run, &error));
    else
        ok = ok && answer_at_once(&run, &error);
    if (!ok && hs_job_rank() == 0)
        fprintf(stderr, "heatscale: %s\n", error.message);
    fflush(stdout);
    release(&run);
    if (job)
        hs_job_end();
    return ok ? HS_EXIT_OK : (int)error.status;
}
