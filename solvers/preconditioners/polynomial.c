#include "solvers/preconditioners/polynomial.h"

#include "solvers/overlap.h"
#include "solvers/preconditioners/stencil.h"

#include <math.h>

typedef struct {
    void *x, *x_old;
} iterate_pair;

struct hs_polynomial {
    hs_polynomial_kind kind;
    hs_spectrum spectrum;
    hs_stencil stencil;
    iterate_pair current, spare;
    hs_halo *b_halo, *x_halo;
};

hs_method hs_polynomial_choose(hs_method method, const hs_conditions *given) {
    if (method.halo_depth == 0)
        method.halo_depth = given->tuning->best_steps[given->dims - 2];
    return method;
}

hs_cost hs_polynomial_cost(hs_polynomial_kind kind, int halo_depth, const hs_conditions *given) {
    if (kind.M == HS_JAC_BLOCK)
        return (hs_cost){
            1, .fields = 16, .working_set = 32, .traffic = 40, .applications = 1, .exchanges = 1};
    const double bytes = kind.single ? sizeof(float) : sizeof(double);
    const double fields = bytes * (given->dims + (kind.momentum ? 4 : 2));
    const double traffic = (fields + bytes) / halo_depth;
    const double unblocked = bytes * (kind.momentum ? 5 : 4); // b, c, x in and out, and x_old
    return (hs_cost){halo_depth + 1,
                     fields + bytes * given->tuning->relax_scratch,
                     .working_set = fields + bytes,
                     .traffic = traffic,
                     .applications = 1,
                     .exchanges = 1.0 / halo_depth,
                     .saved = fmax(unblocked - traffic, 0)};
}

static iterate_pair new_pair(hs_worker *worker, hs_polynomial_kind kind, size_t cell_bytes) {
    iterate_pair pair = {hs_new_field(worker, &worker->tile, cell_bytes), NULL};
    if (kind.momentum)
        pair.x_old = hs_new_field(worker, &worker->tile, cell_bytes);
    return pair;
}

hs_polynomial *hs_polynomial_create(hs_worker *worker, hs_polynomial_kind kind) {
    hs_halo_shape shape =
        hs_worker_halo_shape(worker, kind.single ? sizeof(float) : sizeof(double));
    shape.depth = worker->method.halo_depth;
    shape.corners = true;
    hs_polynomial *polynomial = hs_new_state(worker, sizeof *polynomial);
    polynomial->kind = kind;
    polynomial->spectrum = kind.momentum ? hs_spectrum_of(worker, kind.M) : (hs_spectrum){1, 1};
    polynomial->current = new_pair(worker, kind, shape.cell_bytes);
    if (kind.M == HS_JAC_BLOCK)
        return polynomial;

    polynomial->spare = new_pair(worker, kind, shape.cell_bytes);
    polynomial->stencil = hs_assemble_stencil(worker, kind.single);
    hs_spread_stencil(worker, shape, &polynomial->stencil, &polynomial->stencil);
    polynomial->b_halo = hs_new_halo(worker, &shape);
    shape.fields = kind.momentum ? 2 : 1;
    polynomial->x_halo = hs_new_halo(worker, &shape);
    return polynomial;
}

static void *apply_by_runs(hs_worker *worker, hs_polynomial *polynomial, hs_region region,
                           const double *b, int64_t steps) {
    const hs_region silent = hs_silent(worker);
    hs_recurrence recurrence = {.spectrum = polynomial->spectrum};
    iterate_pair pair = polynomial->current;
    worker->kernels->axpby(&silent, 0, b, 0, pair.x);
    for (int64_t step = 0; step < steps; step++) {
        double momentum, weight;
        hs_recurrence_next(&recurrence, &momentum, &weight);
        hs_overlap overlap = hs_overlap_begin(worker, worker->halo, pair.x, NULL, silent, 1);
        for (const hs_region *at; (at = hs_overlap_next(&overlap));)
            worker->kernels->relax_runs(at, &worker->A, momentum, weight, b, pair.x, pair.x_old);
        pair = (iterate_pair){pair.x_old, pair.x};
    }
    if (region.sums)
        worker->kernels->dot(&region, b, pair.x);
    return pair.x;
}

// The owned cells and `layers` more, within the mesh.
static hs_region widened(const hs_tile *tile, int64_t layers) {
    const hs_box box = hs_box_grow(tile->box, tile->dims, layers);
    return (hs_region){tile, hs_box_intersect(box, hs_box_of(tile->mesh)), NULL};
}

// One pass over memory, which leaves its result in `current`. A pass that opens a round of steps
// hides the round's exchange: of b before the first step, later of x.
static void pass(hs_worker *worker, hs_polynomial *polynomial, hs_region region, void *b,
                 hs_recurrence *recurrence, int steps, bool opens_round) {
    const bool first = recurrence->step == 0;
    const iterate_pair from = first ? (iterate_pair){0} : polynomial->current;
    const iterate_pair to = polynomial->spare;
    hs_relaxation relaxation = {.diagonal = polynomial->kind.M == HS_JAC_DIAG,
                                .b = b,
                                .from = from.x,
                                .from_old = from.x_old,
                                .to = to.x,
                                .to_old = to.x_old};
    hs_recurrence_plan(recurrence, steps, &relaxation);
    polynomial->spare = polynomial->current;
    polynomial->current = to;

    if (!opens_round) {
        worker->kernels->relax(&region, &polynomial->stencil, &relaxation);
        return;
    }
    hs_overlap overlap =
        first ? hs_overlap_begin(worker, polynomial->b_halo, b, NULL, region, steps)
              : hs_overlap_begin(worker, polynomial->x_halo, from.x, from.x_old, region, steps);
    for (const hs_region *at; (at = hs_overlap_next(&overlap));)
        worker->kernels->relax(at, &polynomial->stencil, &relaxation);
}

void *hs_polynomial_apply(hs_worker *worker, hs_polynomial *polynomial, hs_region region, void *b,
                          int64_t steps) {
    if (polynomial->kind.M == HS_JAC_BLOCK)
        return apply_by_runs(worker, polynomial, region, b, steps);

    const int64_t most = worker->kernels->tuning.max_steps[worker->tile.dims - 2];
    hs_recurrence recurrence = {.spectrum = polynomial->spectrum};
    while (recurrence.step < steps) {
        const int64_t round = hs_min(worker->method.halo_depth, steps - recurrence.step);
        for (int64_t left = round; left > 0;) {
            const int64_t now = hs_ceil_div(left, hs_ceil_div(left, most));
            const bool last = recurrence.step + now == steps;
            pass(worker, polynomial, last ? region : widened(&worker->tile, left - now), b,
                 &recurrence, (int)now, left == round);
            left -= now;
        }
    }
    return polynomial->current.x;
}
