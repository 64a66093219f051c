// One step's linear solve: the solver's iterations, and what it takes to trust their result.
#pragma once

#include "solvers/solver.h"

typedef struct {
    hs_outcome outcome;
    int64_t iterations;
    double initial_residual, residual, true_residual; // 2-norms
    double error_bound;                               // on the sum of the cells' absolute errors
} hs_step;

typedef struct {
    hs_worker *worker;
    const hs_solver *solver;
    void *state;
    double *saved;                 // u, while its error is solved for; only with method.accuracy
    int64_t copies, default_limit; // see hs_goal_make
} hs_stepper;

// Solves A u = b, where b is the u given. With method.accuracy, the residual must also end below
// `allowance`. `history` may be NULL.
hs_step hs_solve_step(const hs_stepper *stepper, double allowance, hs_residual_history *history);
