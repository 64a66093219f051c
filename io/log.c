#include "io/log.h"

#include "comm/ranks.h"
#include "io/build.h"
#include "io/file.h"
#include "io/log_styles.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <unistd.h>

#define SAY(log, ...) hs_log_print(log, (log)->out, __VA_ARGS__)

// ---- The file and the console

static void note_failure(hs_log *log) {
    if (!log->failed)
        hs_file_fail(log->path, &log->failure);
    log->failed = true;
}

void hs_log_print(hs_log *log, FILE *console, const char *format, ...) {
    FILE *const streams[] = {log->file, console};
    for (int k = 0; k < 2; k++) {
        va_list arguments;
        va_start(arguments, format);
        if (streams[k] && vfprintf(streams[k], format, arguments) < 0 && k == 0)
            note_failure(log);
        va_end(arguments);
    }
}

static FILE *console_unless_taken(FILE *stream, const char *log_path, const char *record_path) {
    const bool taken = (log_path && hs_file_stream(log_path) == fileno(stream)) ||
                       (record_path && hs_file_stream(record_path) == fileno(stream));
    return taken ? NULL : stream;
}

// A job script that ran TeaLeaf before may have left that code's log, or its standard output.
bool hs_log_check(const char *path, hs_error *error) {
    static const hs_file_kind logs = {
        .noun = "log",
        .names = {"*.out", "*.log"},
        .starts = {"heatscale-* [0-9]*.[0-9]*.[0-9]* (*)\n*", "Solution Parameters:[\r\n]*",
                   "TeaLeaf:[\r\n]*", "# Opening * as log file.*", "Tea Version *"},
    };
    return hs_file_check_kind(path, &logs, error);
}

bool hs_log_open(hs_log *log, const char *path, const char *record_path, const hs_config *config,
                 hs_error *error) {
    *log = (hs_log){.path = path,
                    .out = console_unless_taken(stdout, path, record_path),
                    .err = console_unless_taken(stderr, path, record_path)};
    const bool steps_on_terminal = config->deck.dialect == HS_DIALECT_CPP && isatty(STDOUT_FILENO);
    log->progress = log->err && isatty(STDERR_FILENO) && !steps_on_terminal;

    char title[256];
    snprintf(title, sizeof title, "heatscale-%s %s (%s)\n", config->driver, hs_build_version,
             hs_build_commit);
    if (path && config->restart_path && hs_file_ordinary(path)) {
        log->file = fopen(path, "a");
        if (!log->file)
            return hs_file_fail(path, error);
        hs_log_print(log, NULL, "%s", title);
    } else if (path) {
        log->file = hs_file_replace(path, title, error);
        if (!log->file)
            return false;
    }
    if (log->out)
        fputs(title, log->out);
    return true;
}

bool hs_log_flush(hs_log *log, hs_error *error) {
    fflush(stdout);
    if (log->file && fflush(log->file))
        note_failure(log);
    if (log->failed)
        *error = log->failure;
    return !log->failed;
}

bool hs_log_close(hs_log *log, hs_error *error) {
    if (log->file && fclose(log->file))
        note_failure(log);
    log->file = NULL;
    return hs_log_flush(log, error);
}

// ---- The header

static const char *plural(int64_t count) {
    return count == 1 ? "" : "s";
}

static void say_shape(hs_log *log, int dims, int64_t x, int64_t y, int64_t z) {
    SAY(log, "%" PRId64 " x %" PRId64, x, y);
    if (dims == 3)
        SAY(log, " x %" PRId64, z);
}

