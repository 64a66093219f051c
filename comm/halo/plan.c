#include "comm/halo/plan.h"

#include <stdlib.h>

static bool same_cuts(const hs_partition *a, const hs_partition *b) {
    for (int d = 0; d < 3; d++)
        if (a->cells[d] != b->cells[d] || a->shift[d] != b->shift[d] || a->group[d] != b->group[d])
            return false;
    return true;
}

// The first position along an axis whose cells end after `cell`, or the count if none does.
static int position_after(const hs_partition *partition, int axis, int64_t cell) {
    int lo = 0, hi = partition->grid[axis];
    while (lo < hi) {
        const int middle = lo + (hi - lo) / 2;
        if (hs_partition_cut(partition, axis, middle + 1) > cell)
            hi = middle;
        else
            lo = middle + 1;
    }
    return lo;
}

// The positions along one axis whose cells, grown by `depth`, meet `box`. Returns their number.
// `positions` may be NULL.
static int overlapping(const hs_partition *partition, int axis, int depth, hs_box box,
                       int *positions) {
    const int64_t end =
        hs_min(box.hi[axis] + depth, hs_partition_cut(partition, axis, partition->grid[axis]));
    int count = 0;
    for (int64_t cell = hs_max(box.lo[axis] - depth, 0); cell < end; count++) {
        const int owner = position_after(partition, axis, cell);
        if (positions)
            positions[count] = owner;
        cell = hs_partition_cut(partition, axis, owner + 1);
    }
    return count;
}

// Between different partitions the corners always travel, which keeps each link one box.
static bool wanted(const hs_halo_shape *shape, const int mine[3], const int theirs[3]) {
    if (!same_cuts(shape->from, shape->to))
        return true;
    const int axes = (mine[0] != theirs[0]) + (mine[1] != theirs[1]) + (mine[2] != theirs[2]);
    return axes == 0 ? shape->from_tile != shape->to_tile : axes == 1 || shape->corners;
}

static hs_link link_between(const hs_layout *layout, const hs_halo_shape *shape,
                            const int sender[3], const int receiver[3]) {
    const hs_box needed =
        hs_box_grow(hs_partition_box(shape->to, receiver), shape->to->dims, shape->depth);
    const hs_box box = hs_box_intersect(hs_partition_box(shape->from, sender), needed);
    const int64_t bytes = hs_box_cells(box) * shape->fields * (int64_t)shape->cell_bytes;
    return (hs_link){.sender = hs_layout_worker(layout, sender),
                     .receiver = hs_layout_worker(layout, receiver),
                     .box = box,
                     .bytes = (size_t)hs_round_up(bytes, 8)};
}

hs_links hs_plan_links(const hs_layout *layout, const hs_halo_shape *shape, int worker,
                       bool sends) {
    int mine[3];
    hs_layout_position(layout, worker, mine);
    const hs_box own = hs_partition_box(sends ? shape->from : shape->to, mine);
    const hs_partition *others = sends ? shape->to : shape->from;

    // The cuts are a tensor product, so the peers are too.
    int *positions[3], counts[3];
    for (int d = 0; d < 3; d++) {
        const int depth = d < others->dims ? shape->depth : 0;
        positions[d] = hs_calloc((size_t)overlapping(others, d, depth, own, NULL), sizeof(int));
        counts[d] = overlapping(others, d, depth, own, positions[d]);
    }
    const int candidates = hs_box_empty(own) ? 0 : counts[0] * counts[1] * counts[2];
    hs_links links = {.at = hs_calloc((size_t)candidates, sizeof(hs_link))};
    for (int n = 0; n < candidates; n++) {
        const int theirs[3] = {positions[0][n % counts[0]], positions[1][n / counts[0] % counts[1]],
                               positions[2][n / counts[0] / counts[1]]};
        if (wanted(shape, mine, theirs))
            links.at[links.count++] = sends ? link_between(layout, shape, mine, theirs)
                                            : link_between(layout, shape, theirs, mine);
    }
    for (int d = 0; d < 3; d++)
        free(positions[d]);
    return links;
}
