#include "io/log_styles.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    char text[40];
} short_text;

// Fortran's E format, which writes 95.46 as 0.9546E+02.
static short_text fortran_real(double value, int digits) {
    short_text result;
    char plain[32];
    snprintf(plain, sizeof plain, "%.*e", digits - 1, fabs(value));
    if (isfinite(value))
        snprintf(result.text, sizeof result.text, "%s0.%c%.*sE%+03ld", value < 0 ? "-" : "",
                 plain[0], digits - 1, plain + 2,
                 value == 0 ? 0 : strtol(strchr(plain, 'e') + 1, NULL, 10) + 1);
    else
        snprintf(result.text, sizeof result.text, "%g", value);
    return result;
}

static double cell_count(const hs_config *config) {
    return (double)hs_box_cells(hs_box_of(config->partition.cells));
}

static double mean_time_per_cell(const hs_log *log, const hs_config *config,
                                 const hs_result *result) {
    return log->solve_time / cell_count(config) /
           (double)(result->after.step - config->before.step);
}

static bool unsolved(const hs_result *result) {
    return result->status == HS_STATUS_NOT_CONVERGED || result->status == HS_STATUS_FAILED;
}

// The Fortran code's table row, which is written for both dialects.
void hs_log_summary(hs_log *log, const hs_config *config, const hs_result *result) {
    if (hs_job_simulated())
        return;
    const hs_summary *s = &result->summary;
    const double values[] = {s->volume, s->mass, s->mass / s->volume, s->energy, s->U};
    hs_log_print(log, NULL, "\n Time %.15g\n%13s%26s%26s%26s%26s%26s\n step:%7" PRId64,
                 (double)result->after.step * config->deck.problem.timestep, "", "Volume", "Mass",
                 "Density", "Energy", "U", result->after.step);
    for (size_t k = 0; k < sizeof values / sizeof *values; k++)
        hs_log_print(log, NULL, "%26s", fortran_real(values[k], 17).text);
    hs_log_print(log, NULL, "\n");
}

// ---- Fortran

static void fortran_step(hs_log *log, const hs_config *config, const hs_result *result,
                         const hs_timed_step *step) {
    FILE *console = log->progress ? NULL : log->err;
    const hs_step *solve = &step->solve;
    const double timestep = config->deck.problem.timestep;
    const double scale = solve->initial_residual > 0 ? solve->initial_residual : 1;
    hs_log_print(log, console,
                 " Step %7" PRId64 " time %11.7f timestep  %9.2E\n"
                 "Conduction error %14s\n"
                 "Iteration count %8" PRId64 "\n",
                 result->after.step, (double)(result->after.step - 1) * timestep, timestep,
                 fortran_real(solve->residual / scale, 7).text, solve->iterations);
    if (config->deck.print_true_residual)
        hs_log_print(log, console, "EXACT error calculated as %14s\n",
                     fortran_real(solve->true_residual / scale, 7).text);
    if (config->deck.profile)
        hs_log_print(log, console, "Solve Time %16.10f Its %7" PRId64 " Time Per It %16.10f\n",
                     step->time, solve->iterations,
                     step->time / (double)hs_max(solve->iterations, 1));
    hs_log_print(log, console,
                 " Wall clock %.9f\n"
                 " Average time per cell %.9E\n"
                 " Step time per cell    %.9E\n",
                 log->solve_time, mean_time_per_cell(log, config, result),
                 step->time / cell_count(config));
}

static void fortran_verdict(hs_log *log, const hs_config *config, const hs_result *result) {
    const int64_t number =
        config->answer.number ? config->answer.number : config->deck.test_problem;
    if (!isnan(result->check.error))
        hs_log_print(log, log->out,
                     "Test problem %3" PRId64 " is within %15s%% of the expected solution\n",
                     number, fortran_real(100 * result->check.error, 7).text);
    if (result->status == HS_STATUS_PASSED || unsolved(result))
        hs_log_print(log, log->out, " This test is considered %s\n",
                     unsolved(result) ? "NOT PASSED" : "PASSED");
    if (!hs_result_good(result))
        return;
    hs_log_print(log, NULL, "\n Calculation complete\n");
    if (result->after.step - config->before.step > 1)
        hs_log_print(log, NULL, " First step overhead %.9f\n",
                     result->steps[0].time - result->steps[1].time);
    hs_log_print(log, log->out, " Wall clock %.9f\n", result->timing.solve);
}

// ---- C++

// The C++ code's name for a solver. All the others are kinds of CG.
static const char *cpp_label(const hs_method *method) {
    static const char *const labels[][2] = {
        {"jacobi", "Jacobi"}, {"chebyshev", "Cheby"}, {"ppcg", "PPCG"}};
    for (size_t k = 0; k < sizeof labels / sizeof *labels; k++)
        if (!strcmp(hs_solver_names[method->solver], labels[k][0]))
            return labels[k][1];
    return "CG";
}

static void cpp_step(hs_log *log, const hs_config *config, const hs_result *result,
                     const hs_timed_step *step) {
    hs_log_print(log, log->out,
                 "\n Timestep %" PRId64 "\n"
                 " %s: \t\t\t%" PRId64 " iterations\n"
                 " Wallclock: \t\t%.6fs\n"
                 " Avg. time per cell: \t%.6e\n"
                 " Error: \t\t%.6e\n",
                 result->after.step, cpp_label(&config->deck.method), step->solve.iterations,
                 log->solve_time, mean_time_per_cell(log, config, result),
                 step->solve.residual * step->solve.residual);
}

static void cpp_verdict(hs_log *log, const hs_config *config, const hs_result *result) {
    short_text outcome = {""};
    const char *name = hs_status_names[unsolved(result) ? HS_STATUS_FAILED : result->status];
    for (int k = 0; name[k]; k++)
        outcome.text[k] = (char)toupper(name[k]);
    if (!isnan(result->check.error))
        hs_log_print(log, log->out,
                     " Expected %.15e\n Actual   %.15e\n"
                     " This run %s (Difference is within %.8f%%)\n",
                     config->answer.U, result->summary.U, outcome.text, 100 * result->check.error);
    const int64_t *cells = config->partition.cells;
    hs_log_print(log, log->out, "Result:\n - Problem: %" PRId64 "x%" PRId64, cells[0], cells[1]);
    if (config->partition.dims == 3)
        hs_log_print(log, log->out, "x%" PRId64, cells[2]);
    hs_log_print(log, log->out, "@%" PRId64 "\n - Outcome: %s\n", config->deck.steps, outcome.text);
}

const hs_log_style hs_log_styles[] = {
    [HS_DIALECT_FORTRAN] = {fortran_step, fortran_verdict},
    [HS_DIALECT_CPP] = {cpp_step, cpp_verdict},
};
