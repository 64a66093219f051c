// How a worker's box of the mesh lies in memory. All fields of a tile share its layout, in single
// as in double precision; a field is a pointer to `size` elements. Where a row has a wall at
// both ends, its last ghost cells may be the same elements as the next row's first.
#pragma once

#include "base/box.h"

// The first owned cell of each row lies at a multiple of this, or of half of it if rows are short.
enum { HS_ROW_ALIGN = 16 };

typedef struct {
    int dims;          // 2 or 3
    int halo;          // ghost layers around `box` on the first `dims` axes, beyond the walls too
    int64_t mesh[3];   // cells of the whole mesh
    hs_box box;        // the cells owned; may be empty
    int64_t stride[3]; // elements between neighbours along each axis; stride[0] is 1
    int64_t origin;    // element of the first owned cell
    int64_t size;      // elements of a field, with room to read a vector past either end of a row
} hs_tile;

hs_tile hs_tile_make(int dims, const int64_t mesh[3], hs_box box, int halo);

HS_INLINE int64_t hs_tile_index(const hs_tile *tile, int64_t i, int64_t j, int64_t k) {
    return tile->origin + (i - tile->box.lo[0]) + (j - tile->box.lo[1]) * tile->stride[1] +
           (k - tile->box.lo[2]) * tile->stride[2];
}
