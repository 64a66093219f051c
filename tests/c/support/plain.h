// The kernels' formulas, a cell at a time, for the tuned kernels to be held against.
#pragma once

#include "kernels/kernels.h"

// Only its operations on a region are filled in, and they work on host memory.
extern const hs_kernels plain_kernels;

typedef struct {
    int64_t i[3]; // index along each axis
    int64_t n;    // element in a field
    int64_t rank; // position in the box, x fastest
} plain_cell;

bool plain_next(const hs_tile *tile, hs_box box, plain_cell *cell);

#define EACH_CELL(cell, tile, box)                                                                 \
    for (plain_cell cell = {.rank = -1}; plain_next(tile, box, &(cell));)

bool plain_in_mesh(const hs_tile *tile, const int64_t index[3]);
