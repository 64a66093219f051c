// The one sweep of CG. The dot products need the new direction's neighbours, so they follow one
// slice (a row in 2D, a plane in 3D) behind the update, in the same loop.
#include "kernels/cpu/simd/compact.h"

enum { UPDATE = 1, DOTS = 2, ADVANCES_U = 4, DIAGONAL = 8 };

typedef struct {
    compact A;
    const double *p;
    double *p_new, *u; // p_new holds the old direction until it is updated
    vec alpha, beta, alpha_old, beta_old;
    vec sums[HS_CG_SUMS];
} sweep_operands;

HS_INLINE void add_dots(sweep_operands *it, spot here, star p_new) {
    const star faces = faces_of(&it->A, here);
    const vec w = product(&it->A, faces, p_new, here);
    const vec z = p_new.centre - it->beta * load(it->p + here.n);
    vec r = z, w_scaled = w;
    if (here.variant & DIAGONAL) {
        const vec diagonal = diagonal_of(&it->A, faces, here);
        r *= diagonal;
        w_scaled /= diagonal;
        it->sums[HS_CG_RR] += first_lanes(r * r, here.lanes);
    }
    it->sums[HS_CG_RZ] += first_lanes(r * z, here.lanes);
    it->sums[HS_CG_PW] += first_lanes(p_new.centre * w, here.lanes);
    it->sums[HS_CG_ZW] += first_lanes(z * w, here.lanes);
    it->sums[HS_CG_WW] += first_lanes(w * w_scaled, here.lanes);
}

// Updates `here`, and takes the dot products one slice below it.
HS_INLINE void sweep_at(void *context, spot here) {
    sweep_operands *it = context;
    vec p_new = {0}, u = {0};
    if (here.variant & UPDATE) {
        const star faces = faces_of(&it->A, here), p = star_of(&it->A, it->p, here);
        const vec p_old = load(it->p_new + here.n);
        vec w = product(&it->A, faces, p, here);
        if (here.variant & DIAGONAL)
            w /= diagonal_of(&it->A, faces, here);
        p_new = (p.centre - it->beta_old * p_old - it->alpha * w) + it->beta * p.centre;
        if (here.variant & ADVANCES_U)
            u = load(it->u + here.n) + (it->alpha_old * p_old + it->alpha * p.centre);
    }
    if (here.variant & DOTS) {
        spot below = here;
        below.n -= it->A.stride[here.dims - 1];
        star direction = star_of(&it->A, it->p_new, below);
        if (here.variant & UPDATE)
            direction.hi[here.dims - 1] = p_new;
        add_dots(it, below, direction);
    }
    if (here.variant & UPDATE)
        store(it->p_new + here.n, p_new, here.lanes);
    if ((here.variant & UPDATE) && (here.variant & ADVANCES_U))
        store(it->u + here.n, u, here.lanes);
}

HS_INLINE void sweep_rows(sweep_operands *it, const hs_tile *tile, hs_box box, int dims,
                          unsigned variant) {
    for (int64_t k = box.lo[2]; k < box.hi[2]; k++)
        for (int64_t j = box.lo[1]; j < box.hi[1]; j++) {
            const bool edge = along_wall(tile, dims, j, k) || (dims == 2 ? j : k) == 1;
            walk_row(sweep_at, it,
                     (spot){hs_tile_index(tile, box.lo[0], j, k), LANES, edge, dims, variant},
                     hs_box_extent(box, 0));
        }
}

HS_INLINE void sweep_in(sweep_operands *it, const hs_tile *tile, hs_box box, int dims,
                        unsigned variant) {
#define CASE(constant)                                                                             \
    case constant:                                                                                 \
        sweep_rows(it, tile, box, dims, constant);                                                 \
        break;                                                                                     \
    case (constant) | DIAGONAL:                                                                    \
        sweep_rows(it, tile, box, dims, (constant) | DIAGONAL);                                    \
        break
    switch (variant & UPDATE ? variant : variant & ~ADVANCES_U) {
        CASE(DOTS);
        CASE(UPDATE);
        CASE(UPDATE | ADVANCES_U);
        CASE(UPDATE | DOTS);
        CASE(UPDATE | DOTS | ADVANCES_U);
    default:
        break;
    }
#undef CASE
}

