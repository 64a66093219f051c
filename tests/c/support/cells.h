// A loop over the cells of a box, for tests that set up or read a field on the host.
#pragma once

#include "kernels/tile.h"

typedef struct {
    int64_t i[3]; // index along each axis
    int64_t n;    // element in a field
    int64_t rank; // position in the box, x fastest
} box_cell;

bool next_cell(const hs_tile *tile, hs_box box, box_cell *cell);

#define EACH_CELL(cell, tile, box)                                                                 \
    for (box_cell cell = {.rank = -1}; next_cell(tile, box, &(cell));)

bool in_mesh(const hs_tile *tile, const int64_t index[3]);
