// A vector of cells with its neighbours, and the stencil's arithmetic where the faces are stored.
#pragma once

#include "kernels/cpu/simd/vector.h"

// A field at some cells and at their neighbours along each axis, or the faces to those.
typedef struct {
    vec centre, lo[3], hi[3];
} star;

HS_INLINE star star_at(const real *x, const int64_t stride[3], int dims) {
    star values = {.centre = load(x)};
    UNROLLED for (int d = 0; d < dims; d++) {
        values.lo[d] = load(x - (d == 0 ? 1 : stride[d]));
        values.hi[d] = load(x + (d == 0 ? 1 : stride[d]));
    }
    return values;
}

HS_INLINE star stored_faces(const real *const face[3], int64_t n, const int64_t stride[3],
                            int dims) {
    star faces = {0};
    UNROLLED for (int d = 0; d < dims; d++) {
        faces.lo[d] = load(face[d] + n);
        faces.hi[d] = load(face[d] + n + (d == 0 ? 1 : stride[d]));
    }
    return faces;
}

HS_INLINE vec plus_outflow(vec sum, star faces, star x, int dims) {
    UNROLLED for (int d = 0; d < dims; d++) {
        sum += faces.lo[d] * (x.centre - x.lo[d]);
        sum += faces.hi[d] * (x.centre - x.hi[d]);
    }
    return sum;
}

HS_INLINE vec plus_faces(vec sum, star faces, int dims) {
    UNROLLED for (int d = 0; d < dims; d++) {
        sum += faces.lo[d] + faces.hi[d];
    }
    return sum;
}
