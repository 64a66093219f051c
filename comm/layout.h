// Which worker sits where in the grid. A node's workers form a compact block, and within it so do
// a rank's. Workers are numbered by rank, then thread.
#pragma once

#include "comm/partition.h"

// Cuts a box of `size` into `parts`, with split[d] a divisor of divides[d], so that the cuts have
// the least area, with those across x counted `x_weight` times. A split finer than the cells is
// taken only if there is no other.
void hs_best_split(const double size[3], int parts, const int divides[3], double x_weight,
                   int split[3]);

enum { HS_LAYOUT_THREADS, HS_LAYOUT_RANKS, HS_LAYOUT_NODES, HS_LAYOUT_LEVELS };

// The grid of a rank's threads, of a node's ranks and of the nodes.
typedef struct {
    int grids[HS_LAYOUT_LEVELS][3];
} hs_layout;

// `team` workers to a rank, and `node_ranks` consecutive ranks to a node.
hs_layout hs_layout_make(const hs_partition *partition, int team, int node_ranks);

void hs_layout_position(const hs_layout *layout, int worker, int position[3]);
int hs_layout_worker(const hs_layout *layout, const int position[3]);

// The cells of all the workers of a rank.
hs_box hs_layout_rank_box(const hs_layout *layout, const hs_partition *partition, int rank);
