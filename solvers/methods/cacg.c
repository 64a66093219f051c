// s-step CG (Chronopoulos and Gear, J. Comput. Appl. Math. 25, 1989) in a Chebyshev basis (Joubert
// and Carey, Int. J. Comput. Math. 44, 1992), without storing the basis. A block of s iterations
// takes one halo exchange, one reduction and two passes:
//
//     moments:     p·T_j p, p·T_j z and z·T_j z for j up to 2s, from T_j p and T_j z up to s
//     scalars:     CG on those moments gives s pairs of alpha and beta (kernels/sstep_state.h)
//     iterations:  u += alpha p;  z -= alpha M⁻¹A p;  p = z + beta p,  s times
//
// The last are CG's own updates, so z stays the residual of u whatever rounding does to the
// moments. Each block sums z·z afresh, and the solve stops on that.
#include "solvers/methods/pcg.h"
#include "solvers/overlap.h"

#include <math.h>

// Blocks that a device runs before the host reads the state. After an even number the vectors are
// back in their first buffers.
enum { BATCH = 12 };

// A tile computes its margins again, so it is to be at least so many cells wide for each step.
enum { CELLS_PER_STEP = 8 };

typedef struct {
    hs_sstep_state *state;
    hs_sstep blocks[2]; // each reads what the other writes
    hs_halo *halo;
    hs_routine batch;
} cacg_solver;

static hs_method choose(hs_method method, const hs_conditions *given) {
    const double width = pow(given->cells, 1.0 / given->dims);
    if (method.halo_depth == 0)
        method.halo_depth =
            (int)fmin(fmax(width / CELLS_PER_STEP, 2), given->tuning->best_block[given->dims - 2]);
    method.halo_depth = (int)hs_min(method.halo_depth, given->tuning->max_block[given->dims - 2]);
    return method;
}

// The first pass reads p, z and c. The second reads those and u, and writes p, z and u. With a pass
// for each application of A, an iteration would move p or z, their forerunner, c and the result.
static hs_cost cost(const hs_method *method, const hs_conditions *given) {
    const double depth = method->halo_depth;
    return (hs_cost){.ghosts = method->halo_depth,
                     .fields = 24 + 8 * given->tuning->sstep_scratch,
                     .working_set = 48,
                     .traffic = 80 / depth,
                     .saved = 2 * 32 + 56 - 80 / depth,
                     .applications = 3,
                     .exchanges = 1 / depth,
                     .reductions = 1 / depth,
                     .rate = hs_cg_rate(method, given)};
}

static void run_block(hs_worker *worker, const cacg_solver *cg, const hs_sstep *block) {
    const hs_region all = {&worker->tile, worker->tile.box, cg->state->sums};
    hs_overlap overlap = hs_overlap_begin(worker, cg->halo, block->p, block->z, all, block->depth);
    for (const hs_region *at; (at = hs_overlap_next(&overlap));)
        worker->kernels->sstep_moments(at, &worker->A, block);
    hs_total_in_fields(worker, cg->state->sums, hs_sstep_sums(block->depth));
    worker->kernels->sstep_advance(cg->state, block->depth);
    worker->kernels->sstep_iterate(&all, &worker->A, block);
}

static void run_batch(hs_worker *worker, void *self) {
    const cacg_solver *cg = self;
    for (int n = 0; n < BATCH; n++)
        run_block(worker, cg, &cg->blocks[n % 2]);
}

static void *create(hs_worker *worker) {
    cacg_solver *cg = hs_new_state(worker, sizeof *cg);
    cg->state = hs_new_scalars(worker, sizeof *cg->state);
    double *p[2], *z[2] = {worker->r, hs_new_vector(worker)};
    for (int n = 0; n < 2; n++)
        p[n] = hs_new_vector(worker);
    for (int n = 0; n < 2; n++)
        cg->blocks[n] = (hs_sstep){.depth = worker->method.halo_depth,
                                   .diagonal = worker->method.preconditioner == HS_JAC_DIAG,
                                   .state = cg->state,
                                   .p = p[n],
                                   .z = z[n],
                                   .p_new = p[1 - n],
                                   .z_new = z[1 - n],
                                   .u = worker->u};
    hs_halo_shape shape = hs_worker_halo_shape(worker, sizeof(double));
    shape.depth = worker->method.halo_depth;
    shape.corners = true;
    shape.fields = 2;
    cg->halo = hs_new_halo(worker, &shape);
    cg->batch = (hs_routine){.run = run_batch, .context = cg};
    if (worker->kernels->tuning.sstep_scratch == 0) // the stand-ins wait for the state
        hs_routine_prepare(worker, &cg->batch);
    return cg;
}

static hs_progress solve(hs_worker *worker, void *self, const hs_goal *goal) {
    cacg_solver *cg = self;
    const hs_kernels *kernels = worker->kernels;
    const hs_region all = hs_silent(worker);
    const hs_sstep *first = &cg->blocks[0];
    hs_sstep_state state = {.diagonal = first->diagonal,
                            .centre = 1,
                            .radius = 1,
                            .rr_goal = goal->target * fabs(goal->target),
                            .limit = goal->limit};
    if (first->diagonal) {
        kernels->precondition(&all, &worker->A, HS_JAC_DIAG, worker->r, first->p);
        kernels->axpby(&all, 1, first->p, 0, first->z);
    } else {
        kernels->axpby(&all, 1, first->z, 0, first->p);
        state.radius = (hs_spectrum_of(worker, HS_NO_PRECONDITIONER).hi - 1) / 2;
        state.centre = 1 + state.radius;
    }
    kernels->upload(cg->state, &state, sizeof state);

    for (int64_t n = 0; !state.stopped; n++) {
        if (cg->batch.replay.recording)
            hs_routine_run(worker, &cg->batch);
        else
            run_block(worker, cg, &cg->blocks[n % 2]);
        kernels->download(&state, cg->state, sizeof state);
        hs_note_progress(goal, (hs_progress){state.iterations, sqrt(state.rr)});
    }
    return (hs_progress){state.iterations, sqrt(state.rr)};
}

const hs_solver hs_cacg = {.takes = {.preconditioner = true, .halo_depth = true},
                           .for_jac_block = &hs_cg_gear,
                           .choose = choose,
                           .cost = cost,
                           .create = create,
                           .solve = solve};
