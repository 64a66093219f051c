// The loop of a kernel in two phases (kernels/cpu/phases.c). Its variant starts with the phases.
#pragma once

#include "kernels/cpu/simd/walk.h"

// The slices by which the first phase is ahead of the second.
HS_INLINE int lead_of(unsigned variant) {
    return (variant & HS_BOTH) == HS_BOTH;
}

// Where the first phase works while the second is `here`.
HS_INLINE spot ahead_of(spot here, const int64_t stride[3]) {
    here.n += lead_of(here.variant) * stride[here.dims - 1];
    return here;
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
