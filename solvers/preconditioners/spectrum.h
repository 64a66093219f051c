// Bounds on the eigenvalues of M⁻¹A, and Chebyshev's recurrence on them. The bounds are proved,
// not estimated, so no iteration built on them can diverge and none needs a warm-up.
#pragma once

#include "solvers/worker.h"

typedef struct {
    double lo, hi;
} hs_spectrum;

// For faces of at most `max_face`, on one worker.
hs_spectrum hs_spectrum_of_faces(const double max_face[3], hs_preconditioner M);

// For the run's own tiles, whose ends may cut jac_block's runs short.
hs_spectrum hs_spectrum_of(const hs_worker *worker, hs_preconditioner M);

// For an M that leaves out faces which sum to at most `faces` times a cell's mass. Writing
// A = M - N with N ≥ 0 and M⁻¹ ≥ 0, the vector of ones gives ρ(M⁻¹N) ≤ faces / (1 + faces).
hs_spectrum hs_spectrum_of_splitting(double faces);

// The steps x += momentum (x - x_old) + weight M⁻¹(b - Ax) that shrink the error fastest on an
// interval. On [1, 1] they are Jacobi's.
typedef struct {
    hs_spectrum spectrum;
    int64_t step;
    double omega;
} hs_recurrence;

void hs_recurrence_next(hs_recurrence *recurrence, double *momentum, double *weight);

// Fills in the next `steps` steps of a relaxation.
void hs_recurrence_plan(hs_recurrence *recurrence, int steps, hs_relaxation *relaxation);

// The same polynomial as a product of steps without momentum, which is stable for a few of them.
void hs_plan_by_roots(hs_spectrum spectrum, int steps, hs_relaxation *relaxation);

// The logarithm of the factor by which a step of Chebyshev's, or of CG, shrinks the error.
double hs_chebyshev_rate(hs_spectrum spectrum);

// How many steps are sure to shrink the error by `factor`, which is above 1.
double hs_chebyshev_steps(hs_spectrum spectrum, double factor);
