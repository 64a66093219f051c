#include "solvers/accuracy.h"

#include <float.h>
#include <math.h>

// Of a sum over the mesh, relative to its terms.
static const double SUMMATION_ERROR = 1e-12;

typedef struct {
    double least_density, greatest_density, least_u, greatest_size;
} extremes;

static extremes find_extremes(const hs_problem *problem) {
    extremes found = {INFINITY, 0, INFINITY, 0};
    for (const hs_state *s = problem->states; s < problem->states + problem->state_count; s++) {
        const double u = s->density * s->energy, spread = problem->noise * fabs(u);
        found.least_density = fmin(found.least_density, s->density);
        found.greatest_density = fmax(found.greatest_density, s->density);
        found.least_u = fmin(found.least_u, u - spread);
        found.greatest_size = fmax(found.greatest_size, fabs(s->energy) * (1 + problem->noise));
    }
    return found;
}

double hs_energy_scale(const hs_problem *problem, const hs_summary *summary) {
    const extremes range = find_extremes(problem);
    return fmax(range.least_u < 0 ? range.greatest_size * summary->mass : summary->energy, DBL_MIN);
}

// No cell ever falls below the least u. At worst all other energy lies in the lightest material.
// With negative energies U may pass through zero, and this is only its likely size.
static double least_U(const hs_problem *problem, const hs_summary *initial) {
    const extremes range = find_extremes(problem);
    const double floor = fmax(range.least_u, 0);
    return floor * initial->mass +
           range.least_density * fabs(initial->energy - floor * initial->volume);
}

double hs_residual_allowance(const hs_problem *problem, const hs_summary *initial, double accuracy,
                             int64_t number) {
    // The shares add up to less than 0.86, however many steps there are.
    const double k = (double)number, share = 0.4 / (k * pow(1 + log(k), 2));
    const double V = hs_problem_cell_volume(problem);
    const double density_norm = initial->rms_density * sqrt(initial->volume / V);
    return share * accuracy * least_U(problem, initial) / (V * density_norm);
}

// Rounding the faces, u and the flows between cells errs by a few ε of each. In a step heat crosses
// about √stiffness faces, and is rounded at each.
static double relative_rounding(const hs_problem *problem, int64_t steps) {
    const double stiffness = hs_problem_stiffness(problem);
    return SUMMATION_ERROR + (double)steps * DBL_EPSILON * (64 + 16 * sqrt(stiffness));
}

hs_bounds hs_error_bounds(const hs_problem *problem, const hs_summary *summary, int64_t steps,
                          double error_bound) {
    const extremes range = find_extremes(problem);
    const double solves = hs_problem_cell_volume(problem) * error_bound;
    const double rounding = relative_rounding(problem, steps);
    const double energy = hs_energy_scale(problem, summary);
    const double U = range.least_u < 0 ? range.greatest_density * energy : fabs(summary->U);
    return (hs_bounds){summary->rms_density * solves + rounding * U, solves + rounding * energy};
}