static void say_problem(hs_log *log, const hs_config *config) {
    const hs_deck *deck = &config->deck;
    const int64_t *cells = config->partition.cells;
    SAY(log, " Deck     %s: ", config->deck_path);
    say_shape(log, deck->problem.dims, cells[0], cells[1], cells[2]);
    SAY(log, " cells, %" PRId64 " step%s of %g\n", deck->steps, plural(deck->steps),
        deck->problem.timestep);
    if (config->restart_path) {
        const hs_tolerance earlier = config->before.loosest;
        SAY(log, " Restart  %s, after step %" PRId64, config->restart_path, config->before.step);
        if (earlier.eps > 0)
            SAY(log, ", solved to %s tolerance %g", hs_criterion_names[earlier.criterion],
                earlier.eps);
        SAY(log, "\n");
    }

    const hs_method *method = &deck->method;
    SAY(log, " Solver   %s", hs_solver_names[method->solver]);
    if (method->preconditioner != HS_NO_PRECONDITIONER)
        SAY(log, " with %s", hs_preconditioner_names[method->preconditioner]);
    if (method->fixed_iterations)
        SAY(log, ", fixed at %" PRId64 " iteration%s a step\n", method->fixed_iterations,
            plural(method->fixed_iterations));
    else
        SAY(log, ", %s tolerance %g\n", hs_criterion_names[method->criterion], method->eps);
}

static void say_workers(hs_log *log, const hs_config *config, const hs_result *result) {
    const int ranks = hs_job_ranks(), threads = hs_job_threads(), nodes = result->placement.nodes;
    const int *grid = config->partition.grid;
    SAY(log, " Workers  %d rank%s x %d thread%s on %d %snode%s, grid ", ranks, plural(ranks),
        threads, plural(threads), nodes, hs_job_simulated() ? "simulated " : "", plural(nodes));
    say_shape(log, config->partition.dims, grid[0], grid[1], grid[2]);
    if (config->gpu)
        SAY(log, "\n Machine  %s, halos through %s buffers\n", config->gpu,
            hs_gpu_buffers_names[config->model.gpu_buffers]);
    else
        SAY(log, "\n Machine  %s, %s kernels\n", result->placement.machine.cpu,
            config->isa ? config->isa : config->kernels);
}

void hs_log_header(hs_log *log, const hs_config *config, const hs_result *result) {
    if (config->deck_text)
        say_problem(log, config);
    say_workers(log, config, result);
    if (*config->deck.note)
        SAY(log, " Note     %s\n", config->deck.note);
    const hs_ranks *job = hs_job();
    if (job->most_threads > job->threads)
        SAY(log, " Warning  ranks were given %d to %d threads, and each runs %d\n", job->threads,
            job->most_threads, job->threads);
    if (result->placement.shared_cores)
        SAY(log, " Warning  workers share cores, so the times will not show how the code scales\n");
    if (result->placement.unbound)
        SAY(log, " Warning  workers are unbound, and may move from core to core\n");
    if (result->placement.far_from_gpu)
        SAY(log, " Warning  a rank is bound to cores that are far from its GPU\n");
    if (result->placement.shared_gpu)
        SAY(log, " Warning  ranks share a GPU, and take turns on it\n");
    if (hs_build_debug)
        SAY(log, " Warning  this is a debug build, and slow\n");
}

// ---- Steps

static void show_progress(hs_log *log, const hs_config *config, const hs_result *result,
                          const hs_timed_step *step) {
    const int64_t done = result->after.step, left = config->deck.steps - done;
    if (done > config->before.step + 1 && hs_clock() - log->progress_shown < 0.1)
        return;
    log->progress_shown = hs_clock();
    fprintf(log->err,
            "\r step %" PRId64 " of %" PRId64 ", %" PRId64 " iterations, about %.0f s left\033[K",
            done, config->deck.steps, step->solve.iterations,
            log->solve_time * (double)left / (double)(done - config->before.step));
}

enum { FULLY_LOGGED = 10000 };

bool hs_log_shows(int64_t number, int64_t before) {
    if (number - before <= FULLY_LOGGED)
        return true;
    while (number % 10 == 0)
        number /= 10;
    return number < 100;
}

