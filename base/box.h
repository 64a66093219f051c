// Boxes of cells. Indices are global, and a 2D mesh is one cell deep in z.
#pragma once

#include "base/inline.h"

#include <stdbool.h>
#include <stdint.h>

// The cells with lo[d] <= index < hi[d] along each axis d.
typedef struct {
    int64_t lo[3], hi[3];
} hs_box;

HS_INLINE int64_t hs_min(int64_t a, int64_t b) {
    return a < b ? a : b;
}

HS_INLINE int64_t hs_max(int64_t a, int64_t b) {
    return a > b ? a : b;
}

// For n >= 0.
HS_INLINE int64_t hs_ceil_div(int64_t n, int64_t divisor) {
    return (n + divisor - 1) / divisor;
}

HS_INLINE int64_t hs_round_up(int64_t n, int64_t multiple) {
    return hs_ceil_div(n, multiple) * multiple;
}

HS_INLINE hs_box hs_box_of(const int64_t cells[3]) {
    hs_box box = {{0, 0, 0}, {cells[0], cells[1], cells[2]}};
    return box;
}

HS_INLINE int64_t hs_box_extent(hs_box box, int axis) {
    return hs_max(box.hi[axis] - box.lo[axis], 0);
}

HS_INLINE int64_t hs_box_cells(hs_box box) {
    return hs_box_extent(box, 0) * hs_box_extent(box, 1) * hs_box_extent(box, 2);
}

HS_INLINE bool hs_box_empty(hs_box box) {
    return hs_box_cells(box) == 0;
}

HS_INLINE hs_box hs_box_intersect(hs_box a, hs_box b) {
    for (int d = 0; d < 3; d++) {
        a.lo[d] = hs_max(a.lo[d], b.lo[d]);
        a.hi[d] = hs_min(a.hi[d], b.hi[d]);
    }
    return a;
}

// Adds `depth` layers on both sides of the first `dims` axes. An empty box stays empty.
HS_INLINE hs_box hs_box_grow(hs_box box, int dims, int64_t depth) {
    if (hs_box_empty(box))
        return box;
    for (int d = 0; d < dims; d++) {
        box.lo[d] -= depth;
        box.hi[d] += depth;
    }
    return box;
}

// The part of the box with lo <= index < hi along one axis.
HS_INLINE hs_box hs_box_slice(hs_box box, int axis, int64_t lo, int64_t hi) {
    box.lo[axis] = hs_max(box.lo[axis], lo);
    box.hi[axis] = hs_min(box.hi[axis], hi);
    return box;
}

// Coarse cell I joins the fine cells from I << shift on. It belongs to the box that holds the
// first of them, so boxes that tile the fine mesh tile the coarse one.
HS_INLINE hs_box hs_box_coarsen(hs_box box, const int shift[3]) {
    for (int d = 0; d < 3; d++) {
        box.lo[d] = hs_ceil_div(box.lo[d], (int64_t)1 << shift[d]);
        box.hi[d] = hs_ceil_div(box.hi[d], (int64_t)1 << shift[d]);
    }
    return box;
}
