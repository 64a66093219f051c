#include "comm/partition.h"

#include "comm/layout.h"

#include <inttypes.h>

// A cut across x parts rows. Their ends are packed a cell at a time, and computed in a rim that is
// a vector wide.
enum { X_CUT_WEIGHT = 4 };

static bool check_grid(int dims, const int64_t cells[3], int workers, const int grid[3],
                       hs_error *error) {
    for (int d = 0; d < 3; d++) {
        if (grid[d] < 1)
            return hs_fail(error, HS_EXIT_INPUT, "the grid needs at least one worker along %c",
                           "xyz"[d]);
        if (d >= dims && grid[d] > 1)
            return hs_fail(error, HS_EXIT_INPUT,
                           "the grid has %d workers along z, but the mesh is 2D", grid[d]);
        if (grid[d] > cells[d])
            return hs_fail(error, HS_EXIT_INPUT,
                           "the grid has %d workers along %c, where the mesh has %" PRId64 " cells",
                           grid[d], "xyz"[d], cells[d]);
    }
    const double product = (double)grid[0] * grid[1] * grid[2];
    if (product != workers)
        return hs_fail(error, HS_EXIT_INPUT, "the grid is for %.0f workers, but the run has %d",
                       product, workers);
    return true;
}

bool hs_partition_make(hs_partition *partition, int dims, const int64_t cells[3], int workers,
                       const int grid[3], hs_error *error) {
    const double total = (double)cells[0] * (double)cells[1] * (double)cells[2];
    if (workers > total)
        return hs_fail(error, HS_EXIT_INPUT, "more workers than cells: %d workers for %.0f cells",
                       workers, total);
    const bool given = grid[0] || grid[1] || grid[2];
    if (given && !check_grid(dims, cells, workers, grid, error))
        return false;

    *partition = (hs_partition){.dims = dims,
                                .cells = {cells[0], cells[1], cells[2]},
                                .grid = {grid[0], grid[1], grid[2]},
                                .group = {1, 1, 1}};
    if (!given) {
        const double size[3] = {(double)cells[0], (double)cells[1], (double)cells[2]};
        const int divides[3] = {workers, workers, dims == 3 ? workers : 1};
        hs_best_split(size, workers, divides, X_CUT_WEIGHT, partition->grid);
    }
    return true;
}
