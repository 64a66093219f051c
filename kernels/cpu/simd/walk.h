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
} spot;

typedef void vector_kernel(void *context, spot here);

// `here` gives the row's first element, and says if the whole row lies along a wall.
HS_INLINE void walk_row(vector_kernel *kernel, void *context, spot here, int64_t width) {
    const int64_t first = here.n, end = first + width;
    for (int64_t n = first; n < end; n += LANES) {
        if (!here.edge && n > first)
            for (; n < end - LANES; n += LANES)
                kernel(context, (spot){n, LANES, false, here.dims, here.variant});
        kernel(context, (spot){n, (int)hs_min(end - n, LANES), true, here.dims, here.variant});
    }
}

HS_INLINE bool along_wall(const hs_tile *tile, int dims, int64_t j, int64_t k) {
    return j == 0 || j == tile->mesh[1] - 1 || (dims == 3 && (k == 0 || k == tile->mesh[2] - 1));
}

// `dims` is 0 for a kernel that reads no neighbours. One with a `lead` also works so many slices
// further along the last axis.
HS_INLINE void walk_box(vector_kernel *kernel, void *context, const hs_tile *tile, hs_box box,
                        int dims, int lead, unsigned variant) {
    for (int64_t k = box.lo[2]; k < box.hi[2]; k++)
        for (int64_t j = box.lo[1]; j < box.hi[1]; j++) {
            const bool edge =
                dims > 0 && (along_wall(tile, dims, j, k) ||
                             along_wall(tile, dims, dims == 2 ? j + lead : j, k + lead));
            walk_row(kernel, context,
                     (spot){hs_tile_index(tile, box.lo[0], j, k), LANES, edge, dims, variant},
                     hs_box_extent(box, 0));
        }
}

HS_INLINE void walk_cells(vector_kernel *kernel, void *context, const hs_region *at,
                          unsigned variant) {
    walk_box(kernel, context, at->tile, at->box, 0, 0, variant);
}

// In blocks, so that a cell is still in cache when its neighbours need it.
HS_INLINE void walk_stencil(vector_kernel *kernel, void *context, const hs_region *at,
                            unsigned variant) {
    enum { LIVE_BYTES = 9 * sizeof(double), LEAST_BLOCK = 16 };
    const hs_blocking blocking = hs_cpu_blocking(at->box, at->tile->dims, LIVE_BYTES, LEAST_BLOCK);
    for (hs_box block = {0}; hs_next_block(at->box, blocking, &block);) {
        if (at->tile->dims == 2)
            walk_box(kernel, context, at->tile, block, 2, 0, variant);
        else
            walk_box(kernel, context, at->tile, block, 3, 0, variant);
    }
}
