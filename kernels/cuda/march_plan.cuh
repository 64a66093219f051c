// How a box is cut into tasks for the march (march.cuh).
#pragma once

#include "kernels/cuda/sums.cuh"

namespace hs_cuda {

// One axis, counted from the tile's first cell. Piece n has the cells of [lo, hi) that lie in the
// `length` from start + n length on, and reads so many `below` and `above` them.
struct cut {
    int lo, hi, start, length, pieces;
    int below, above;
    int mesh_lo, mesh_hi;

    // Whether a cell lies in the mesh or within so many layers of it.
    DEVICE bool within_mesh(int cell, int layers) const {
        return mesh_lo - layers <= cell && cell - layers < mesh_hi;
    }
};

// A task is one piece along each axis.
struct march_plan {
    cut axis[3];
    int64_t origin, stride[3];
    unsigned tasks;
    sum_target target;
};

// The layers around a piece that its team must hold as well.
struct margins {
    int below[3], above[3];
};

inline margins all_around(int layers) {
    return {{layers, layers, layers}, {layers, layers, layers}};
}

// The plan with the axes that span a team cut evenly, into pieces that fit `room` with their
// margins. Pieces along x start at a multiple of `width`.
march_plan cut_across(const hs_region *at, margins reach, int width, const int room[2]);

// Cuts the last axis so that the tasks fill whole waves of the teams that run at once.
void cut_along(march_plan *plan, int dims, int64_t resident_teams);

} // namespace hs_cuda
