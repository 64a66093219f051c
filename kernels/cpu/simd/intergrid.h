// Prolongation and restriction within a relaxation, a row at a time.
#pragma once

#include "kernels/cpu/simd/wavefront.h"

HS_INLINE void add_parents(real *restrict x, const real *restrict from,
                           const float *restrict coarse, int64_t count, bool halved) {
    if (!halved)
        for (int64_t c = 0; c < count; c++)
            x[c] = from[c] + coarse[c];
    else
        for (int64_t c = 0; c < count; c++) {
            x[2 * c] = from[2 * c] + coarse[c];
            x[2 * c + 1] = from[2 * c + 1] + coarse[c];
        }
}

// x = from + coarse_x, where x is the cell at lo, on whole coarse cells up to hi.
HS_INLINE void prolong_row(const wavefront *wave, real *x, int64_t lo, int64_t hi, int64_t j,
                           int64_t k) {
    const hs_relaxation *how = wave->how;
    const int *shift = how->shift;
    const int64_t parent = lo >> shift[0], first = parent << shift[0];
    add_parents(x - (lo - first), in_field(wave, how->from, first, j, k).row,
                how->coarse_x + hs_tile_index(how->coarse, parent, j >> shift[1], k >> shift[2]),
                ((hi - 1) >> shift[0]) + 1 - parent, shift[0]);
}

HS_INLINE void add_children(float *restrict coarse, bool so_far, const real *restrict r,
                            int64_t count, bool halved) {
    if (!halved)
        for (int64_t c = 0; c < count; c++)
            coarse[c] = (so_far ? coarse[c] : 0) + (float)r[c];
    else
        for (int64_t c = 0; c < count; c++)
            coarse[c] = (so_far ? coarse[c] : 0) + (float)(r[2 * c] + r[2 * c + 1]);
}

// Adds the row of residuals to the coarse cells in `parents`.
HS_INLINE void restrict_row(const wavefront *wave, const hs_box *parents, int64_t j, int64_t k) {
    const hs_relaxation *how = wave->how;
    const int *shift = how->shift;
    if (j >> shift[1] < parents->lo[1] || k >> shift[2] < parents->lo[2])
        return;
    add_children(how->coarse_b +
                     hs_tile_index(how->coarse, parents->lo[0], j >> shift[1], k >> shift[2]),
                 (j & shift[1]) || (k & shift[2]),
                 in_one_row(wave, wave->residuals, parents->lo[0] << shift[0]).row,
                 hs_box_extent(*parents, 0), shift[0]);
}
