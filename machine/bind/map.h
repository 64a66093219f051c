// Which CPUs and which GPU each worker of a node gets. Worker k is thread k % T of the node's rank
// k / T, and its place depends on k and the number of workers alone: so thread k is where rank k
// is.
#pragma once

#include "machine/bind/node.h"

typedef struct {
    int workers;
    bool spread; // else packed
    int smt;     // workers a core
    int gpus;    // that the node is said to have; 0 if the workers compute on the CPU
} hs_map_request;

typedef struct {
    hwloc_bitmap_t cpus; // one hardware thread, or a GPU's rank's cores
    int gpu;             // among the node's, or -1
} hs_place;

// By worker. Dies if they do not fit.
hs_place *hs_map_make(const hs_node *node, const hs_map_request *request);
void hs_map_free(hs_place *map, int workers);

// Ranks take so many GPUs in turn.
int hs_map_gpus_in_use(const hs_map_request *request);
