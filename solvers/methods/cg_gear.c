// `cg` with jac_block, whose solves along y do not fit into the one sweep. Chronopoulos and Gear's
// recurrence keeps the one reduction: it applies A to z, carries s = Ap along, and gets p·Ap from
// z·Az.
#include "solvers/overlap.h"
#include "solvers/solver.h"

#include <math.h>

enum { RR, RZ, ZAZ, SUMS };

typedef struct {
    double *z, *az, *p, *s;
} gear_solver;

static hs_cost cost(const hs_method *method, int dims, bool on_device) {
    (void)method, (void)dims, (void)on_device;
    return (hs_cost){1, .fields = 32, .working_set = 56, .traffic = 144, .applications = 1};
}

static void *create(hs_worker *worker) {
    gear_solver *cg = hs_new_state(worker, sizeof *cg);
    cg->z = hs_new_vector(worker);
    cg->az = hs_new_vector(worker);
    cg->p = hs_new_vector(worker);
    cg->s = hs_new_vector(worker);
    return cg;
}

static void measure(hs_worker *worker, gear_solver *cg, double sums[SUMS]) {
    const hs_region rz = hs_summing(worker, RZ);
    worker->kernels->precondition(&rz, &worker->A, HS_JAC_BLOCK, worker->r, cg->z);
    hs_apply(worker, hs_summing(worker, ZAZ), cg->z, cg->az);
    hs_total(worker, sums, SUMS);
}

static hs_progress solve(hs_worker *worker, void *self, const hs_goal *goal) {
    gear_solver *cg = self;
    const hs_kernels *kernels = worker->kernels;
    hs_progress progress = {0, goal->initial.norm};
    double sums[SUMS], rz_old = 0, pAp = 0;

    measure(worker, cg, sums);
    while (hs_keep_going(goal, progress)) {
        const double beta = hs_ratio(sums[RZ], rz_old);
        pAp = sums[ZAZ] - beta * beta * pAp;
        rz_old = sums[RZ];
        kernels->axpby(&worker->all, 1, cg->z, beta, cg->p);
        kernels->axpby(&worker->all, 1, cg->az, beta, cg->s);
        kernels->descend(&worker->all, hs_ratio(sums[RZ], pAp), cg->p, cg->s, worker->u, worker->r);
        measure(worker, cg, sums);
        progress = (hs_progress){progress.iterations + 1, sqrt(sums[RR])};
    }
    return progress;
}

const hs_solver hs_cg_gear = {true, false, cost, create, solve};
