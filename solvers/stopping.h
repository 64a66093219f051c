// The one stopping rule: ‖b - Au‖ ≤ tolerance, in the unpreconditioned 2-norm.
#pragma once

#include "solvers/worker.h"

typedef enum {
    HS_CONVERGED,
    HS_FIXED_WORK,
    HS_CAP_REACHED,
    HS_NOT_FINITE,
    HS_RESIDUAL_GAP, // the solver's own residual met the tolerance but the true one does not
} hs_outcome;

typedef struct {
    double norm;
    double floor; // what rounding u to doubles can leave of the residual: ε ‖Du‖
} hs_residual;

typedef struct {
    hs_residual initial;
    double target; // for a residual kept by recurrence; negative for fixed work
    int64_t limit; // iterations
} hs_goal;

typedef struct {
    int64_t iterations;
    double residual;
} hs_progress;

// r = b - A u, from u itself; r may be NULL.
hs_residual hs_true_residual(hs_worker *worker, double *r);

// `copies` of a mirrored deck have √copies times its residual, and so its absolute tolerance.
hs_goal hs_goal_make(hs_worker *worker, hs_residual initial, int64_t copies);

// A true residual cannot fall below its floor, so there it has met any tolerance.
double hs_true_target(const hs_goal *goal, hs_residual residual);

// False for NaN too.
static inline bool hs_keep_going(const hs_goal *goal, hs_progress progress) {
    return progress.residual > goal->target && progress.iterations < goal->limit;
}

hs_outcome hs_judge(const hs_goal *goal, hs_progress progress, hs_residual final);
