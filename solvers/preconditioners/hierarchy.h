// The levels of multigrid: their meshes, who owns them, and their matrices.
//
// A coarse cell joins two fine ones along each strongly coupled axis. Cells are joined by their
// global index, so the levels, and the iteration count, do not depend on the workers.
#pragma once

#include "solvers/worker.h"

// Chebyshev steps before and after the coarse correction. Levels with at most an eighth of the
// finest's cells take HS_MAX_SMOOTHING, which costs little and saves an iteration in fourteen.
enum { HS_FINE_SMOOTHING = 3 };

// The ghost layers for a smoothing that restricts, whose stencil reaches furthest.
static inline int hs_smoothing_ghosts(int steps) {
    return hs_relax_reach(steps, true, true) + 1;
}

// A level as one partition holds it.
typedef struct {
    hs_partition partition;
    hs_tile tile;
    hs_stencil stencil;
    float *b, *z; // right-hand side and answer
} hs_level_part;

typedef struct hs_level hs_level;

struct hs_level {
    hs_level_part *given; // cut as the level above is, or as the worker's tile
    hs_level_part *own;   // where it is smoothed: the same, or gathered onto fewer workers
    float *x;             // after the first smoothing
    hs_halo *b_halo;      // from given to own
    hs_halo *x_halo;
    hs_halo *z_halo; // from own to given
    double faces;    // about the greatest ratio of a cell's faces, summed, to its mass
    int steps;       // of a smoothing
    int shift[3];    // 1 along the axes that the next level halves
    hs_level *coarser;
};

// On a mesh that is large enough for all of them.
int hs_level_count(const double max_face[3]);

// Returns the finest level, whose given part is the worker's tile with `b` as right-hand side.
hs_level *hs_hierarchy_create(hs_worker *worker, float *b);
