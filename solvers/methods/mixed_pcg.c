// With p = z + beta p_old, p·Ap follows from sums that travel with r·z. Alpha is then known before
// p is, and one pass updates p, r and, every second time, u.
//
// The preconditioner sees r / unit, which keeps it within a float's range as it shrinks. It is
// costly, so r·r gets a reduction of its own, to stop before it runs once too often.
#include "solvers/methods/mixed_pcg.h"

#include "solvers/overlap.h"
#include "solvers/preconditioners/spectrum.h"

#include <math.h>

enum { RZ, ZAZ, ZAP, PAP, SUMS };

// If directions are conjugate, z·A p_old = -beta p_old·A p_old, and p_old need not be read. The
// preconditioner's rounding spoils that unless ‖r‖ falls by the factor BRISK a step and A's
// greatest eigenvalue is at most STIFF.
static const double BRISK = 0.3, STIFF = 1e6;

typedef struct {
    hs_precondition *precondition;
    void *context;
    float *narrow;
    double *p;
    hs_halo *z_halo;
    hs_split ghosts;
} mixed_solver;

void *hs_mixed_pcg_create(hs_worker *worker, hs_precondition *precondition, void *context,
                          float *narrow) {
    const hs_halo_shape shape = hs_worker_halo_shape(worker, sizeof(float));
    mixed_solver *cg = hs_new_state(worker, sizeof *cg);
    *cg = (mixed_solver){precondition, context, narrow, .p = hs_new_vector(worker)};
    cg->z_halo = hs_new_halo(worker, &shape);
    cg->ghosts = hs_split_ghosts(&worker->tile);
    return cg;
}

static const float *measure(hs_worker *worker, const mixed_solver *cg, bool with_p,
                            double sums[SUMS]) {
    float *z = cg->precondition(worker, cg->context, hs_summing(worker, RZ), cg->narrow);
    hs_overlap overlap = hs_overlap_begin(worker, cg->z_halo, z, NULL, hs_summing(worker, ZAZ), 1);
    for (const hs_region *at; (at = hs_overlap_next(&overlap));)
        worker->kernels->operator_dots(at, &worker->A, z, with_p ? cg->p : NULL);
    hs_total(worker, sums, SUMS);
    return z;
}

// The ghost cells of p follow from those of z, which saves an exchange.
static void turn_ghosts(hs_worker *worker, const mixed_solver *cg, hs_pcg_step step) {
    step.descend = false;
    step.u = NULL;
    hs_group(worker->kernels, cg->ghosts.parts, cg->ghosts.count);
    for (int part = 0; part < cg->ghosts.count; part++)
        worker->kernels->pcg_step(&cg->ghosts.parts[part], &worker->A, &step);
    hs_group(worker->kernels, NULL, 0);
}

// Flexible CG's beta makes p conjugate to p_old, however z was rounded. Far above the usual beta it
// would instead cancel z, and leave only the last step's error.
static double flexible_beta(double usual, double zAp, double pAp) {
    return fmin(fmax(hs_ratio(-zAp, pAp), 0), 2 * usual);
}

hs_progress hs_mixed_pcg_solve(hs_worker *worker, void *state, const hs_goal *goal) {
    const mixed_solver *cg = state;
    const hs_region silent = hs_silent(worker);
    hs_progress progress = {0, goal->initial.norm};
    double unit = progress.residual, rz_old = 0, pAp = 0;
    const bool stiff = hs_spectrum_of(worker, HS_NO_PRECONDITIONER).hi > STIFF;

    // With alpha = 0 this only narrows r.
    hs_pcg_step step = {.descend = true,
                        .scale = hs_ratio(1, unit),
                        .p = cg->p,
                        .r = worker->r,
                        .narrow = cg->narrow};
    worker->kernels->pcg_step(&silent, &worker->A, &step);
    step.turn = true;
    while (hs_keep_going(goal, progress)) {
        double sums[SUMS];
        const bool with_p = progress.iterations > 0 && (stiff || progress.residual > BRISK * unit);
        step.z = measure(worker, cg, with_p, sums);
        const double rz = unit * unit * sums[RZ], zAp = unit * sums[ZAP];
        double beta = hs_ratio(rz, rz_old);
        if (with_p)
            beta = flexible_beta(beta, zAp, sums[PAP]);
        pAp = unit * unit * sums[ZAZ] + beta * (with_p ? 2 * zAp + beta * sums[PAP] : -beta * pAp);
        rz_old = rz;

        step.a = unit;
        step.b = beta;
        step.alpha_old = step.alpha;
        step.alpha = hs_ratio(rz, pAp);
        step.u = progress.iterations % 2 == 1 ? worker->u : NULL;
        unit = progress.residual;
        step.scale = hs_ratio(1, unit);
        turn_ghosts(worker, cg, step);
        worker->kernels->pcg_step(&worker->all, &worker->A, &step);
        progress = (hs_progress){progress.iterations + 1, sqrt(hs_total_one(worker))};
    }
    if (progress.iterations % 2 == 1)
        worker->kernels->axpby(&silent, step.alpha, cg->p, 1, worker->u);
    return progress;
}
