// Pipelined CG: one non-blocking reduction an iteration, hidden behind the stencil and its one halo
// exchange.
//
// This is the predict-and-recompute form of Chen and Carson (SIAM J. Sci. Comput. 42, 2020). With
// s = A p, z = M⁻¹r and t = M⁻¹s:
//
//     u += alpha p    r -= alpha s    p = (z - alpha t) + beta p    s = (Az - alpha At) + beta s
//
// Alpha and beta are those of cg.c. A is applied to the new z and t while the sums travel. The
// usual pipelined CG carries A z by recurrence instead, and its rounding errors stall it short of
// the stock decks' tolerance.
#include "solvers/overlap.h"
#include "solvers/solver.h"

#include <math.h>

typedef struct {
    double *p, *s, *z, *t, *az, *at;
    hs_halo *halo;
} pipe_solver;

static hs_cost cost(const hs_method *method, const hs_conditions *given) {
    const bool plain = method->preconditioner == HS_NO_PRECONDITIONER;
    return (hs_cost){.ghosts = 1,
                     .fields = plain ? 32 : 48,
                     .working_set = plain ? 56 : 72,
                     .traffic = plain ? 128 : 224,
                     .applications = 2,
                     .exchanges = 1,
                     .reductions = 1,
                     .rate = hs_cg_rate(method, given)};
}

static void *create(hs_worker *worker) {
    const bool plain = worker->method.preconditioner == HS_NO_PRECONDITIONER;
    pipe_solver *cg = hs_new_state(worker, sizeof *cg);
    cg->p = hs_new_vector(worker);
    cg->s = hs_new_vector(worker);
    cg->z = plain ? worker->r : hs_new_vector(worker);
    cg->t = plain ? cg->s : hs_new_vector(worker);
    cg->az = hs_new_vector(worker);
    cg->at = hs_new_vector(worker);
    hs_halo_shape shape = hs_worker_halo_shape(worker, sizeof(double));
    shape.fields = 2;
    cg->halo = hs_new_halo(worker, &shape);
    return cg;
}

// z = M⁻¹r and t = M⁻¹s, and the three sums that M changes.
static void precondition(hs_worker *worker, pipe_solver *cg, double sums[HS_CG_SUMS]) {
    const hs_preconditioner M = worker->method.preconditioner;
    if (M == HS_NO_PRECONDITIONER)
        return;
    const hs_region rz = hs_summing(worker, 0), zs = hs_summing(worker, 1);
    const hs_region st = hs_summing(worker, 2);
    worker->kernels->precondition(&rz, &worker->A, M, worker->r, cg->z);
    worker->kernels->precondition(&st, &worker->A, M, cg->s, cg->t);
    worker->kernels->dot(&zs, cg->z, cg->s);
    double local[3];
    hs_take_sums(worker, local, 3);
    sums[HS_CG_RZ] = local[0];
    sums[HS_CG_ZW] = local[1];
    sums[HS_CG_WW] = local[2];
}

static void apply_to_both(hs_worker *worker, pipe_solver *cg) {
    hs_overlap overlap = hs_overlap_begin(worker, cg->halo, cg->z, cg->t, hs_silent(worker), 1);
    for (const hs_region *at; (at = hs_overlap_next(&overlap));) {
        worker->kernels->apply(at, &worker->A, cg->z, cg->az);
        hs_comm_progress(worker->comm);
        worker->kernels->apply(at, &worker->A, cg->t, cg->at);
    }
}

// An all but exact step cancels the digits of p and of s, and what is left of s is not A p. It
// shows in an r·z far from the predicted one.
static bool has_lost_product(const double sums[HS_CG_SUMS], double predicted_rz) {
    return fabs(sums[HS_CG_RZ] - predicted_rz) > sums[HS_CG_RZ] / 2 || sums[HS_CG_PW] <= 0;
}

static hs_progress solve(hs_worker *worker, void *self, const hs_goal *goal) {
    pipe_solver *cg = self;
    double sums[HS_CG_SUMS], predicted_rz = 0;
    // With alpha = beta = 0 an update starts afresh: it only sets p = z and s = Az.
    hs_pipe_update update = {0,      0,         cg->z, cg->t,     cg->az,
                             cg->at, worker->u, cg->p, worker->r, cg->s};
    precondition(worker, cg, sums);
    apply_to_both(worker, cg);

    for (hs_progress progress = {0};; progress.iterations++) {
        worker->kernels->pipe_update(&worker->all, &update);
        hs_take_sums(worker, sums, HS_CG_SUMS);
        precondition(worker, cg, sums);

        hs_reduce_begin(worker->comm, sums, HS_CG_SUMS);
        apply_to_both(worker, cg);
        hs_reduce_end(worker->comm);
        worker->counts.reductions++;

        progress.residual = sqrt(sums[HS_CG_RR]);
        if (!hs_keep_going(goal, progress))
            return progress;
        const bool afresh = update.alpha != 0 && has_lost_product(sums, predicted_rz);
        update.alpha = afresh ? 0 : hs_ratio(sums[HS_CG_RZ], sums[HS_CG_PW]);
        update.beta = afresh ? 0 : hs_predict_beta(sums, update.alpha);
        predicted_rz = update.beta * sums[HS_CG_RZ];
    }
}

const hs_solver hs_pipecg = {
    .takes.preconditioner = true, .cost = cost, .create = create, .solve = solve};
