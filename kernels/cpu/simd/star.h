// A vector of cells with its neighbours, and the stencil's arithmetic where the faces are stored.
#pragma once

#include "kernels/cpu/simd/vector.h"

// A field at some cells and at their neighbours along each axis, or the faces to those.
typedef struct {
    vec centre, lo[3], hi[3];
} star;

// Slides along a row of a field. A vector as wide as a cache line straddles two if it starts a cell
// early or late, and then takes twice as long to load. Shifting aligned ones is faster.
typedef struct {
    vec before, centre;
} window;

HS_INLINE window window_at(const real *x) {
    return (window){splat(x[-1]), load(x)};
}

// The cells at x and their neighbours in the row. A window, if given, is at x and moves on.
HS_INLINE star along_row(window *row, const real *x) {
    if (!row || LANES != (int)LINE_CELLS)
        return (star){in_register(load(x)), {load(x - 1)}, {load(x + 1)}};
    const window was = *row;
    *row = (window){was.centre, in_register(load(x + LANES))};
    return (star){was.centre,
                  {shifted(was.before, was.centre, false)},
                  {shifted(was.centre, row->centre, true)}};
}

HS_INLINE star star_at(window *row, const real *x, const int64_t stride[3], int dims) {
    star values = along_row(row, x);
    EACH_AXIS (d, dims) {
        values.lo[d] = d == 0 ? values.lo[0] : load(x - stride[d]);
        values.hi[d] = d == 0 ? values.hi[0] : load(x + stride[d]);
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
    const vec in = afresh ? faces.lo[0] * (x.lo[0] - x.centre) : shifted(*flow, out, false);
    *flow = out;
    return out - in;
}

// plus_outflow, with the flow along x carried.
HS_INLINE vec plus_carried_outflow(vec sum, star faces, star x, int dims, vec *flow) {
    EACH_AXIS (d, dims) {
        if (d == 0)
            return sum + outflow(faces, x, 0, flow, false);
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
