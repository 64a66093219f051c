// CG in one sweep, one halo exchange and one reduction an iteration.
//
// Only the last two directions are stored: z = p - beta_old p_old, and A p is computed twice, which
// is cheaper than a trip to memory; A p and the faces are kept only if the tile fits in cache. Beta
// is predicted from the sums of the previous sweep, and r·z is then summed afresh, so the
// prediction's error does not build up. u takes two directions at once in every second sweep. The
// scalars stay beside the fields (kernels/cg_state.h).
#include "solvers/overlap.h"
#include "solvers/preconditioners/stencil.h"
#include "solvers/solver.h"

#include <math.h>

// Iterations that a device runs between two looks at the state. A multiple of 6, after which the
// directions' buffers and the updates of u are back where they began.
enum { BATCH = 48 };

// So few workers leave a node's memory idle enough that a tile may spill from the cache.
enum { FEW_WORKERS = 4 };

typedef struct {
    hs_cg_state *state;
    double *directions[3]; // direction k is in buffer k mod `buffers`
    int buffers;
    double *kept;
    hs_stencil stencil;
    hs_split split;
    hs_routine batch;
} cg_solver;

// The cost where A p is kept. A sweep then touches u, two directions, A p and the faces.
static hs_cost keeping_cost(int dims) {
    const double faces = 8 * dims;
    return (hs_cost){1, 16 + faces, .working_set = 32 + faces, .traffic = 48 + faces,
                     .applications = 1};
}

static hs_cost cost(const hs_method *method, int dims, bool on_device) {
    if (method->keeps_product)
        return keeping_cost(dims);
    const double third = on_device ? 8 : 0; // direction, where the sweep is not in place
    return (hs_cost){1, 8 + third, .working_set = 32 + third, .traffic = 40, .applications = 2};
}

static double *direction(const cg_solver *cg, int64_t k) {
    return cg->directions[(k + cg->buffers) % cg->buffers];
}

static void sweep_parts(hs_worker *worker, const hs_split *split, int from, int to,
                        hs_cg_pass sweep, bool update, bool dots) {
    sweep.update = update;
    sweep.dots = dots;
    for (int part = from; part < to; part++)
        worker->kernels->cg_pass(&split->parts[part], &worker->A, &sweep);
}

static void reduce_sums(hs_worker *worker, hs_cg_state *state) {
    if (hs_comm_workers(worker->comm) == 1)
        return;
    double sums[HS_CG_SUMS];
    worker->kernels->download(sums, state->sums, sizeof sums);
    hs_reduce(worker->comm, HS_SUM, sums, HS_CG_SUMS);
    worker->kernels->upload(state->sums, sums, sizeof sums);
}

// From direction k to k + 1; k = -1 only sums the first. The rim is updated first, so that it
// travels while the core is swept.
static void iterate(hs_worker *worker, cg_solver *cg, int64_t k) {
    const hs_cg_pass sweep = {.diagonal = worker->method.preconditioner == HS_JAC_DIAG,
                              .state = cg->state,
                              .p_old = direction(cg, k - 1),
                              .p = direction(cg, k),
                              .p_new = direction(cg, k + 1),
                              .u = k % 2 == 1 ? worker->u : NULL,
                              .kept = cg->kept,
                              .stencil = &cg->stencil};
    void *const fresh[] = {sweep.p_new};
    if (k >= 0)
        sweep_parts(worker, &cg->split, 1, cg->split.count, sweep, true, false);
    hs_halo_begin(worker->halo, fresh);
    sweep_parts(worker, &cg->split, 0, 1, sweep, k >= 0, true);
    hs_halo_end(worker->halo, fresh);
    sweep_parts(worker, &cg->split, 1, cg->split.count, sweep, false, true);
    reduce_sums(worker, cg->state);
    worker->kernels->cg_advance(cg->state);
}

static void iterate_batch(hs_worker *worker, void *cg) {
    for (int k = 0; k < BATCH; k++)
        iterate(worker, cg, k);
}

// By the mean tile, so that all workers choose alike.
static bool fits_in_cache(const hs_worker *worker) {
    const int workers = hs_comm_workers(worker->comm);
    const double cells = (double)hs_box_cells(hs_box_of(worker->tile.mesh)) / workers;
    const double bytes = cells * keeping_cost(worker->tile.dims).working_set;
    return worker->kernels->cache_bytes &&
           bytes <= (workers <= FEW_WORKERS ? 1.5 : 1) * (double)worker->kernels->cache_bytes();
}

static void *create(hs_worker *worker) {
    cg_solver *cg = hs_new_state(worker, sizeof *cg);
    cg->state = hs_new_scalars(worker, sizeof *cg->state);
    cg->buffers = worker->kernels->cg_in_place ? 2 : 3;
    for (int n = 0; n < cg->buffers; n++)
        cg->directions[n] = n == 0 ? worker->r : hs_new_vector(worker);
    worker->method.keeps_product = fits_in_cache(worker);
    if (worker->method.keeps_product) {
        cg->kept = hs_new_vector(worker);
        cg->stencil = hs_assemble_stencil(worker, false);
    }
    cg->split =
        hs_split_region(worker, (hs_region){&worker->tile, worker->tile.box, cg->state->sums}, 1);
    cg->batch = (hs_routine){.run = iterate_batch, .context = cg};
    return cg;
}

static hs_progress solve(hs_worker *worker, void *self, const hs_goal *goal) {
    cg_solver *cg = self;
    const hs_kernels *kernels = worker->kernels;
    const hs_region all = hs_silent(worker);
    if (worker->method.preconditioner == HS_JAC_DIAG) {
        kernels->precondition(&all, &worker->A, HS_JAC_DIAG, worker->r, direction(cg, 1));
        kernels->axpby(&all, 1, direction(cg, 1), 0, direction(cg, 0));
    }
    hs_cg_state state = {
        .rr_goal = goal->target * fabs(goal->target), .iterations = -1, .limit = goal->limit};
    kernels->upload(cg->state, &state, sizeof state);

    iterate(worker, cg, -1);
    kernels->download(&state, cg->state, sizeof state);
    while (!state.stopped) {
        if (hs_can_replay(worker))
            hs_routine_run(worker, &cg->batch);
        else
            iterate(worker, cg, state.iterations);
        kernels->download(&state, cg->state, sizeof state);
    }
    if (state.iterations % 2 == 1)
        kernels->axpby(&all, state.alpha_old, direction(cg, state.iterations - 1), 1, worker->u);

    worker->counts.halo_exchanges += state.iterations + 1;
    worker->counts.reductions += state.iterations + 1;
    return (hs_progress){state.iterations, sqrt(state.rr)};
}

const hs_solver hs_cg = {true, false, cost, create, solve};
