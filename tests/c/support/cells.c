#include "tests/c/support/cells.h"

#include <string.h>

bool next_cell(const hs_tile *tile, hs_box box, box_cell *cell) {
    if (++cell->rank >= hs_box_cells(box))
        return false;
    if (cell->rank == 0)
        memcpy(cell->i, box.lo, sizeof cell->i);
    else
        for (int d = 0; ++cell->i[d] == box.hi[d]; d++)
            cell->i[d] = box.lo[d];
    cell->n = hs_tile_index(tile, cell->i[0], cell->i[1], cell->i[2]);
    return true;
}

bool in_mesh(const hs_tile *tile, const int64_t index[3]) {
    for (int d = 0; d < 3; d++)
        if (index[d] < 0 || index[d] >= tile->mesh[d])
            return false;
    return true;
}
