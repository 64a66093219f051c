// Jacobi and Chebyshev iteration, which need no reduction to take a step.
//
// Both work in cycles: solve A x = r from zero, add x to u, and measure the true residual. Solving
// for the correction keeps a long recurrence's rounding errors out of u. Chebyshev's bound says in
// advance how many steps will do, so a solve takes it few cycles.
#include "solvers/preconditioners/polynomial.h"

#include <math.h>

enum { JACOBI_CYCLE = 128 };

// Computing a residual rounds too, so it can stall this far above the floor.
enum { STALL_FLOORS = 4 };

static hs_polynomial_kind kind_of(const hs_method *method) {
    if (method->solver == HS_JACOBI)
        return (hs_polynomial_kind){.M = HS_JAC_DIAG};
    return (hs_polynomial_kind){.momentum = true, .M = method->preconditioner};
}

static hs_cost cost(const hs_method *method, int dims, bool on_device) {
    (void)on_device;
    return hs_polynomial_cost(kind_of(method), method->halo_depth, dims);
}

static void *create(hs_worker *worker) {
    return hs_polynomial_create(worker, kind_of(&worker->method));
}

// The steps to take before the next look. They aim at half the target, lest they just miss it.
static double cycle_length(const hs_worker *worker, double residual, double target) {
    if (target <= 0)
        return INFINITY;
    const double factor = 2 * residual / target;
    if (worker->method.solver == HS_CHEBYSHEV)
        return hs_chebyshev_steps(hs_spectrum_of(worker, worker->method.preconditioner), factor);
    const double gain = -log1p(-hs_spectrum_of(worker, HS_JAC_DIAG).lo); // at least, in a step
    return fmin(ceil(log(factor) / gain), JACOBI_CYCLE);
}

static hs_progress solve(hs_worker *worker, void *polynomial, const hs_goal *goal) {
    hs_residual residual = goal->initial;
    int64_t done = 0;
    while (residual.norm > hs_true_target(goal, residual) && done < goal->limit) {
        const double wanted = cycle_length(worker, residual.norm, hs_true_target(goal, residual));
        const int64_t steps = (int64_t)fmin(fmax(wanted, 1), (double)(goal->limit - done));
        const double *x =
            hs_polynomial_apply(worker, polynomial, hs_silent(worker), worker->r, steps);
        worker->kernels->axpby(&worker->all, 1, x, 1, worker->u);
        const double before = residual.norm;
        residual = hs_true_residual(worker, worker->r);
        done += steps;
        if (residual.norm >= before && residual.norm <= STALL_FLOORS * residual.floor)
            break;
    }
    return (hs_progress){done, residual.norm};
}

const hs_solver hs_jacobi = {false, true, cost, create, solve};
const hs_solver hs_chebyshev = {true, true, cost, create, solve};
