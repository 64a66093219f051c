// The compact matrix (hs_operator) on one vector of cells.
#pragma once

#include "kernels/cpu/simd/star.h"
#include "kernels/cpu/simd/walk.h"

typedef struct {
    const double *c;
    int64_t stride[3];
    vec scale[3];
    bool streams; // from memory
} compact;

HS_INLINE compact compact_of(const hs_region *at, const hs_operator *A) {
    return (compact){A->c,
                     {1, at->tile->stride[1], at->tile->stride[2]},
                     {splat(A->scale[0]), splat(A->scale[1]), splat(A->scale[2])},
                     hs_cpu_streams(at->tile)};
}

HS_INLINE star star_of(const compact *A, const double *x, spot here) {
    return star_at(x + here.n, A->stride, here.dims);
}

// What the product with x will need from memory: of a star, only the last slice is new.
HS_INLINE void fetch_product(const compact *A, const double *x, spot here) {
    fetch_ahead(A->c + here.n + A->stride[here.dims - 1]);
    fetch_ahead(x + here.n + A->stride[here.dims - 1]);
}

// Before scaling. Only a wall's c makes a sum negative.
HS_INLINE star faces_of(const compact *A, spot here) {
    star faces = star_of(A, A->c, here);
    UNROLLED for (int d = 0; d < here.dims; d++) {
        faces.lo[d] += faces.centre;
        faces.hi[d] += faces.centre;
        if (here.edge) {
            faces.lo[d] = positive_part(faces.lo[d]);
            faces.hi[d] = positive_part(faces.hi[d]);
        }
    }
    return faces;
}

HS_INLINE vec product(const compact *A, star faces, star x, spot here) {
    vec sum = x.centre;
    UNROLLED for (int d = 0; d < here.dims; d++) {
        sum += A->scale[d] * HS_OUTFLOW(faces.lo[d], faces.hi[d], x.lo[d], x.centre, x.hi[d]);
    }
    return sum;
}

HS_INLINE vec diagonal_of(const compact *A, star faces, spot here) {
    vec sum = splat(1);
    UNROLLED for (int d = 0; d < here.dims; d++) {
        sum += A->scale[d] * (faces.lo[d] + faces.hi[d]);
    }
    return sum;
}
