// The self-check. Every comparison is written so that NaN fails it.
#include "drivers/run.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>

static const double tightest_tolerance = 1e-9, loosest_tolerance = 1e-5;

__attribute__((format(printf, 3, 4))) static void reject(hs_report *report, hs_status status,
                                                         const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(report->reason, sizeof report->reason, format, arguments);
    va_end(arguments);
    report->status = status;
}

static void reject_capped(hs_report *report) {
    const hs_timed_step *step = &report->first_capped;
    char cause[256] = "a step before the restart ended at its cap on iterations", answer[128] = "";
    if (step->number)
        snprintf(cause, sizeof cause,
                 "step %" PRId64 " did not converge in %" PRId64
                 " iterations: the residual went from %.3g to %.3g",
                 step->number, step->solve.iterations, step->solve.initial_residual,
                 step->solve.residual);
    if (!isnan(report->check.error))
        snprintf(answer, sizeof answer, ", and the final U is off by %.3g", report->check.error);
    reject(
        report, HS_STATUS_NOT_CONVERGED,
        "%s%s; raise --max-iters, choose another --solver, or ask for fixed work with --iterations",
        cause, answer);
}

bool hs_run_may_go_on(const hs_report *report, hs_outcome outcome) {
    return outcome == HS_CONVERGED || outcome == HS_FIXED_WORK ||
           (outcome == HS_CAP_REACHED && report->deck.method.max_iters && !isnan(report->answer.U));
}

static bool check_last_step(hs_report *report) {
    const int64_t number = report->after.step;
    const hs_step *step = report->kept_steps ? &report->steps[report->kept_steps - 1].solve : NULL;
    if (!step || hs_run_may_go_on(report, step->outcome))
        return true;
    if (step->outcome == HS_CAP_REACHED)
        reject_capped(report);
    else if (step->outcome == HS_RESIDUAL_GAP)
        reject(report, HS_STATUS_FAILED,
               "in step %" PRId64 " the solver's residual reached %.3g, but the true one is %.3g",
               number, step->residual, step->true_residual);
    else
        reject(report, HS_STATUS_FAILED, "step %" PRId64 " gave values that are not finite",
               number);
    return false;
}

// As at the start, since a run that has gone wrong may have any energy.
static double energy_scale(const hs_report *report) {
    const hs_summary initial = {.mass = report->summary.mass,
                                .energy = report->after.initial_energy};
    return hs_energy_scale(&report->deck.problem, &initial);
}

static bool check_energy(hs_report *report) {
    const double allowed = report->check.bounds.energy / energy_scale(report);
    if (report->check.energy_drift <= allowed)
        return true;
    reject(report, HS_STATUS_FAILED,
           "energy is not conserved: it drifted by %.3g, and the solves account for %.3g",
           report->check.energy_drift, allowed);
    return false;
}

static bool check_accuracy(hs_report *report) {
    const double accuracy = report->deck.method.accuracy, U = fabs(report->summary.U);
    if (accuracy == 0 || report->after.own_tolerance || report->check.bounds.U <= accuracy * U)
        return true;
    reject(report, HS_STATUS_NOT_CONVERGED,
           "double precision cannot give U to %g on this deck: it is %.6g, and may be off by %.3g; "
           "give --eps to accept what the residuals allow",
           accuracy, report->summary.U, report->check.bounds.U);
    return false;
}

// What the solves left undone can move U = V Σ ρu by at most V max ρ √N Σ‖r‖, since ‖A⁻¹‖ = 1.
// Rounding has to fit in the tightest tolerance.
static double tolerance_of_U(const hs_report *report) {
    const hs_problem *problem = &report->deck.problem;
    double density = 0;
    for (int k = 0; k < problem->state_count; k++)
        density = fmax(density, problem->states[k].density);
    const double cells = (double)hs_box_cells(hs_box_of(report->partition.cells));
    const double bound = hs_problem_cell_volume(problem) * density * sqrt(cells) *
                         report->after.residual / fabs(report->answer.U);
    return fmin(fmax(bound + report->answer.accuracy, tightest_tolerance), loosest_tolerance);
}

static void check_answer(hs_report *report) {
    hs_check *check = &report->check;
    check->error = fabs(report->summary.U / report->answer.U - 1);
    check->tolerance = tolerance_of_U(report);
    if (check->error <= check->tolerance)
        report->status = HS_STATUS_PASSED;
    else if (report->after.capped_steps)
        reject_capped(report);
    else
        reject(report, HS_STATUS_FAILED,
               "U is %.15g, but %.15g is expected: off by %.3g with a tolerance of %.3g%s",
               report->summary.U, report->answer.U, check->error, check->tolerance,
               check->tolerance == loosest_tolerance ? "; a smaller --eps may be needed" : "");
}

void hs_run_judge(hs_report *report, const char *checkpoint) {
    const hs_summary *summary = &report->summary;
    const double drift = fabs(summary->energy - report->after.initial_energy);
    report->check = (hs_check){NAN, NAN, drift / energy_scale(report),
                               hs_error_bounds(&report->deck.problem, summary, report->after.step,
                                               report->after.error_bound)};
    if (report->communication.status != HS_EXIT_OK) {
        reject(report, HS_STATUS_FAILED, "%s", report->communication.message);
        return;
    }
    if (!check_last_step(report))
        return;
    if (!isfinite(summary->U) || !isfinite(summary->energy))
        reject(report, HS_STATUS_FAILED, "the sums over the mesh are not finite");
    else if (report->after.step < report->deck.steps)
        reject(report, HS_STATUS_INTERRUPTED,
               "interrupted after step %" PRId64 " of %" PRId64 "; resume with --restart %s",
               report->after.step, report->deck.steps, checkpoint);
    else if (!check_energy(report) || !check_accuracy(report))
        return;
    else if (report->after.fixed_work)
        report->status = HS_STATUS_FIXED_WORK;
    else if (isnan(report->answer.U) && report->after.capped_steps)
        reject_capped(report);
    else if (isnan(report->answer.U))
        report->status = HS_STATUS_CONVERGED;
    else
        check_answer(report);
}
