// Conjugate gradients (Hestenes and Stiefel, J. Res. NBS 49, 1952) in one pass, one halo exchange
// and one reduction an iteration:
//
//     z = p - beta_old p_old - alpha M⁻¹A p      the preconditioned residual, which is not stored
//     p_new = z + beta p
//     u += alpha p                               for two directions, in every second pass
//     alpha = r·z / p·Ap
//     beta = (r·z - 2 alpha z·Ap + alpha² Ap·M⁻¹Ap) / r·z
//
// Beta is predicted from the last pass's sums (Saad, SIAM J. Sci. Stat. Comput. 6, 1985). r·z is
// then summed afresh, so the prediction's error does not build up. The form `recompute` applies A
// to p twice, which is cheaper than a trip to memory; `keep` stores A p, which is cheaper in cache.
// The scalars stay beside the fields (kernels/cg_state.h).
#include "solvers/methods/pcg.h"
#include "solvers/overlap.h"

#include <math.h>

// Iterations that a device runs before the host reads the state. A multiple of 6, after which the
// directions' buffers and the updates of u are back where they began.
enum { BATCH = 48 };

// `keep` gains a quarter in cache and takes twice as long outside it, so it is chosen only if it
// needs no more than this share of the cache.
static const double KEEPS_WITHIN = 0.5;

typedef struct {
    hs_cg_state *state;
    double *directions[3]; // direction k is in buffer k mod `buffers`
    int buffers;
    double *kept;
    hs_split split;
    hs_halo *deep_halo; // for passes over the whole tile; otherwise NULL
    hs_cg_state seen;   // as the host last read it
    hs_routine batch;
} cg_solver;

static hs_cost cost(const hs_method *method, const hs_conditions *given) {
    hs_cost cost = {.ghosts = given->tuning->cg_recomputes_rim && given->threads > 1
                                  ? 2
                                  : given->tuning->cg_ghosts,
                    .exchanges = 1,
                    .reductions = 1,
                    .rate = hs_cg_rate(method, given)};
    const bool keeps = method->cg_form == HS_CG_KEEP;
    // Beyond u, c and two directions: A p, which is read and written, or a third direction.
    const double more = keeps || !given->tuning->cg_in_place ? 8 : 0;
    cost.fields = 8 + more;
    cost.working_set = 32 + more;
    cost.traffic = keeps ? 56 : 40;
    cost.applications = keeps ? 1 : 2;
    return cost;
}

static hs_method choose(hs_method method, const hs_conditions *given) {
    if (!given->tuning->cg_can_keep)
        method.cg_form = HS_CG_RECOMPUTE;
    if (method.cg_form != HS_CG_AUTO || isnan(given->cache_bytes))
        return method;
    method.cg_form = HS_CG_KEEP;
    if (given->cells * cost(&method, given).working_set > KEEPS_WITHIN * given->cache_bytes)
        method.cg_form = HS_CG_RECOMPUTE;
    return method;
}

static double *direction(const cg_solver *cg, int64_t k) {
    return cg->directions[(k + cg->buffers) % cg->buffers];
}

static void run_parts(hs_worker *worker, const hs_split *split, int from, int to, hs_cg_pass pass,
                      bool update, bool dots) {
    pass.update = update;
    pass.dots = dots;
    hs_group(worker->kernels, split->parts + from, to - from);
    for (int part = from; part < to; part++)
        worker->kernels->cg_pass(&split->parts[part], &worker->A, &pass);
    hs_group(worker->kernels, NULL, 0);
}

// Totals the sums and takes the next coefficients from them: beside the fields in a batch, and
// otherwise on the host, which then needs the state only once.
static void advance(hs_worker *worker, cg_solver *cg) {
    const hs_kernels *kernels = worker->kernels;
    if (hs_can_replay(worker)) {
        hs_total_in_fields(worker, cg->state->sums, HS_CG_SUMS);
        kernels->cg_advance(cg->state);
        return;
    }
    kernels->download(&cg->seen, cg->state, sizeof cg->seen);
    hs_reduce(worker->comm, HS_SUM, cg->seen.sums, HS_CG_SUMS);
    worker->counts.reductions++;
    hs_cg_advance(&cg->seen);
    kernels->upload(cg->state, &cg->seen, sizeof cg->seen);
}

