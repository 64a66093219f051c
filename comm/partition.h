// How a mesh is cut into one box per position of a grid of workers.
#pragma once

#include "base/box.h"
#include "base/error.h"

typedef struct {
    int dims;
    int64_t cells[3]; // of the finest mesh
    int grid[3];
    int shift[3]; // this mesh is the finest, halved so many times
    int group[3]; // of each so many positions, the first takes all their cells; at least 1
} hs_partition;

// Position p owns the cells from hs_partition_cut(p) up to hs_partition_cut(p + 1), maybe none.
HS_INLINE int64_t hs_partition_cut(const hs_partition *partition, int axis, int position) {
    const int64_t count = partition->grid[axis];
    const int64_t leader = hs_min(hs_round_up(position, partition->group[axis]), count);
    return hs_ceil_div(partition->cells[axis] * leader / count,
                       (int64_t)1 << partition->shift[axis]);
}

HS_INLINE hs_box hs_partition_box(const hs_partition *partition, const int position[3]) {
    hs_box box;
    for (int d = 0; d < 3; d++) {
        box.lo[d] = hs_partition_cut(partition, d, position[d]);
        box.hi[d] = hs_partition_cut(partition, d, position[d] + 1);
    }
    return box;
}

typedef struct {
    int64_t least, most;
} hs_extents;

// Of the tiles along an axis, without the last. There must be at least two. The cuts are a linear
// function rounded down, so these extents are their mean, rounded down or up.
HS_INLINE hs_extents hs_partition_extents(const hs_partition *partition, int axis) {
    const int tiles = (partition->grid[axis] - 1) / partition->group[axis];
    const int64_t cells = hs_partition_cut(partition, axis, tiles * partition->group[axis]);
    return (hs_extents){cells / tiles, hs_ceil_div(cells, tiles)};
}

// The finest partition. A `grid` of zeros asks for the one whose halos cost least. Refuses more
// workers than cells, and a given grid that has the wrong product or more workers than cells along
// an axis.
bool hs_partition_make(hs_partition *partition, int dims, const int64_t cells[3], int workers,
                       const int grid[3], hs_error *error);