// One copy of the loops serves every caller; the local operands can stay in registers.
__attribute__((noinline)) static void sweep_box(sweep_operands *shared, const hs_tile *tile,
                                                hs_box box, unsigned variant) {
    if (hs_box_empty(box))
        return;
    sweep_operands it = *shared;
    if (tile->dims == 2)
        sweep_in(&it, tile, box, 2, variant);
    else
        sweep_in(&it, tile, box, 3, variant);
    UNROLLED for (int n = 0; n < HS_CG_SUMS; n++) {
        shared->sums[n] = it.sums[n];
    }
}

static void sweep_dots(sweep_operands *it, const hs_tile *tile, hs_box box, unsigned variant) {
    box.lo[tile->dims - 1]++;
    box.hi[tile->dims - 1]++;
    sweep_box(it, tile, box, variant | DOTS);
}

// The cells around the block are already updated.
static void sweep_block(sweep_operands *it, const hs_region *at, hs_box block, unsigned variant) {
    const hs_tile *tile = at->tile;
    const int last = tile->dims - 1;
    const int64_t first = block.lo[last], end = block.hi[last];
    sweep_box(it, tile, hs_box_slice(block, last, first, first + 1), variant | UPDATE);
    sweep_box(it, tile, hs_box_slice(block, last, first + 1, end), variant | UPDATE | DOTS);
    sweep_dots(it, tile, hs_box_slice(block, last, end - 1, end), variant);
}

// Blocks are parted by seams, which are updated before the blocks and summed after them.
static void sweep_blocked(sweep_operands *it, const hs_region *at, unsigned variant) {
    enum { LIVE_BYTES = 11 * sizeof(double), LEAST_BLOCK = 32 };
    const int64_t seam[2] = {HS_ROW_ALIGN / 2, 1};
    const hs_box box = at->box;
    const hs_blocking blocking = hs_cpu_blocking(box, at->tile->dims, LIVE_BYTES, LEAST_BLOCK);
    for (int round = 0; round < 3; round++)
        for (hs_box block = {0}; hs_next_block(box, blocking, &block);) {
            hs_box inner = block;
            for (int d = 1; d >= 0; d--) {
                if (block.lo[d] == box.lo[d])
                    continue;
                const hs_box side = hs_box_slice(inner, d, inner.lo[d], inner.lo[d] + seam[d]);
                inner.lo[d] = side.hi[d];
                if (round == 0)
                    sweep_box(it, at->tile, side, variant | UPDATE);
                else if (round == 2)
                    sweep_dots(it, at->tile, side, variant);
            }
            if (round == 1)
                sweep_block(it, at, inner, variant);
        }
}

static void cg_sweep(const hs_region *at, const hs_operator *A, const hs_cg_sweep *sweep) {
    const hs_cg_state *state = sweep->state;
    if (state->stopped)
        return;
    sweep_operands it = {compact_of(at, A),
                         sweep->p,
                         sweep->p_new,
                         sweep->u,
                         .alpha = splat(state->alpha),
                         .beta = splat(state->beta),
                         .alpha_old = splat(state->alpha_old),
                         .beta_old = splat(state->beta_old)};
    const unsigned variant = (sweep->u ? ADVANCES_U : 0) | (sweep->diagonal ? DIAGONAL : 0);
    if (!sweep->dots) {
        sweep_box(&it, at->tile, at->box, variant | UPDATE);
        return;
    }
    if (sweep->update)
        sweep_blocked(&it, at, variant);
    else
        sweep_dots(&it, at->tile, at->box, variant);
    if (!sweep->diagonal)
        it.sums[HS_CG_RR] = it.sums[HS_CG_RZ];
    for (int n = 0; n < HS_CG_SUMS; n++)
        add_to_sum(at, n, it.sums[n]);
}

void HS_PER_ISA(hs_install_cg)(hs_kernels *table) {
    table->cg_sweep = cg_sweep;
}
