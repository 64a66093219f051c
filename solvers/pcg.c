#include "solvers/pcg.h"

#include "solvers/overlap.h"

#include <math.h>

hs_pcg *hs_pcg_create(hs_worker *worker, bool single, hs_precondition *precondition,
                      void *context) {
    hs_pcg *pcg = hs_new_state(worker, sizeof *pcg);
    *pcg = (hs_pcg){precondition, context, .p = hs_new_vector(worker)};
    if (single)
        pcg->narrow = hs_new_field(worker, &worker->tile, sizeof(float));
    else
        pcg->ap = hs_new_vector(worker);
    return pcg;
}

// Three sweeps and two reductions an iteration: r·r and r·z travel together.
static hs_progress solve_double(hs_worker *worker, hs_pcg *pcg, const hs_goal *goal) {
    const hs_kernels *kernels = worker->kernels;
    const int RR = 0, RZ = pcg->precondition ? 1 : 0;
    hs_progress progress = {0, goal->initial.norm};
    double rz_old = 0;

    kernels->dot(&worker->all, worker->r, worker->r);
    for (;; progress.iterations++) {
        const double *z = worker->r;
        if (pcg->precondition)
            z = pcg->precondition(worker, pcg->context, hs_summing(worker, RZ), worker->r);
        double sums[2];
        hs_total(worker, sums, RZ + 1);
        progress.residual = sqrt(sums[RR]);
        if (!hs_keep_going(goal, progress))
            return progress;

        kernels->combine(&worker->all, 1, z, hs_ratio(sums[RZ], rz_old), pcg->p);
        hs_apply(worker, worker->all, pcg->p, pcg->ap);
        const double alpha = hs_ratio(sums[RZ], hs_total_one(worker));
        kernels->descend(&worker->all, alpha, pcg->p, pcg->ap, worker->u, worker->r);
        rz_old = sums[RZ];
    }
}

// The preconditioner sees r / unit, which keeps it within a float's range as it shrinks. It is
// dear, so r·r gets a reduction of its own, to stop before it runs once too often.
static hs_progress solve_single(hs_worker *worker, hs_pcg *pcg, const hs_goal *goal) {
    const hs_kernels *kernels = worker->kernels;
    const hs_region silent = hs_silent(worker);
    hs_progress progress = {0, goal->initial.norm};
    double unit = progress.residual, rz_old = 0;

    kernels->descend_narrow(&silent, &worker->A, 0, pcg->p, worker->u, worker->r, hs_ratio(1, unit),
                            pcg->narrow);
    while (hs_keep_going(goal, progress)) {
        const float *z = pcg->precondition(worker, pcg->context, worker->all, pcg->narrow);
        const double rz = hs_total_one(worker) * unit * unit;
        kernels->widen(&worker->all, unit, z, hs_ratio(rz, rz_old), pcg->p);
        hs_apply(worker, worker->all, pcg->p, NULL);
        const double alpha = hs_ratio(rz, hs_total_one(worker));
        unit = progress.residual;
        kernels->descend_narrow(&worker->all, &worker->A, alpha, pcg->p, worker->u, worker->r,
                                hs_ratio(1, unit), pcg->narrow);
        progress = (hs_progress){progress.iterations + 1, sqrt(hs_total_one(worker))};
        rz_old = rz;
    }
    return progress;
}

hs_progress hs_pcg_solve(hs_worker *worker, void *pcg, const hs_goal *goal) {
    return ((hs_pcg *)pcg)->narrow ? solve_single(worker, pcg, goal)
                                   : solve_double(worker, pcg, goal);
}
