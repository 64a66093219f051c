// The textbook CG of pcg.c with Jacobi preconditioners. With two reductions it is TeaLeaf's
// pattern: three passes and one halo exchange an iteration, and a fourth pass for a preconditioner.
#include "solvers/methods/pcg.h"

static hs_cost cost(const hs_method *method, const hs_conditions *given) {
    const double z = method->preconditioner == HS_NO_PRECONDITIONER ? 0 : 8;
    return (hs_cost){.ghosts = 1,
                     .fields = 16 + z,
                     .working_set = 40 + z,
                     .traffic = HS_PCG_TRAFFIC + 3 * z,
                     .applications = 1,
                     .exchanges = 1,
                     .reductions = 2,
                     .rate = hs_cg_rate(method, given)};
}

static void *precondition(hs_worker *worker, void *z, hs_region region, void *r) {
    worker->kernels->precondition(&region, &worker->A, worker->method.preconditioner, r, z);
    return z;
}

static void *create(hs_worker *worker) {
    if (worker->method.preconditioner == HS_NO_PRECONDITIONER)
        return hs_pcg_create(worker, NULL, NULL, HS_TWO_REDUCTIONS);
    return hs_pcg_create(worker, precondition, hs_new_vector(worker), HS_TWO_REDUCTIONS);
}

const hs_solver hs_cg_classic = {
    .takes.preconditioner = true, .cost = cost, .create = create, .solve = hs_pcg_solve};

// One more vector, A z, and the pass that updates s from it.
static hs_cost gear_cost(const hs_method *method, const hs_conditions *given) {
    hs_cost gear = cost(method, given);
    gear.fields += 8;
    gear.working_set += 8;
    gear.traffic += 24;
    gear.reductions = 1;
    return gear;
}

static void *gear_create(hs_worker *worker) {
    return hs_pcg_create(worker, precondition, hs_new_vector(worker), HS_ONE_REDUCTION);
}

const hs_solver hs_cg_gear = {
    .takes.preconditioner = true, .cost = gear_cost, .create = gear_create, .solve = hs_pcg_solve};
