// The levels of multigrid: their meshes, who owns them, and their matrices.
//
// Cells are coarsened by their global index, so the levels, and the iteration count, do not depend
// on the workers.
#pragma once

#include "solvers/preconditioners/coarsening.h"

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
    hs_coarsening plan;
    float *x;        // after the first smoothing
    hs_halo *b_halo; // from given to own
    hs_halo *x_halo;
    hs_halo *z_halo; // from own to given

    // A smoothing of several passes writes its last two iterates to each pair in turn.
    float *pairs[2][2];
    hs_halo *pair_halo;

    // Weighted transfers halve one axis at a time. Halving n leads from stage n to stage n + 1; the
    // first stage is `own` and the last the coarser level's `given`.
    int halving_count;
    hs_halving halvings[3];
    hs_level_part *stages[4];

    hs_level *coarser;
};

// Returns the finest level, whose given part is the worker's tile with `b` as right-hand side.
hs_level *hs_hierarchy_create(hs_worker *worker, float *b);
