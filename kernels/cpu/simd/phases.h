// The loop of a kernel in two phases (kernels/cpu/phases.c). Its variant starts with the phases.
#pragma once

#include "kernels/cpu/simd/walk.h"

// The phases take turns on stretches of so many cells. In one loop they would make a chain too long
// for the processor to overlap, and on longer stretches memory would idle during the second.
enum { STRETCH = 64, PAIR = 2 * LANES };

// Vectors of a whole cache line take their cells from memory fastest at the most even pace.
HS_INLINE int64_t stretch_of(const hs_tile *tile) {
    return LANES == (int)LINE_CELLS && hs_cpu_streams(tile) ? PAIR : STRETCH;
}

// An even number of inner vectors. One prefetch serves a pair that fits a cache line.
HS_INLINE void walk_pairs(vector_kernel *kernel, void *context, spot row, int64_t first,
                          int64_t cells) {
    for (int64_t n = first; n < first + cells; n += PAIR) {
        kernel(context, inner_spot(row, n, false));
        kernel(context, inner_spot(row, n + LANES, PAIR <= (int)LINE_CELLS));
    }
}

// The second phase on a row, as in walk_row, and the first on the row `lead` elements on.
HS_INLINE void walk_two_rows(vector_kernel *first, vector_kernel *second, void *context, spot row,
                             int64_t lead, int64_t width, int64_t stretch) {
    const int64_t end = row.n + width;
    for (int64_t n = row.n; n < end; n += LANES) {
        const int64_t inner_end = row.edge || n == row.n ? n : n + ((end - 1 - n) & -PAIR);
        for (int64_t cells; (cells = hs_min(inner_end - n, stretch)) > 0; n += cells) {
            walk_pairs(first, context, row, n + lead, cells);
            walk_pairs(second, context, row, n, cells);
        }
        first(context, edge_spot(row, n + lead, end + lead));
        second(context, edge_spot(row, n, end));
    }
}

// Runs the phases that the variant names. With both, the first is one slice ahead of the box.
HS_INLINE void walk_phases(vector_kernel *first, vector_kernel *second, void *context,
                           const hs_tile *tile, hs_box box, int dims, unsigned variant) {
    if ((variant & HS_BOTH) != HS_BOTH) {
        walk_box(variant & HS_FIRST ? first : second, context, tile, box, dims, variant);
        return;
    }
    const int64_t width = hs_box_extent(box, 0), stretch = stretch_of(tile);
    for (int64_t k = box.lo[2]; k < box.hi[2]; k++)
        for (int64_t j = box.lo[1]; j < box.hi[1]; j++) {
            spot row = row_at(tile, box.lo[0], j, k, dims, variant);
            row.edge |= along_wall(tile, dims, j + (dims == 2), k + (dims == 3));
            walk_two_rows(first, second, context, row, tile->stride[dims - 1], width, stretch);
        }
}

// Defines an hs_phase_kernel from walk(context, tile, box, dims, variant). Each case is a function
// of its own, and so has all the registers to itself.
#define DEFINE_PHASES(name, walk, variant)                                                         \
    DEFINE_PHASE(name##_first, walk, HS_FIRST | (variant))                                         \
    DEFINE_PHASE(name##_second, walk, HS_SECOND | (variant))                                       \
    DEFINE_PHASE(name##_both, walk, HS_BOTH | (variant))                                           \
    static void name(void *context, const hs_tile *tile, const hs_box *box, unsigned phases) {     \
        static void (*const CASES[][2])(void *, const hs_tile *, const hs_box *) = {               \
            [HS_FIRST] = {name##_first_2d, name##_first_3d},                                       \
            [HS_SECOND] = {name##_second_2d, name##_second_3d},                                    \
            [HS_BOTH] = {name##_both_2d, name##_both_3d}};                                         \
        CASES[phases][tile->dims - 2](context, tile, box);                                         \
    }

#define DEFINE_PHASE(name, walk, variant)                                                          \
    static void name##_2d(void *context, const hs_tile *tile, const hs_box *box) {                 \
        walk(context, tile, *box, 2, variant);                                                     \
    }                                                                                              \
    static void name##_3d(void *context, const hs_tile *tile, const hs_box *box) {                 \
        walk(context, tile, *box, 3, variant);                                                     \
    }
