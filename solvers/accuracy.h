// From residuals to the error of U = V Σ ρ u, and back.
//
// A step does not enlarge the errors of earlier ones, and adds one that is no larger than its
// residual. So U is off by at most V ‖ρ‖ Σ ‖r‖, over the steps, and by rounding.
#pragma once

#include "solvers/problem.h"

typedef struct {
    double volume, mass, energy, U;
    double rms_density;
} hs_summary;

// The residual that step `number` may leave, so that U is within the relative `accuracy` after any
// number of steps. `initial` is the summary before the first.
double hs_residual_allowance(const hs_problem *problem, const hs_summary *initial, double accuracy,
                             int64_t number);

// Absolute.
typedef struct {
    double U, energy; // the second holds for the checksum too
} hs_bounds;

// After so many steps, whose error_bounds add up to `error_bound`.
hs_bounds hs_error_bounds(const hs_problem *problem, const hs_summary *summary, int64_t steps,
                          double error_bound);

// V Σ |u|: the energy; or a bound, where energies of both signs may cancel.
double hs_energy_scale(const hs_problem *problem, const hs_summary *summary);
