// Hestenes and Stiefel, J. Res. NBS 49, 1952:
//
//     z = M⁻¹r    beta = r·z / (r·z)_old    p = z + beta p    s = A p
//     alpha = r·z / p·s    u += alpha p    r -= alpha s
//
// With one reduction it is Chronopoulos and Gear's form (J. Comput. Appl. Math. 25, 1989), which
// applies A to z: s = A z + beta s, and p·s = z·Az - beta² (p·s)_old.
#include "solvers/methods/pcg.h"

#include "solvers/overlap.h"

#include <math.h>

typedef struct {
    hs_precondition *precondition;
    void *context;
    hs_pcg_sums sums;
    double *p, *s, *az;
} pcg_solver;

enum { RR, RZ, ZAZ, SUMS };

void *hs_pcg_create(hs_worker *worker, hs_precondition *precondition, void *context,
                    hs_pcg_sums sums) {
    pcg_solver *pcg = hs_new_state(worker, sizeof *pcg);
    *pcg = (pcg_solver){precondition, context, sums, .p = hs_new_vector(worker)};
    pcg->s = hs_new_vector(worker);
    if (sums == HS_ONE_REDUCTION)
        pcg->az = hs_new_vector(worker);
    return pcg;
}

// Reduces r·r, which is summed already, and whatever travels with it. Returns z if that is known.
static const double *measure(hs_worker *worker, const pcg_solver *pcg, double sums[SUMS]) {
    if (!pcg->precondition || pcg->sums == HS_THREE_REDUCTIONS) {
        sums[RR] = sums[RZ] = hs_total_one(worker);
        return pcg->precondition ? NULL : worker->r;
    }
    double *z = pcg->precondition(worker, pcg->context, hs_summing(worker, RZ), worker->r);
    if (pcg->az)
        hs_apply(worker, hs_summing(worker, ZAZ), z, pcg->az);
    hs_total(worker, sums, pcg->az ? SUMS : ZAZ);
    return z;
}

hs_progress hs_pcg_solve(hs_worker *worker, void *state, const hs_goal *goal) {
    const pcg_solver *pcg = state;
    const hs_kernels *kernels = worker->kernels;
    double sums[SUMS] = {0}, rz_old = 0, ps = 0;

    kernels->dot(&worker->all, worker->r, worker->r);
    for (hs_progress progress = {0};; progress.iterations++) {
        const double *z = measure(worker, pcg, sums);
        progress.residual = sqrt(sums[RR]);
        if (!hs_keep_going(goal, progress))
            return progress;
        if (!z) {
            z = pcg->precondition(worker, pcg->context, worker->all, worker->r);
            sums[RZ] = hs_total_one(worker);
        }

        const double beta = hs_ratio(sums[RZ], rz_old);
        kernels->axpby(&worker->all, 1, z, beta, pcg->p);
        if (pcg->az) {
            kernels->axpby(&worker->all, 1, pcg->az, beta, pcg->s);
            ps = sums[ZAZ] - beta * beta * ps;
        } else {
            hs_apply(worker, worker->all, pcg->p, pcg->s);
            ps = hs_total_one(worker);
        }
        kernels->descend(&worker->all, hs_ratio(sums[RZ], ps), pcg->p, pcg->s, worker->u,
                         worker->r);
        rz_old = sums[RZ];
    }
}
