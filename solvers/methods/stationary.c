// Jacobi and Chebyshev iteration (Golub and Varga, Numer. Math. 3, 1961), which need no reduction
// to take a step:
//
//     x_new = x + momentum (x - x_old) + weight M⁻¹(r - A x)
//
// Jacobi's momentum is 0, its weight 1 and its M the diagonal.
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

// Jacobi gains at least this in a step.
static double jacobi_rate(const double max_face[3]) {
    return -log1p(-hs_spectrum_of_faces(max_face, HS_JAC_DIAG).lo);
}

static hs_cost cost(const hs_method *method, const hs_conditions *given) {
    const hs_polynomial_kind kind = kind_of(method);
    hs_cost step = hs_polynomial_cost(kind, method->halo_depth, given);
    step.reductions = kind.momentum ? 0 : 1.0 / JACOBI_CYCLE;
    step.rate = kind.momentum ? hs_cg_rate(method, given) : jacobi_rate(given->max_face);
    return step;
}

static void *create(hs_worker *worker) {
    return hs_polynomial_create(worker, kind_of(&worker->method));
}

// The steps to take before the residual is measured. They aim at half the target, lest they just
// miss it.
static double cycle_length(const hs_worker *worker, double residual, double target) {
    if (target <= 0)
        return INFINITY;
    const double factor = 2 * residual / target;
    if (worker->method.solver == HS_CHEBYSHEV)
        return hs_chebyshev_steps(hs_spectrum_of(worker, worker->method.preconditioner), factor);
    return fmin(ceil(log(factor) / jacobi_rate(worker->max_face)), JACOBI_CYCLE);
}

static hs_progress solve(hs_worker *worker, void *polynomial, const hs_goal *goal) {
    hs_residual residual = goal->initial;
    int64_t done = 0;
    while (residual.norm > hs_true_target(goal, residual) && done < goal->limit) {
        hs_note_progress(goal, (hs_progress){done, residual.norm});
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

const hs_solver hs_jacobi = {.takes.halo_depth = true,
                             .choose = hs_polynomial_choose,
                             .cost = cost,
                             .create = create,
                             .solve = solve};
const hs_solver hs_chebyshev = {.takes = {.preconditioner = true, .halo_depth = true},
                                .choose = hs_polynomial_choose,
                                .cost = cost,
                                .create = create,
                                .solve = solve};
