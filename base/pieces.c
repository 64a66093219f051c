#include "base/pieces.h"

// As long as can be in x, then in y.
static void piece_extents(hs_box box, int64_t most_cells, int64_t extents[3]) {
    int64_t room = most_cells;
    for (int d = 0; d < 3; d++) {
        extents[d] = hs_max(hs_min(hs_box_extent(box, d), room), 1);
        room /= extents[d];
    }
}

int64_t hs_piece_count(hs_box box, int64_t most_cells) {
    int64_t extents[3], count = 1;
    piece_extents(box, most_cells, extents);
    for (int d = 0; d < 3; d++)
        count *= hs_ceil_div(hs_box_extent(box, d), extents[d]);
    return count;
}

hs_box hs_piece(hs_box box, int64_t most_cells, int64_t index) {
    int64_t extents[3];
    piece_extents(box, most_cells, extents);
    for (int d = 0; d < 3; d++) {
        const int64_t count = hs_max(hs_ceil_div(hs_box_extent(box, d), extents[d]), 1);
        const int64_t lo = box.lo[d] + index % count * extents[d];
        box = hs_box_slice(box, d, lo, lo + extents[d]);
        index /= count;
    }
    return box;
}
