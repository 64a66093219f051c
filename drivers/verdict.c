// The self-check. Every comparison is written so that NaN fails it.
#include "drivers/run.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>

static const double tightest_tolerance = 1e-9, loosest_tolerance = 1e-5;

__attribute__((format(printf, 3, 4))) static void reject(hs_result *result, hs_status status,
                                                         const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(result->reason, sizeof result->reason, format, arguments);
    va_end(arguments);
    result->status = status;
}

static void reject_capped(hs_result *result) {
    const hs_timed_step *step = &result->first_capped;
    char cause[256] = "a step before the restart ended at its cap on iterations", answer[128] = "";
    if (step->number)
        snprintf(cause, sizeof cause,
                 "step %" PRId64 " did not converge in %" PRId64
                 " iterations: the residual went from %.3g to %.3g",
                 step->number, step->solve.iterations, step->solve.initial_residual,
                 step->solve.residual);
    if (!isnan(result->check.error))
        snprintf(answer, sizeof answer, ", and the final U is off by %.3g", result->check.error);
    reject(
        result, HS_STATUS_NOT_CONVERGED,
        "%s%s; raise --max-iters, choose another --solver, or ask for fixed work with --iterations",
        cause, answer);
}

bool hs_run_may_go_on(const hs_config *config, hs_outcome outcome) {
    return outcome == HS_CONVERGED || outcome == HS_FIXED_WORK ||
           (outcome == HS_CAP_REACHED && config->deck.method.max_iters && !isnan(config->answer.U));
}

static bool check_last_step(const hs_config *config, hs_result *result) {
    const int64_t number = result->after.step;
    const hs_step *step = result->kept_steps ? &result->steps[result->kept_steps - 1].solve : NULL;
    if (!step || hs_run_may_go_on(config, step->outcome))
        return true;
    if (step->outcome == HS_CAP_REACHED)
        reject_capped(result);
    else if (step->outcome == HS_RESIDUAL_GAP)
        reject(result, HS_STATUS_FAILED,
               "in step %" PRId64 " the solver's residual reached %.3g, but the true one is %.3g",
               number, step->residual, step->true_residual);
    else
        reject(result, HS_STATUS_FAILED, "step %" PRId64 " gave values that are not finite",
               number);
    return false;
}

// From the initial energy, since a run that has gone wrong may have any energy.
static double energy_scale(const hs_config *config, const hs_result *result) {
    const hs_summary initial = {.mass = result->summary.mass,
                                .energy = result->after.initial_energy};
    return hs_energy_scale(&config->deck.problem, &initial);
}

static bool check_energy(const hs_config *config, hs_result *result) {
    const double allowed = result->check.bounds.energy / energy_scale(config, result);
    if (result->check.energy_drift <= allowed)
        return true;
    reject(result, HS_STATUS_FAILED,
           "energy is not conserved: it drifted by %.3g, and the solves account for %.3g",
           result->check.energy_drift, allowed);
    return false;
}

static bool check_accuracy(const hs_config *config, hs_result *result) {
    const double accuracy = config->deck.method.accuracy, U = fabs(result->summary.U);
    if (accuracy == 0 || result->after.own_tolerance || result->check.bounds.U <= accuracy * U)
        return true;
    reject(result, HS_STATUS_NOT_CONVERGED,
           "double precision cannot give U to %g on this deck: it is %.6g, and may be off by %.3g; "
           "give --eps to accept what the residuals allow",
           accuracy, result->summary.U, result->check.bounds.U);
    return false;
}

// What the solves left undone can move U = V Σ ρu by at most V max ρ √N Σ‖r‖, since ‖A⁻¹‖ = 1.
// Rounding has to fit in the tightest tolerance.
static double tolerance_of_U(const hs_config *config, const hs_result *result) {
    const hs_problem *problem = &config->deck.problem;
    double density = 0;
    for (int k = 0; k < problem->state_count; k++)
        density = fmax(density, problem->states[k].density);
    const double cells = (double)hs_box_cells(hs_box_of(config->partition.cells));
    const double bound = hs_problem_cell_volume(problem) * density * sqrt(cells) *
                         result->after.residual / fabs(config->answer.U);
    return fmin(fmax(bound + config->answer.accuracy, tightest_tolerance), loosest_tolerance);
}

static void check_answer(const hs_config *config, hs_result *result) {
    hs_check *check = &result->check;
    check->error = fabs(result->summary.U / config->answer.U - 1);
    check->tolerance = tolerance_of_U(config, result);
    if (check->error <= check->tolerance)
        result->status = HS_STATUS_PASSED;
    else if (result->after.capped_steps)
        reject_capped(result);
    else
        reject(result, HS_STATUS_FAILED,
               "U is %.15g, but %.15g is expected: off by %.3g with a tolerance of %.3g%s",
               result->summary.U, config->answer.U, check->error, check->tolerance,
               check->tolerance == loosest_tolerance ? "; a smaller --eps may be needed" : "");
}

void hs_run_judge(const hs_config *config, hs_result *result, const char *checkpoint) {
    const hs_summary *summary = &result->summary;
    const double drift = fabs(summary->energy - result->after.initial_energy);
    result->check = (hs_check){NAN, NAN, drift / energy_scale(config, result),
                               hs_error_bounds(&config->deck.problem, summary, result->after.step,
                                               result->after.error_bound)};
    if (result->communication.status != HS_EXIT_OK) {
        reject(result, HS_STATUS_FAILED, "%s", result->communication.message);
        return;
    }
    if (!check_last_step(config, result))
        return;
    if (!isfinite(summary->U) || !isfinite(summary->energy))
        reject(result, HS_STATUS_FAILED, "the sums over the mesh are not finite");
    else if (result->after.step < config->deck.steps)
        reject(result, HS_STATUS_INTERRUPTED,
               "interrupted after step %" PRId64 " of %" PRId64 "; resume with --restart %s",
               result->after.step, config->deck.steps, checkpoint);
    else if (!check_energy(config, result) || !check_accuracy(config, result))
        return;
    else if (result->after.fixed_work)
        result->status = HS_STATUS_FIXED_WORK;
    else if (isnan(config->answer.U) && result->after.capped_steps)
        reject_capped(result);
    else if (isnan(config->answer.U))
        result->status = HS_STATUS_CONVERGED;
    else
        check_answer(config, result);
}
