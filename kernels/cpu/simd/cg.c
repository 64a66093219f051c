// The one sweep of CG. The dot products need the new direction's neighbours, so they follow the
// update a cell behind along each axis, while its rows are still in cache.
#include "kernels/cpu/simd/compact.h"

enum { DOTS = 0, UPDATE = 1, ADVANCES_U = 2, DIAGONAL = 4, KEPT = 8, TALL = 16 };

// Rows taken together share loads and faces. In 3D there are too few registers for that, and short
// rows from memory, read in turns, defeat the prefetcher.
enum { TALL_ROWS = 2, TALL_WIDTH = 400 };

typedef struct {
    compact A;
    const double *p;
    double *p_new, *u, *kept; // p_new holds the old direction until it is updated
    vec alpha, beta, alpha_old, beta_old;
    vec keep, pull[3];     // for M = I: 1 + beta - alpha, and alpha times the faces' scale
    vec inflow[TALL_ROWS]; // through the upper x faces of the last vector
    vec sums[HS_CG_SUMS];
} sweep_operands;

HS_INLINE int rows_of(spot here) {
    return here.variant & TALL ? TALL_ROWS : 1;
}

HS_INLINE spot row_above(const sweep_operands *it, spot here, int rows) {
    here.n += rows * it->A.stride[1];
    return here;
}

// After all of the rows' loads, which the compiler could otherwise not share.
HS_INLINE void store_rows(const sweep_operands *it, double *field, const vec values[], spot first) {
    UNROLLED for (int row = 0; row < rows_of(first); row++) {
        store(field + row_above(it, first, row).n, values[row], first.lanes);
    }
}

// Moves the stars of c and of a direction up to a row.
HS_INLINE void climb(const sweep_operands *it, spot here, int row, const double *direction, star *c,
                     star *p) {
    *c = row == 0 ? star_of(&it->A, it->A.c, here) : star_above(&it->A, it->A.c, here, *c);
    *p = row == 0 ? star_of(&it->A, direction, here) : star_above(&it->A, direction, here, *p);
}

HS_INLINE void dots_at(void *context, spot first) {
    sweep_operands *it = context;
    star c, p_new;
    vec kept[TALL_ROWS];
    UNROLLED for (int row = 0; row < rows_of(first); row++) {
        const spot here = row_above(it, first, row);
        climb(it, here, row, it->p_new, &c, &p_new);
        const star faces = faces_from(c, here);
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
        kept[row] = w_scaled;
    }
    if (first.variant & KEPT)
        store_rows(it, it->kept, kept, first);
}

// (1 + beta) p - alpha A p. A cell's lower x face is its neighbour's upper one, and shifting the
// flow through it over is cheaper than two more unaligned loads.
HS_INLINE vec pulled(sweep_operands *it, star faces, star p, spot here, int row) {
    const vec inflow = faces.hi[0] * (p.hi[0] - p.centre);
    const vec outflow =
        here.edge ? faces.lo[0] * (p.centre - p.lo[0]) : shift_in(it->inflow[row], inflow);
    it->inflow[row] = inflow;
    vec sum = it->keep * p.centre;
    UNROLLED for (int d = 1; d < here.dims; d++) {
        sum -= it->pull[d] * HS_OUTFLOW(faces.lo[d], faces.hi[d], p.lo[d], p.centre, p.hi[d]);
    }
    return sum - it->pull[0] * (outflow - inflow);
}

HS_INLINE void update_at(void *context, spot first) {
    sweep_operands *it = context;
    star c, p;
    vec p_new[TALL_ROWS], u[TALL_ROWS];
    UNROLLED for (int row = 0; row < rows_of(first); row++) {
        const spot here = row_above(it, first, row);
        climb(it, here, row, it->p, &c, &p);
        const star faces = faces_from(c, here);
        const vec p_old = load(it->p_new + here.n);
        if (here.variant & KEPT)
            p_new[row] = p.centre + it->beta * p.centre - it->alpha * load(it->kept + here.n);
        else if (here.variant & DIAGONAL)
            p_new[row] =
                p.centre + it->beta * p.centre -
                it->alpha * product(&it->A, faces, p, here) / diagonal_of(&it->A, faces, here);
        else
            p_new[row] = pulled(it, faces, p, here, row);
        p_new[row] -= it->beta_old * p_old;
        if (here.variant & ADVANCES_U)
            u[row] = load(it->u + here.n) + (it->alpha_old * p_old + it->alpha * p.centre);
    }
    store_rows(it, it->p_new, p_new, first);
    if (first.variant & ADVANCES_U)
        store_rows(it, it->u, u, first);
}

HS_INLINE void sweep_row(sweep_operands *it, spot first, int64_t width) {
    if (first.variant & UPDATE)
        walk_row(update_at, it, first, width);
    else
        walk_row(dots_at, it, first, width);
}