// From direction k to k + 1; k = -1 only sums the first. The rim is updated first, so that it
// travels while the interior is computed. With a deep halo there is no rim, and the new direction
// travels while the sums do.
static void iterate(hs_worker *worker, cg_solver *cg, int64_t k) {
    const hs_cg_pass pass = {.diagonal = worker->method.preconditioner == HS_JAC_DIAG,
                             .state = cg->state,
                             .p_old = direction(cg, k - 1),
                             .p = direction(cg, k),
                             .p_new = direction(cg, k + 1),
                             .u = k % 2 == 1 ? worker->u : NULL,
                             .kept = cg->kept};
    void *const fresh[] = {pass.p_new};
    const hs_split *split = &cg->split;
    if (cg->deep_halo && k >= 0) {
        run_parts(worker, split, 1, split->count, pass, true, true);
        hs_exchange_begin(worker, cg->deep_halo, fresh);
        advance(worker, cg);
        hs_halo_end(cg->deep_halo, fresh);
        return;
    }
    hs_halo *halo = cg->deep_halo ? cg->deep_halo : worker->halo;
    if (k >= 0)
        run_parts(worker, split, 1, split->count, pass, true, false);
    hs_exchange_begin(worker, halo, fresh);
    run_parts(worker, split, 0, 1, pass, k >= 0, true);
    hs_halo_end(halo, fresh);
    run_parts(worker, split, 1, split->count, pass, false, true);
    advance(worker, cg);
}

static void iterate_batch(hs_worker *worker, void *cg) {
    for (int k = 0; k < BATCH; k++)
        iterate(worker, cg, k);
}

// A pass that computes p_new one layer out reads p and c two layers out.
static hs_halo *new_deep_halo(hs_worker *worker) {
    hs_halo_shape shape = hs_worker_halo_shape(worker, sizeof(double));
    shape.depth = 2;
    shape.corners = true;
    return hs_new_halo(worker, &shape);
}

static hs_cg_state latest_state(hs_worker *worker, cg_solver *cg) {
    if (hs_can_replay(worker))
        worker->kernels->download(&cg->seen, cg->state, sizeof cg->seen);
    return cg->seen;
}

static void *create(hs_worker *worker) {
    cg_solver *cg = hs_new_state(worker, sizeof *cg);
    cg->state = hs_new_scalars(worker, sizeof *cg->state);
    cg->buffers = worker->kernels->tuning.cg_in_place ? 2 : 3;
    for (int n = 0; n < cg->buffers; n++)
        cg->directions[n] = n == 0 ? worker->r : hs_new_vector(worker);
    if (worker->method.cg_form == HS_CG_KEEP)
        cg->kept = hs_new_vector(worker);
    cg->split =
        hs_split_region(worker, (hs_region){&worker->tile, worker->tile.box, cg->state->sums}, 1);
    if (worker->kernels->tuning.cg_recomputes_rim && !hs_comm_hides_halos(worker->comm))
        cg->deep_halo = new_deep_halo(worker);
    cg->batch = (hs_routine){.run = iterate_batch, .context = cg};
    hs_routine_prepare(worker, &cg->batch);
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
    state = latest_state(worker, cg);
    while (!state.stopped) {
        hs_note_progress(goal, (hs_progress){state.iterations, sqrt(state.rr)});
        if (hs_can_replay(worker))
            hs_routine_run(worker, &cg->batch);
        else
            iterate(worker, cg, state.iterations);
        state = latest_state(worker, cg);
    }
    if (state.iterations % 2 == 1)
        kernels->axpby(&all, state.alpha_old, direction(cg, state.iterations - 1), 1, worker->u);
    return (hs_progress){state.iterations, sqrt(state.rr)};
}

const hs_solver hs_cg = {.takes = {.preconditioner = true, .cg_form = true},
                         .for_jac_block = &hs_cg_gear,
                         .choose = choose,
                         .cost = cost,
                         .create = create,
                         .solve = solve};
