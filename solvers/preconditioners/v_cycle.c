// A level takes three halo exchanges, and one more for each further pass of a long smoothing. Both
// its smoothings are the same polynomial in D⁻¹A, which shrinks every eigenvalue in (0, 2], and the
// restriction is the prolongation's transpose. So the cycle is symmetric and positive definite.
#include "solvers/preconditioners/v_cycle.h"

#include "solvers/overlap.h"

static void exchange(hs_worker *worker, hs_halo *halo, float *from, float *to) {
    hs_exchange_begin(worker, halo, (void *[]){from});
    hs_halo_end(halo, (void *[]){to});
}

// What must arrive before a pass: one field, which may change its layout, or two.
typedef struct {
    hs_halo *halo; // NULL for nothing
    float *from, *to, *second;
} arrival;

// Where the layout stays, the exchange travels meanwhile.
static void relax_behind(hs_worker *worker, const hs_level *level, const hs_relaxation *relaxation,
                         double *sums, arrival input) {
    const hs_level_part *own = level->own;
    const hs_region region = {&own->tile, own->tile.box, sums};
    if (!input.halo || input.from != input.to) {
        if (input.halo)
            exchange(worker, input.halo, input.from, input.to);
        worker->kernels->relax(&region, &own->stencil, relaxation);
        return;
    }
    hs_overlap overlap =
        hs_overlap_begin(worker, input.halo, input.to, input.second, region, level->plan.steps + 1);
    for (const hs_region *at; (at = hs_overlap_next(&overlap));)
        worker->kernels->relax(at, &own->stencil, relaxation);
}

// `pass` holds the first x, the place for the last, and any transfer that shares a lone pass.
static void smooth(hs_worker *worker, const hs_level *level, hs_relaxation pass, double *sums,
                   arrival input) {
    const hs_coarsening *plan = &level->plan;
    hs_recurrence recurrence = {.spectrum = plan->spectrum};
    void *const result = pass.to;
    pass.diagonal = true;
    pass.b = level->own->b;
    for (int n = 1; n < plan->passes; n++) {
        float *const *pair = level->pairs[n % 2];
        hs_recurrence_plan(&recurrence, plan->steps, &pass);
        pass.to = pair[0];
        pass.to_old = pair[1];
        relax_behind(worker, level, &pass, NULL, input);
        pass.from = pair[0];
        pass.from_old = pair[1];
        input = (arrival){level->pair_halo, pair[0], pair[0], pair[1]};
    }
    if (plan->passes > 1)
        hs_recurrence_plan(&recurrence, plan->steps, &pass);
    else
        hs_plan_by_roots(plan->spectrum, plan->steps, &pass);
    pass.to = result;
    pass.to_old = NULL;
    relax_behind(worker, level, &pass, sums, input);
}

static arrival right_hand_side(const hs_level *level) {
    return (arrival){level->b_halo, level->given->b, .to = level->own->b};
}

static arrival answer(const hs_level *level) {
    return (arrival){level->z_halo, level->own->z, .to = level->given->z};
}

static void solve_level(hs_worker *worker, const hs_level *level, double *sums);

// Piecewise constant transfers share the two passes of the smoothings.
static void correct_by_pairs(hs_worker *worker, const hs_level *level, double *sums) {
    const hs_level_part *coarse = level->coarser->given;
    const int *shift = level->plan.shift;
    hs_relaxation down = {.coarse = &coarse->tile, .shift = {shift[0], shift[1], shift[2]}};
    hs_relaxation up = down;
    down.to = level->x;
    down.coarse_b = coarse->b;
    smooth(worker, level, down, NULL, right_hand_side(level));

    hs_exchange_begin(worker, level->x_halo, (void *[]){level->x});
    solve_level(worker, level->coarser, NULL);
    hs_halo_end(level->x_halo, (void *[]){level->x});

    up.from = level->x;
    up.coarse_x = coarse->z;
    up.to = level->own->z;
    smooth(worker, level, up, sums, answer(level->coarser));
}

static hs_region within_mesh(const hs_tile *tile, hs_box box) {
    return (hs_region){tile, hs_box_intersect(box, hs_box_of(tile->mesh)), NULL};
}

