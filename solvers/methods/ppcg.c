// Polynomially preconditioned CG (Johnson, Micchelli and Paul, SIAM J. Numer. Anal. 20, 1983): z is
// method.inner_steps + 1 Chebyshev steps on A z = r from zero. That trades most of CG's reductions
// for halo exchanges. The steps run in single precision, except with jac_block.
#include "solvers/methods/mixed_pcg.h"
#include "solvers/preconditioners/polynomial.h"

#include <math.h>

enum { MAX_CHOSEN_STEPS = 256 };

static hs_polynomial_kind kind_of(const hs_method *method) {
    const hs_preconditioner M = method->preconditioner;
    return (hs_polynomial_kind){.single = M != HS_JAC_BLOCK, .momentum = true, .M = M};
}

static hs_cost cost(const hs_method *method, const hs_conditions *given) {
    const hs_polynomial_kind kind = kind_of(method);
    const hs_cost step = hs_polynomial_cost(kind, method->halo_depth, given);
    const int steps = method->inner_steps + 1;
    // In double precision the polynomial zeroes its x and sums r·z in passes of their own.
    const double outer = kind.single ? given->tuning->mixed_pcg_bytes : HS_PCG_TRAFFIC + 32;
    return (hs_cost){.ghosts = step.ghosts,
                     .fields = step.fields + (kind.single ? 12 : 16),
                     .working_set = step.working_set + 32,
                     .traffic = steps * step.traffic + outer,
                     .applications = steps + (kind.single ? 1 : 0),
                     .saved = steps * step.saved,
                     .exchanges = 1 + ceil(steps * step.exchanges),
                     .reductions = kind.single ? 2 : 3,
                     .rate = steps * hs_cg_rate(method, given)};
}

static void *precondition(hs_worker *worker, void *polynomial, hs_region region, void *r) {
    return hs_polynomial_apply(worker, polynomial, region, r, worker->method.inner_steps + 1);
}

// The steps of a whole solve hardly depend on the degree. With √κ of them an iteration gains about
// a digit, so little is spent on CG itself or past the tolerance. They fill whole exchanges.
static hs_method choose(hs_method method, const hs_conditions *given) {
    method = hs_polynomial_choose(method, given);
    const hs_spectrum spectrum = hs_spectrum_of_faces(given->max_face, method.preconditioner);
    const double steps = fmin(ceil(sqrt(spectrum.hi / spectrum.lo)), MAX_CHOSEN_STEPS);
    if (method.inner_steps == 0)
        method.inner_steps = (int)hs_round_up(hs_max((int64_t)steps, 2), method.halo_depth) - 1;
    return method;
}

static void *create(hs_worker *worker) {
    const hs_polynomial_kind kind = kind_of(&worker->method);
    hs_polynomial *polynomial = hs_polynomial_create(worker, kind);
    if (!kind.single)
        return hs_pcg_create(worker, precondition, polynomial, HS_THREE_REDUCTIONS);
    float *narrow = hs_new_field(worker, &worker->tile, sizeof(float));
    return hs_mixed_pcg_create(worker, precondition, polynomial, narrow);
}

static hs_progress solve(hs_worker *worker, void *state, const hs_goal *goal) {
    return (kind_of(&worker->method).single ? hs_mixed_pcg_solve : hs_pcg_solve)(worker, state,
                                                                                 goal);
}

const hs_solver hs_ppcg = {
    .takes = {.preconditioner = true, .halo_depth = true, .inner_steps = true},
    .choose = choose,
    .cost = cost,
    .create = create,
    .solve = solve};
