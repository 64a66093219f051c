// How a box is cut into tasks for the march (march.cuh).
//
// The last axis is cut into pieces of equal length. Their rows, each with its margins, are laid end
// to end in one line of packs, and teams share that line. So a team may hold parts of several
// pieces, and no width of box leaves threads idle. In 3D, y is cut as well.
#pragma once

#include "kernels/cuda/sums.cuh"

namespace hs_cuda {

// One axis, counted from the tile's first cell. Piece n has the cells of [lo, hi) that lie in the
// `length` from lo + n length on, and reads so many `below` and `above` them.
struct cut {
    int lo, hi, length, pieces;
    int below, above;
    int mesh_lo, mesh_hi;
    int first_ghost, last_ghost;

    DEVICE int start(int piece) const {
        return lo + piece * length;
    }

    DEVICE int end(int piece) const {
        return start(piece) + min(length, hi - start(piece));
    }

    // A margin beyond a wall may be deeper than the tile's ghost layers, and then repeats the last.
    DEVICE int stored(int cell) const {
        return min(max(cell, first_ghost), last_ghost);
    }
};

// Counted in packs.
struct line_of_rows {
    int first, row;   // where a row starts in the tile, and its length
    int lead, trail;  // its margins
    int below, share; // a team's lower margin, and what it holds between its margins
    int length, shares;
};

// One box. A task is a share of the line and, in 3D, a piece along y.
struct march_box {
    cut axis[3];
    line_of_rows line;
    unsigned tasks;
};

// A launch marches through one box, or through all sides of a rim.
struct march_plan : march_box { // the first box, but with the tasks of all
    int64_t origin, stride[3];
    sum_target target;
    march_box boxes[MAX_GROUP];

    // Also turns `task` into its number within that box.
    DEVICE const march_box &box_of(unsigned *task) const {
        int n = 0;
        while (*task >= boxes[n].tasks)
            *task -= boxes[n++].tasks;
        return boxes[n];
    }
};

// The layers around a piece that its team must hold as well.
struct margins {
    int below[3], above[3];
};

inline margins all_around(int layers) {
    return {{layers, layers, layers}, {layers, layers, layers}};
}

// The plan of one plane, for teams of up to `rows` rows of `lanes` packs of `width` cells.
march_plan cut_across(const hs_region *at, margins reach, int width, int lanes, int rows);

// Makes a row whole shares long, without its margins, so that no team holds parts of two pieces.
void keep_pieces_apart(line_of_rows *line);

// One plan for boxes of the same tile. It cuts their last axis into pieces of at most about
// `longest` planes, so that the tasks fill whole waves of the teams that run at once.
march_plan join_plans(march_plan *parts, int count, int dims, int longest, int64_t resident_teams);

} // namespace hs_cuda