void hs_log_step(hs_log *log, const hs_config *config, const hs_result *result, bool shown) {
    const hs_timed_step *step = &result->steps[result->kept_steps - 1];
    log->solve_time += step->time;
    if (step->number == config->before.step + FULLY_LOGGED + 1 && !shown)
        SAY(log, " Note     from here on only steps with round numbers are logged, and the last\n");
    if (shown && hs_job_simulated())
        SAY(log, " Step     %" PRId64 " took %.4g simulated s\n", step->number, step->time);
    else if (shown)
        hs_log_styles[config->deck.dialect].step(log, config, result, step);
    if (log->progress)
        show_progress(log, config, result, step);
}

// ---- The result

static void say_ceiling(hs_log *log, const char *name, double value, const char *unit) {
    if (isfinite(value))
        SAY(log, " %-20s%10.3f %s\n", name, value, unit);
}

static void say_ceilings(hs_log *log, const hs_ceilings *ceilings) {
    say_ceiling(log, "Memory bandwidth", ceilings->bandwidth / 1e9, "GB/s");
    say_ceiling(log, "Halo bandwidth", ceilings->halo_bandwidth / 1e9, "GB/s");
    say_ceiling(log, "Halo latency", ceilings->halo_latency * 1e6, "us");
    say_ceiling(log, "Reduction latency", ceilings->reduction_latency * 1e6, "us");
    say_ceiling(log, "Barrier latency", ceilings->barrier_latency * 1e6, "us");
    say_ceiling(log, "Launch latency", ceilings->launch_latency * 1e6, "us");
}

static void say_profile(hs_log *log, const hs_timing *timing) {
    SAY(log, " %-20s%12s%12s%12s%12s\n", "Profiler Output", "min (s)", "mean (s)", "max (s)",
        "% of solve");
    for (int phase = 0; phase < HS_PHASE_COUNT; phase++) {
        const hs_spread spread = timing->phases[phase];
        SAY(log, " %-20s%12.6f%12.6f%12.6f%12.1f\n", hs_phase_names[phase], spread.min, spread.mean,
            spread.max, 100 * spread.mean / timing->solve);
    }
    SAY(log,
        " Load balance %.1f%%, communication efficiency %.1f%%, parallel efficiency %.1f%%\n\n",
        100 * timing->load_balance, 100 * timing->communication, 100 * timing->parallel);
}

static void say_outcome(hs_log *log, const hs_config *config, const hs_result *result) {
    const int64_t iterations = result->after.iterations - config->before.iterations;
    SAY(log, " Status   %s%s\n", hs_status_names[result->status],
        result->status == HS_STATUS_CONVERGED ? " (no value of U is published for this problem)"
                                              : "");
    if (!hs_result_good(result)) {
        hs_log_print(log, NULL, " Reason   %s\n", result->reason);
        return;
    }
    const int64_t capped = result->after.capped_steps;
    if (capped)
        SAY(log,
            " Warning  %" PRId64 " step%s ended at the cap on iterations, short of the tolerance\n",
            capped, plural(capped));
    if (hs_job_simulated())
        SAY(log, " Note     every time is simulated, and no answer was computed\n");
    else
        SAY(log, " Final U  %.17g\n", result->summary.U);
    if (iterations)
        SAY(log, " %-8s in %" PRId64 " iteration%s and %.4g %ss, at %.3g GB/s\n",
            hs_job_simulated() ? "Done" : "Solved", iterations, plural(iterations),
            result->timing.solve, hs_job_simulated() ? "simulated " : "",
            hs_result_bandwidth(result) / 1e9);
}

void hs_log_result(hs_log *log, const hs_config *config, const hs_result *result) {
    if (log->progress)
        fputs("\r\033[K", log->err);
    SAY(log, "\n");
    if (result->status == HS_STATUS_PROBED) {
        say_ceilings(log, &result->ceilings);
        return;
    }
    if (config->deck.profile && result->timing.solve > 0)
        say_profile(log, &result->timing);
    say_outcome(log, config, result);
    SAY(log, "\n");
    if (!hs_job_simulated())
        hs_log_styles[config->deck.dialect].verdict(log, config, result);
}
