#include "solvers/step.h"

#include <float.h>
#include <math.h>

// Each gains at least six digits, even on the stiffest deck.
enum { MAX_REFINEMENTS = 4 };

typedef struct {
    hs_outcome outcome;
    hs_progress progress; // of the whole step
    hs_residual final;
} attempt;

static attempt run_solver(const hs_stepper *stepper, hs_goal goal) {
    goal.limit -= goal.done;
    attempt result = {.progress = stepper->solver->solve(stepper->worker, stepper->state, &goal)};
    result.final = hs_true_residual(stepper->worker, NULL);
    result.outcome = hs_judge(&goal, result.progress, result.final);
    result.progress.iterations += goal.done;
    return result;
}

// If rounding has parted the solver's residual from the true one, it starts again from the latter.
static attempt solve(const hs_stepper *stepper, hs_goal goal) {
    const attempt first = run_solver(stepper, goal);
    if (first.outcome != HS_RESIDUAL_GAP || goal.target < 0)
        return first;
    goal.initial.norm = hs_true_residual(stepper->worker, stepper->worker->r).norm;
    goal.done = first.progress.iterations;
    return run_solver(stepper, goal);
}

// No eigenvalue of A is below 1, so the error is no larger than the residual.
static double error_norm(hs_residual residual) {
    return residual.norm + residual.floor;
}

// Iterative refinement. The residual of u cannot fall below its floor, but that of u's error can,
// since the error is so much smaller. So A e = b - A u is solved from zero, and e is added to u.
static attempt refine(const hs_stepper *stepper, hs_goal goal, attempt last, double allowance) {
    hs_worker *worker = stepper->worker;
    const hs_region all = hs_silent(worker);
    for (int round = 0; round < MAX_REFINEMENTS && last.outcome == HS_CONVERGED &&
                        error_norm(last.final) > allowance;
         round++) {
        const double norm = hs_true_residual(worker, worker->r).norm;
        worker->kernels->axpby(&all, 1, worker->u, round > 0, stepper->saved);
        worker->kernels->axpby(&all, 1, worker->r, 0, worker->b);
        worker->kernels->axpby(&all, 0, worker->r, 0, worker->u);
        goal.initial = (hs_residual){norm, DBL_EPSILON * norm *
                                               hs_spectrum_of(worker, HS_NO_PRECONDITIONER).hi};
        goal.target = fmax(allowance / 2, DBL_EPSILON * norm);
        goal.done = last.progress.iterations;
        last = solve(stepper, goal);
    }
    worker->kernels->axpby(&all, 1, stepper->saved, 1, worker->u);
    return last;
}

hs_step hs_solve_step(const hs_stepper *stepper, double allowance, hs_residual_history *history) {
    hs_worker *worker = stepper->worker;
    worker->kernels->axpby(&worker->all, 1, worker->u, 0, worker->b);
    const hs_residual initial = hs_true_residual(worker, worker->r);
    hs_goal goal = hs_goal_make(worker, initial, stepper->copies, stepper->default_limit);
    goal.history = history;
    if (stepper->saved)
        goal.target = fmin(goal.target, fmax(allowance / 2, initial.floor));

    attempt last = solve(stepper, goal);
    const double true_residual = last.final.norm;
    if (stepper->saved && last.outcome == HS_CONVERGED && error_norm(last.final) > allowance)
        last = refine(stepper, goal, last, allowance);
    if (history)
        hs_residual_history_end(history, last.progress);

    const double cells = (double)hs_box_cells(hs_box_of(worker->tile.mesh));
    return (hs_step){.outcome = last.outcome,
                     .iterations = last.progress.iterations,
                     .initial_residual = initial.norm,
                     .residual = last.progress.residual,
                     .true_residual = true_residual,
                     .error_bound = sqrt(cells) * error_norm(last.final)};
}