HS_INLINE void sweep_rows(sweep_operands *shared, const hs_tile *tile, hs_box box, int dims,
                          unsigned variant) {
    sweep_operands it = *shared; // a local copy can stay in registers
    const int64_t width = hs_box_extent(box, 0);
    const bool stencil = !(variant & KEPT) || !(variant & UPDATE);
    const bool tall = dims == 2 && stencil && (variant & KEPT || width >= TALL_WIDTH);
    for (int64_t k = box.lo[2]; k < box.hi[2]; k++)
        for (int64_t j = box.lo[1]; j < box.hi[1];) {
            const int64_t n = hs_tile_index(tile, box.lo[0], j, k);
            const bool edge = stencil && along_wall(tile, dims, j, k);
            if (tall && !edge && j + TALL_ROWS <= hs_min(box.hi[1], tile->mesh[1] - 1)) {
                sweep_row(&it, (spot){n, LANES, false, dims, variant | TALL}, width);
                j += TALL_ROWS;
            } else {
                sweep_row(&it, (spot){n, LANES, edge, dims, variant}, width);
                j++;
            }
        }
    if (variant & UPDATE)
        return;
    UNROLLED for (int n = 0; n < HS_CG_SUMS; n++) {
        shared->sums[n] = it.sums[n];
    }
}

// Each case is a function of its own, and so has all the registers to itself.
typedef void box_sweep(sweep_operands *it, const hs_tile *tile, const hs_box *box);

#define DEFINE_SWEEP(name, variant)                                                                \
    static void name##_2d(sweep_operands *it, const hs_tile *tile, const hs_box *box) {            \
        sweep_rows(it, tile, *box, 2, variant);                                                    \
    }                                                                                              \
    static void name##_3d(sweep_operands *it, const hs_tile *tile, const hs_box *box) {            \
        sweep_rows(it, tile, *box, 3, variant);                                                    \
    }
#define LIST_SWEEP(name, variant) [variant] = {name##_2d, name##_3d},

#define SWEEP_VARIANTS(X)                                                                          \
    X(dots, DOTS)                                                                                  \
    X(update, UPDATE)                                                                              \
    X(advance, UPDATE | ADVANCES_U)                                                                \
    X(diagonal_dots, DIAGONAL | DOTS)                                                              \
    X(diagonal_update, DIAGONAL | UPDATE)                                                          \
    X(diagonal_advance, DIAGONAL | UPDATE | ADVANCES_U)                                            \
    X(keeping_dots, KEPT | DOTS)                                                                   \
    X(keeping_diagonal_dots, KEPT | DIAGONAL | DOTS)                                               \
    X(kept_update, KEPT | UPDATE)                                                                  \
    X(kept_advance, KEPT | UPDATE | ADVANCES_U)

SWEEP_VARIANTS(DEFINE_SWEEP)
static box_sweep *const SWEEPS[TALL][2] = {SWEEP_VARIANTS(LIST_SWEEP)};

static void sweep_box(sweep_operands *it, const hs_tile *tile, hs_box box, unsigned variant) {
    const unsigned unused = !(variant & UPDATE) ? ADVANCES_U : variant & KEPT ? DIAGONAL : 0;
    if (!hs_box_empty(box))
        SWEEPS[variant & ~unused][tile->dims - 2](it, tile, &box);
}

// The cells whose dots can be taken once a band is updated, and could not before.
static hs_box behind(hs_box band, hs_box box) {
    static const int64_t LAG[3] = {HS_ROW_ALIGN / 2, 1, 1};
    for (int d = 0; d < 3; d++) {
        band.lo[d] = hs_max(band.lo[d] - LAG[d], box.lo[d]);
        band.hi[d] -= band.hi[d] < box.hi[d] ? LAG[d] : 0;
    }
    return band;
}

// A band is some rows of a block in 2D and a plane of it in 3D: long enough runs of memory for the
// hardware to prefetch.
static void sweep_both(sweep_operands *it, const hs_region *at, unsigned variant) {
    enum { LIVE_BYTES = 14 * sizeof(double), LEAST_BLOCK = 32, BAND_CELLS = 6000 };
    const int last = at->tile->dims - 1;
    const hs_blocking blocking = hs_cpu_blocking(at->box, last + 1, LIVE_BYTES, LEAST_BLOCK);
    for (hs_box block = {0}; hs_next_block(at->box, blocking, &block);) {
        const int64_t rows =
            hs_round_up(hs_max(BAND_CELLS / hs_box_extent(block, 0), 1), TALL_ROWS);
        const int64_t slices = last == 1 ? rows : 1;
        for (int64_t m = block.lo[last]; m < block.hi[last]; m += slices) {
            const hs_box band = hs_box_slice(block, last, m, m + slices);
            sweep_box(it, at->tile, band, variant | UPDATE);
            sweep_box(it, at->tile, behind(band, at->box), variant | DOTS);
        }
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
                         sweep->kept,
                         .alpha = splat(state->alpha),
                         .beta = splat(state->beta),
                         .alpha_old = splat(state->alpha_old),
                         .beta_old = splat(state->beta_old)};
    it.keep = splat(1 + state->beta - state->alpha);
    for (int d = 0; d < 3; d++)
        it.pull[d] = splat(state->alpha * A->scale[d]);
    const unsigned variant =
        (sweep->u ? ADVANCES_U : 0) | (sweep->diagonal ? DIAGONAL : 0) | (sweep->kept ? KEPT : 0);
    if (!sweep->dots) {
        sweep_box(&it, at->tile, at->box, variant | UPDATE);
        return;
    }
    if (sweep->update)
        sweep_both(&it, at, variant);
    else
        sweep_box(&it, at->tile, at->box, variant | DOTS);
    if (!sweep->diagonal)
        it.sums[HS_CG_RR] = it.sums[HS_CG_RZ];
    for (int n = 0; n < HS_CG_SUMS; n++)
        add_to_sum(at, n, it.sums[n]);
}

void HS_PER_ISA(hs_install_cg)(hs_kernels *table) {
    table->cg_sweep = cg_sweep;
}
