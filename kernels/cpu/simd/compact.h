// The compact matrix (hs_operator) on one vector of cells.
#pragma once

#include "kernels/cpu/simd/star.h"
#include "kernels/cpu/simd/walk.h"

typedef struct {
    const double *c;
    int64_t stride[3];
    vec scale[3];
    bool streams;  // whether the fields come from memory
    int64_t ahead; // how many bytes on they are then fetched
} compact;

// The hardware's own prefetcher stays too close to hide a busy memory's latency behind arithmetic,
// and does not follow a thin rim from row to row.
enum { BYTES_AHEAD = HS_VECTOR_BYTES == 64 ? 2048 : 1536, ROWS_AHEAD = 6 };

HS_INLINE compact compact_of(const hs_region *at, const hs_operator *A) {
    const int64_t *stride = at->tile->stride, width = hs_box_extent(at->box, 0);
    const bool thin = width < 64 && 2 * width < stride[1];
    return (compact){A->c,
                     {1, stride[1], stride[2]},
                     {splat(A->scale[0]), splat(A->scale[1]), splat(A->scale[2])},
                     hs_cpu_streams(at->tile),
                     thin ? ROWS_AHEAD * stride[1] * (int64_t)sizeof(double) : BYTES_AHEAD};
}

// What one vector of a row hands to the next, when A is applied to x.
typedef struct {
    window c, x;
    vec flow;
} carry;

// The window, if any, starts afresh at an edge. It is not used in 3D, where it gains little in
// cache and loses up to a fifth outside.
HS_INLINE star star_of(const compact *A, const double *x, window *row, spot here) {
    if (row && here.edge)
        *row = window_at(x + here.n);
    return star_at(here.dims == 2 ? row : NULL, x + here.n, A->stride, here.dims);
}

HS_INLINE int64_t slice_stride(const compact *A, spot here) {
    return here.dims == 2 ? A->stride[1] : A->stride[2];
}

HS_INLINE void fetch_ahead(const compact *A, const void *cell) {
    __builtin_prefetch((const char *)cell + A->ahead);
}

// A stencil's other slices are in cache from the slice before, so only the one ahead is prefetched.
HS_INLINE void fetch_star(const compact *A, const double *x, spot here) {
    const double *next = x + here.n + slice_stride(A, here);
    fetch_ahead(A, next);
    if (here.edge) {
        fetch_ahead(A, next - 1);
        fetch_ahead(A, next + LANES);
    }
}

// A face without its scale: max(c_P + c_Q, 0). The sum is negative only at a wall.
HS_INLINE star faces_of(const compact *A, window *row, spot here) {
    star faces = star_of(A, A->c, row, here);
    EACH_AXIS (d, here.dims) {
        faces.lo[d] += faces.centre;
        faces.hi[d] += faces.centre;
        if (here.edge) {
            faces.lo[d] = positive_part(faces.lo[d]);
            faces.hi[d] = positive_part(faces.hi[d]);
        }
    }
    return faces;
}

HS_INLINE vec product(const compact *A, star faces, star x, vec *flow, spot here) {
    vec sum = x.centre;
    EACH_AXIS (d, here.dims) {
        sum += A->scale[d] * outflow(faces, x, d, flow, here.edge);
    }
    return sum;
}

HS_INLINE vec diagonal_of(const compact *A, star faces, spot here) {
    vec sum = splat(1);
    EACH_AXIS (d, here.dims) {
        sum += A->scale[d] * (faces.lo[d] + faces.hi[d]);
    }
    return sum;
}
