// The loop of a kernel in two phases (kernels/cpu/phases.c). Its variant starts with the phases.
#pragma once

#include "kernels/cpu/simd/walk.h"

// Where the first phase works while the second is `here`.
HS_INLINE spot ahead_of(spot here, const int64_t stride[3]) {
    here.n += (here.variant & HS_BOTH) == HS_BOTH ? stride[here.dims - 1] : 0;
    return here;
}

HS_INLINE void walk_phases(vector_kernel *kernel, void *context, const hs_tile *tile, hs_box box,
                           int dims, unsigned variant) {
    const int lead = (variant & HS_BOTH) == HS_BOTH;
    for (int64_t k = box.lo[2]; k < box.hi[2]; k++)
        for (int64_t j = box.lo[1]; j < box.hi[1]; j++) {
            const bool edge = along_wall(tile, dims, j, k) ||
                              along_wall(tile, dims, dims == 2 ? j + lead : j, k + lead);
            walk_row(kernel, context,
                     (spot){hs_tile_index(tile, box.lo[0], j, k), LANES, edge, dims, variant},
                     hs_box_extent(box, 0));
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