// The stages between two levels take no exchange: each computes the ghost cells that the next
// reads. This makes `box` of stage n + 1.
static void restrict_through(hs_worker *worker, const hs_level *level, int n, hs_box box) {
    const hs_halving *halving = &level->halvings[n];
    const hs_region at = within_mesh(halving->coarse, box);
    box.lo[halving->axis] = 2 * at.box.lo[halving->axis] - 1;
    box.hi[halving->axis] = 2 * at.box.hi[halving->axis];
    if (n > 0)
        restrict_through(worker, level, n - 1, box);
    worker->kernels->restrict_along(&at, halving, level->stages[n]->b, n == 0 ? level->x : NULL,
                                    level->stages[n + 1]->b);
}

// Makes `box` of stage n; on the level itself, adds it to x.
static void prolong_through(hs_worker *worker, const hs_level *level, int n, hs_box box) {
    const hs_halving *halving = &level->halvings[n];
    const hs_region at = within_mesh(halving->fine, box);
    box.lo[halving->axis] = at.box.lo[halving->axis] / 2;
    box.hi[halving->axis] = at.box.hi[halving->axis] / 2 + 1;
    if (n + 1 < level->halving_count)
        prolong_through(worker, level, n + 1, box);
    worker->kernels->prolong_along(&at, halving, level->stages[n + 1]->z, n == 0,
                                   n == 0 ? level->x : level->stages[n]->z);
}

static void correct_by_weights(hs_worker *worker, const hs_level *level, double *sums) {
    const hs_level *coarser = level->coarser;
    const hs_tile *tile = &level->own->tile;
    const bool has_cells = !hs_box_empty(tile->box);
    smooth(worker, level, (hs_relaxation){.to = level->x}, NULL, right_hand_side(level));
    exchange(worker, level->x_halo, level->x, level->x);
    if (has_cells)
        restrict_through(worker, level, level->halving_count - 1, coarser->given->tile.box);

    solve_level(worker, coarser, NULL);

    exchange(worker, coarser->z_halo, coarser->own->z, coarser->given->z);
    if (has_cells)
        prolong_through(worker, level, 0, hs_box_grow(tile->box, tile->dims, level->plan.steps));
    smooth(worker, level, (hs_relaxation){.from = level->x, .to = level->own->z}, sums,
           (arrival){0});
}

// From given->b to own->z.
static void solve_level(hs_worker *worker, const hs_level *level, double *sums) {
    if (level->plan.coarsest)
        smooth(worker, level, (hs_relaxation){.to = level->own->z}, sums, right_hand_side(level));
    else if (level->plan.weighted)
        correct_by_weights(worker, level, sums);
    else
        correct_by_pairs(worker, level, sums);
}

void hs_v_cycle(hs_worker *worker, const hs_level *finest) {
    solve_level(worker, finest, worker->all.sums);
    if (finest->z_halo)
        exchange(worker, finest->z_halo, finest->own->z, finest->given->z);
}

static void rehearse_exchange(hs_halo *halo) {
    if (!halo)
        return;
    hs_halo_begin(halo, NULL);
    hs_halo_end(halo, NULL);
}

void hs_v_cycle_rehearse(const hs_level *finest) {
    rehearse_exchange(finest->b_halo);
    rehearse_exchange(finest->pair_halo);
    if (finest->plan.weighted) {
        rehearse_exchange(finest->x_halo);
        hs_v_cycle_rehearse(finest->coarser);
    } else if (finest->coarser) {
        hs_halo_begin(finest->x_halo, NULL);
        hs_v_cycle_rehearse(finest->coarser);
        hs_halo_end(finest->x_halo, NULL);
    }
    rehearse_exchange(finest->z_halo);
}

static double cells_of(const hs_tile *tile) {
    return (double)hs_box_cells(hs_box_of(tile->mesh));
}

// A further pass reads the stencil, b and a pair, and writes a pair. A halving reads a face and
// moves a vector and a half, each way. The first also reads the stencil and x, and adds to x.
double hs_v_cycle_extra_bytes(const hs_level *finest) {
    double floats = 0;
    for (const hs_level *level = finest; level; level = level->coarser) {
        const hs_tile *tile = &level->own->tile;
        const int stencil = tile->dims + (level->own->stencil.mass ? 1 : 0);
        const int passes = (level->plan.passes - 1) * (level->coarser ? 2 : 1);
        floats +=
            cells_of(tile) * (passes * (stencil + 5) + (level->plan.weighted ? stencil + 1 : 0));
        for (int n = 0; n < level->halving_count; n++)
            floats += 5 * cells_of(level->halvings[n].fine);
    }
    return floats * sizeof(float);
}
