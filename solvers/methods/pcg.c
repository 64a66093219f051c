#include "solvers/methods/pcg.h"

#include "solvers/overlap.h"

#include <math.h>

typedef struct {
    hs_precondition *precondition;
    void *context;
    bool dear;
    double *p, *ap;
} pcg_solver;

void *hs_pcg_create(hs_worker *worker, hs_precondition *precondition, void *context, bool dear) {
    pcg_solver *pcg = hs_new_state(worker, sizeof *pcg);
    *pcg = (pcg_solver){precondition, context, dear, .p = hs_new_vector(worker)};
    pcg->ap = hs_new_vector(worker);
    return pcg;
}

hs_progress hs_pcg_solve(hs_worker *worker, void *state, const hs_goal *goal) {
    const pcg_solver *pcg = state;
    const hs_kernels *kernels = worker->kernels;
    const int RR = 0, RZ = pcg->precondition && !pcg->dear ? 1 : 0;
    double rz_old = 0;

    kernels->dot(&worker->all, worker->r, worker->r);
    for (hs_progress progress = {0};; progress.iterations++) {
        const double *z = worker->r;
        if (RZ != RR)
            z = pcg->precondition(worker, pcg->context, hs_summing(worker, RZ), worker->r);
        double sums[2];
        hs_total(worker, sums, RZ + 1);
        progress.residual = sqrt(sums[RR]);
        if (!hs_keep_going(goal, progress))
            return progress;
        if (pcg->precondition && pcg->dear) {
            z = pcg->precondition(worker, pcg->context, worker->all, worker->r);
            sums[RZ] = hs_total_one(worker);
        }

        kernels->axpby(&worker->all, 1, z, hs_ratio(sums[RZ], rz_old), pcg->p);
        hs_apply(worker, worker->all, pcg->p, pcg->ap);
        const double alpha = hs_ratio(sums[RZ], hs_total_one(worker));
        kernels->descend(&worker->all, alpha, pcg->p, pcg->ap, worker->u, worker->r);
        rz_old = sums[RZ];
    }
}
