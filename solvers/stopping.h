// The one stopping rule: ‖b - Au‖ ≤ tolerance, in the unpreconditioned 2-norm.
#pragma once

#include "solvers/history.h"
#include "solvers/worker.h"

typedef enum {
    HS_CONVERGED,
    HS_FIXED_WORK,
    HS_CAP_REACHED,
    HS_NOT_FINITE,
    HS_RESIDUAL_GAP, // the true residual does not bear out the solver's own
} hs_outcome;

typedef struct {
    double norm;
    double floor; // what rounding u to doubles can leave of the residual: ε ‖Du‖
} hs_residual;

typedef struct {
    hs_residual initial;
    double target;                // for a residual kept by recurrence; negative for fixed work
    int64_t limit;                // iterations
    hs_residual_history *history; // may be NULL
    int64_t done;                 // iterations of this step's earlier solves
} hs_goal;

// r = b - A u, from u itself; r may be NULL.
hs_residual hs_true_residual(hs_worker *worker, double *r);

// `copies` of a mirrored deck have √copies times its residual, and so its absolute tolerance.
hs_goal hs_goal_make(hs_worker *worker, hs_residual initial, int64_t copies, int64_t default_limit);

// A true residual cannot fall below its floor, so there it has met any tolerance.
double hs_true_target(const hs_goal *goal, hs_residual residual);

static inline void hs_note_progress(const hs_goal *goal, hs_progress progress) {
    progress.iterations += goal->done;
    if (goal->history)
        hs_residual_history_add(goal->history, progress);
}

// Notes the progress. False for NaN too.
static inline bool hs_keep_going(const hs_goal *goal, hs_progress progress) {
    hs_note_progress(goal, progress);
    return progress.residual > goal->target && progress.iterations < goal->limit;
}

hs_outcome hs_judge(const hs_goal *goal, hs_progress progress, hs_residual final);
