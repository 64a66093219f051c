// The loops of the kernels. A kernel is a function of one vector of cells; these call it with
// constant flags and inline it, so each loop is compiled for just its own case.
#pragma once

#include "kernels/cpu/simd/vector.h"

typedef struct {
    int64_t n; // the first cell's element in a field
    int lanes; // that lie in the box
    bool edge; // whether a cell may touch a wall
    int dims;
    unsigned variant; // the kernel's own constant
    bool fetched;     // whether the vector before has prefetched for this one too
} spot;

typedef void vector_kernel(void *context, spot here);

// The vector at element n of a row: one clear of the walls, or any up to the row's end.
HS_INLINE spot inner_spot(spot row, int64_t n, bool fetched) {
    return (spot){n, LANES, false, row.dims, row.variant, fetched};
}

HS_INLINE spot edge_spot(spot row, int64_t n, int64_t end) {
    return (spot){n, (int)hs_min(end - n, LANES), true, row.dims, row.variant, false};
}

// `row` gives the first element, and says if the whole row lies along a wall. A kernel may count on
// a row's first vector being an edge, and on the others following in order.
HS_INLINE void walk_row(vector_kernel *kernel, void *context, spot row, int64_t width) {
    const int64_t end = row.n + width;
    for (int64_t n = row.n; n < end; n += LANES) {
        if (!row.edge && n > row.n)
            for (; n < end - LANES; n += LANES)
                kernel(context, inner_spot(row, n, false));
        kernel(context, edge_spot(row, n, end));
    }
}

HS_INLINE bool along_wall(const hs_tile *tile, int dims, int64_t j, int64_t k) {
    return j == 0 || j == tile->mesh[1] - 1 || (dims == 3 && (k == 0 || k == tile->mesh[2] - 1));
}

// `dims` is 0 for a kernel that reads no neighbours.
HS_INLINE spot row_at(const hs_tile *tile, int64_t i, int64_t j, int64_t k, int dims,
                      unsigned variant) {
    return (spot){hs_tile_index(tile, i, j, k), LANES, dims > 0 && along_wall(tile, dims, j, k),
                  dims, .variant = variant};
}

HS_INLINE void walk_box(vector_kernel *kernel, void *context, const hs_tile *tile, hs_box box,
                        int dims, unsigned variant) {
    const int64_t width = hs_box_extent(box, 0);
    for (int64_t k = box.lo[2]; k < box.hi[2]; k++)
        for (int64_t j = box.lo[1]; j < box.hi[1]; j++)
            walk_row(kernel, context, row_at(tile, box.lo[0], j, k, dims, variant), width);
}

HS_INLINE void walk_cells(vector_kernel *kernel, void *context, const hs_region *at,
                          unsigned variant) {
    walk_box(kernel, context, at->tile, at->box, 0, variant);
}

// In blocks, so that a cell is still in cache when its neighbours need it.
HS_INLINE void walk_stencil(vector_kernel *kernel, void *context, const hs_region *at,
                            unsigned variant) {
    enum { LIVE_BYTES = 9 * sizeof(double), LEAST_BLOCK = 16 };
    const hs_blocking blocking = hs_cpu_blocking(at->box, at->tile->dims, LIVE_BYTES, LEAST_BLOCK);
    for (hs_box block = {0}; hs_next_block(at->box, blocking, &block);) {
        if (at->tile->dims == 2)
            walk_box(kernel, context, at->tile, block, 2, variant);
        else
            walk_box(kernel, context, at->tile, block, 3, variant);
    }
}
