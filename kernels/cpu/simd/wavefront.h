// Where the iterates of a relaxation (relax.c) lie while a wavefront marches through a block.
#pragma once

#include "kernels/cpu/simd/vector.h"

typedef struct {
    const hs_tile *tile;
    const hs_stencil *A;
    const hs_relaxation *how;
    int layers; // the iterates after 0, and the residual if it is restricted
    hs_box block;
    double bx;
    int64_t pace; // the slices by which the front moves
    bool streams; // whether the fields come from memory
    bool bypass;  // whether the block's results bypass the cache

    // Even and odd iterates each have a ring of `slots` slices: rows in 2D, planes in 3D.
    real *rings;
    int64_t slots, row_stride, slice_size;
    int64_t corner[3];       // the cell at a ring's first element
    real *zeros, *residuals; // a row each, from corner[0] on
} wavefront;

// Goes up the rows of a field or of a ring.
typedef struct {
    real *row;
    int64_t stride;
    real *first, *last; // the rows between which it wraps around, if it does
} cursor;

HS_INLINE real *row_above(cursor at) {
    return at.row == at.last ? at.first : at.row + at.stride;
}

HS_INLINE real *row_below(cursor at) {
    return at.row == at.first ? at.last : at.row - at.stride;
}

HS_INLINE cursor in_field(const wavefront *wave, const void *field, int64_t i, int64_t j,
                          int64_t k) {
    return (cursor){(real *)field + hs_tile_index(wave->tile, i, j, k),
                    .stride = wave->tile->stride[1]};
}

HS_INLINE cursor in_one_row(const wavefront *wave, real *cells, int64_t i) {
    return (cursor){.row = cells + (i - wave->corner[0])};
}

// Iterate 0 is the input, or if there is none the first step's result. Iterate -1 is x_old.
HS_INLINE cursor in_iterate(const wavefront *wave, int dims, int iterate, int64_t i, int64_t j,
                            int64_t k) {
    const hs_relaxation *how = wave->how;
    if (iterate < 0)
        return how->from_old ? in_field(wave, how->from_old, i, j, k)
                             : in_one_row(wave, wave->zeros, i);
    if (iterate == 0 && how->from && !how->coarse_x)
        return in_field(wave, how->from, i, j, k);

    real *first =
        wave->rings + iterate % 2 * wave->slots * wave->slice_size + (i - wave->corner[0]);
    const int64_t slot = ((dims == 2 ? j : k) - wave->corner[dims - 1]) % wave->slots;
    real *slice = first + slot * wave->slice_size;
    if (dims == 2)
        return (cursor){slice, wave->row_stride, first,
                        first + (wave->slots - 1) * wave->slice_size};
    return (cursor){slice + (j - wave->corner[1]) * wave->row_stride, .stride = wave->row_stride};
}
