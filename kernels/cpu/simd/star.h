// A vector of cells with its neighbours, and the stencil's arithmetic where the faces are stored.
#pragma once

#include "kernels/cpu/simd/vector.h"

// A field at some cells and at their neighbours along each axis, or the faces to those.
typedef struct {
    vec centre, lo[3], hi[3];
} star;

HS_INLINE star star_at(const real *x, const int64_t stride[3], int dims) {
    star values = {.centre = load(x)};
    EACH_AXIS (d, dims) {
        values.lo[d] = load(x - (d == 0 ? 1 : stride[d]));
        values.hi[d] = load(x + (d == 0 ? 1 : stride[d]));
    }
    return values;
}

HS_INLINE star stored_faces(const real *const face[3], int64_t n, const int64_t stride[3],
                            int dims) {
    star faces = {0};
    EACH_AXIS (d, dims) {
        faces.lo[d] = load(face[d] + n);
        faces.hi[d] = load(face[d] + n + (d == 0 ? 1 : stride[d]));
    }
    return faces;
}

HS_INLINE vec plus_outflow(vec sum, star faces, star x, int dims) {
    EACH_AXIS (d, dims) {
        sum += faces.lo[d] * (x.centre - x.lo[d]);
        sum += faces.hi[d] * (x.centre - x.hi[d]);
    }
    return sum;
}

// What flows out of the cells along axis d. Along x, what flows in has just flowed out of the cell
// before, which saves loads that straddle cache lines. `flow` carries that on from one vector to
// the next, and is not read by one that starts `afresh`.
HS_INLINE vec outflow(star faces, star x, int d, vec *flow, bool afresh) {
    if (d > 0)
        return HS_OUTFLOW(faces.lo[d], faces.hi[d], x.lo[d], x.centre, x.hi[d]);
    const vec out = in_register(faces.hi[0] * (x.centre - x.hi[0]));
    const vec in = afresh ? faces.lo[0] * (x.lo[0] - x.centre) : one_cell_back(*flow, out);
    *flow = out;
    return out - in;
}

// plus_outflow, with the flow along x carried.
HS_INLINE vec plus_carried_outflow(vec sum, star faces, star x, int dims, vec *flow, bool afresh) {
    EACH_AXIS (d, dims) {
        if (d == 0)
            return sum + outflow(faces, x, 0, flow, afresh);
        sum += faces.lo[d] * (x.centre - x.lo[d]);
        sum += faces.hi[d] * (x.centre - x.hi[d]);
    }
    return sum;
}

HS_INLINE vec plus_faces(vec sum, star faces, int dims) {
    EACH_AXIS (d, dims) {
        sum += faces.lo[d] + faces.hi[d];
    }
    return sum;
}
