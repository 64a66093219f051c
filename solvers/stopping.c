#include "solvers/stopping.h"

#include "solvers/overlap.h"
#include "solvers/preconditioners/spectrum.h"

#include <float.h>
#include <math.h>

// Rounding moves a recurrence away from the true residual by a few floors over a whole solve.
static const double MAX_GAP_IN_FLOORS = 1000;

// Fixed work cannot start again from the true residual, and on a stiff deck pipecg's recurrence
// leaves it by up to 1e-11 ‖r₀‖.
static const double MAX_FIXED_WORK_GAP = 1e-9;

// The stock deck's ‖r₀‖ stays below this many ‖b‖ up to about 25,000².
static const double MAX_SCALE_OVER_B = 1e4;

hs_residual hs_true_residual(hs_worker *worker, double *r) {
    hs_overlap overlap = hs_overlap_begin(worker, worker->halo, worker->u, NULL, worker->all, 1);
    for (const hs_region *at; (at = hs_overlap_next(&overlap));)
        worker->kernels->residual(at, &worker->A, worker->b, worker->u, r);
    worker->counts.operator_applications++;

    double sums[2];
    hs_total(worker, sums, 2);
    return (hs_residual){sqrt(sums[0]), DBL_EPSILON * sqrt(sums[1])};
}

// What a relative tolerance is relative to. ‖r₀‖ can be κ‖b‖ while the error is bounded only by
// ‖r‖, so on a very stiff problem a share of ‖r₀‖ alone would promise no digits of u.
static double residual_scale(hs_worker *worker, hs_residual initial) {
    // The first u is b, so ‖b‖ is at least ‖Du‖ over the greatest eigenvalue.
    const double greatest = hs_spectrum_of(worker, HS_NO_PRECONDITIONER).hi;
    if (initial.norm <= MAX_SCALE_OVER_B * initial.floor / DBL_EPSILON / greatest)
        return initial.norm;
    worker->kernels->dot(&worker->all, worker->b, worker->b);
    return fmin(initial.norm, MAX_SCALE_OVER_B * sqrt(hs_total_one(worker)));
}

hs_goal hs_goal_make(hs_worker *worker, hs_residual initial, int64_t copies,
                     int64_t default_limit) {
    const hs_method *method = &worker->method;
    if (method->fixed_iterations > 0)
        return (hs_goal){initial, .target = -1, .limit = method->fixed_iterations};

    const double tolerance =
        method->eps *
        (method->criterion == HS_RELATIVE ? residual_scale(worker, initial) : sqrt((double)copies));
    // A recurrence falls on below the floor, and TeaLeaf's counts include those iterations.
    return (hs_goal){initial, .target = fmax(tolerance, DBL_EPSILON * initial.floor),
                     .limit = method->max_iters > 0 ? method->max_iters : default_limit};
}

double hs_true_target(const hs_goal *goal, hs_residual residual) {
    return goal->target < 0 ? goal->target : fmax(goal->target, residual.floor);
}

hs_outcome hs_judge(const hs_goal *goal, hs_progress progress, hs_residual final) {
    if (!isfinite(progress.residual) || !isfinite(final.norm) || !isfinite(final.floor))
        return HS_NOT_FINITE;
    const double gap = MAX_GAP_IN_FLOORS * fmax(goal->initial.floor, final.floor);
    if (goal->target < 0)
        return fabs(final.norm - progress.residual) <= gap + MAX_FIXED_WORK_GAP * goal->initial.norm
                   ? HS_FIXED_WORK
                   : HS_RESIDUAL_GAP;
    if (final.norm <= hs_true_target(goal, final))
        return HS_CONVERGED;
    if (progress.residual > goal->target && progress.iterations >= goal->limit)
        return HS_CAP_REACHED;
    return final.norm <= goal->target + gap ? HS_CONVERGED : HS_RESIDUAL_GAP;
}
