// The one sweep of CG. The dot products need the new direction's neighbours, so they follow the
// update a cell behind along each axis, while its rows are still in cache.
#include "kernels/cpu/simd/cg_cells.h"

HS_INLINE void save_sums(sweep_operands *to, const sweep_operands *from) {
    UNROLLED for (int n = 0; n < HS_CG_SUMS; n++) {
        to->sums[n] = from->sums[n];
    }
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
    if (!(variant & UPDATE))
        save_sums(shared, &it);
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

// Updates rows of a 2D mesh that touch no wall along y, and takes the dots behind them, in turns of
// a few cache lines. The prefetcher then fetches the next turn's cells during the dots.
HS_INLINE void interleave(sweep_operands *shared, const hs_region *at, hs_box band,
                          unsigned variant) {
    enum { TURN = 32 };
    sweep_operands it = *shared;
    const hs_box dots = behind(band, at->box);
    const int64_t width = hs_box_extent(band, 0), dots_width = hs_box_extent(dots, 0);
    spot front = {hs_tile_index(at->tile, band.lo[0], band.lo[1], 0), LANES, false, 2, variant};
    spot back = {hs_tile_index(at->tile, dots.lo[0], dots.lo[1], 0), LANES, false, 2,
                 variant & TALL};
    for (int64_t j = band.lo[1]; j < band.hi[1]; j += rows_of(front)) {
        for (int64_t x = 0; x < hs_max(width, dots_width) + TURN; x += TURN) {
            walk_span(update_at, &it, front, width, x, x + TURN);
            walk_span(dots_at, &it, back, dots_width, hs_max(x - TURN, 0), x);
        }
        front = row_above(&it, front, rows_of(front));
        back = row_above(&it, back, rows_of(back));
    }
    save_sums(shared, &it);
}

#define DEFINE_INTERLEAVED(name, variant)                                                          \
    static void name(sweep_operands *it, const hs_region *at, const hs_box *band) {                \
        interleave(it, at, *band, variant);                                                        \
    }

DEFINE_INTERLEAVED(update_short, UPDATE)
DEFINE_INTERLEAVED(advance_short, UPDATE | ADVANCES_U)
DEFINE_INTERLEAVED(update_tall, UPDATE | TALL)
DEFINE_INTERLEAVED(advance_tall, UPDATE | ADVANCES_U | TALL)

static void update_then_dots(sweep_operands *it, const hs_region *at, hs_box band,
                             unsigned variant) {
    if (hs_box_empty(band))
        return;
    sweep_box(it, at->tile, band, variant | UPDATE);
    sweep_box(it, at->tile, behind(band, at->box), variant | DOTS);
}

// Interleaving pays where memory holds the sweep back: in 2D, out of cache, without divisions.
static void sweep_band(sweep_operands *it, const hs_region *at, hs_box band, unsigned variant) {
    static void (*const INTERLEAVED[2][2])(sweep_operands *, const hs_region *, const hs_box *) = {
        {update_short, advance_short}, {update_tall, advance_tall}};
    hs_box inner = hs_box_slice(band, 1, at->box.lo[1] + 2, at->box.hi[1] - 1);
    inner.hi[1] -= hs_box_extent(inner, 1) % TALL_ROWS;
    if (at->tile->dims == 3 || (variant & (KEPT | DIAGONAL)) || hs_box_empty(inner)) {
        update_then_dots(it, at, band, variant);
        return;
    }
    update_then_dots(it, at, hs_box_slice(band, 1, band.lo[1], inner.lo[1]), variant);
    INTERLEAVED[hs_box_extent(band, 0) >= TALL_WIDTH][variant == ADVANCES_U](it, at, &inner);
    update_then_dots(it, at, hs_box_slice(band, 1, inner.hi[1], band.hi[1]), variant);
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
            sweep_band(it, at, hs_box_slice(block, last, m, m + slices), variant);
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
