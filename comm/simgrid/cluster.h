// A job on a cluster that SimGrid simulates in this one process. This folder stands in for mpi/,
// omp/ and threads/counter.c; the rest of comm/ runs as in any driver.
#pragma once

#include "base/error.h"

// Times are seconds, and bandwidths bytes a second.
typedef struct {
    const char *platform; // SimGrid's XML file, with hosts node0, node1, ... and the links between
    int nodes, node_ranks, threads;
    double latency, bandwidth;             // of a message between nodes
    double local_latency, local_bandwidth; // within a node; each rank has that bandwidth
    double thread_latency;                 // until a worker sees what another wrote to memory
} hs_cluster;

// Each worker's stack takes two of the 65,530 memory maps that Linux allows a process.
enum { HS_MAX_SIMULATED_WORKERS = 16384 };

// Runs `main` once for each rank, and returns what rank 0's returned.
int hs_cluster_run(const hs_cluster *cluster, int (*main)(void *context), void *context);

// Moves the calling worker's clock on.
void hs_cluster_spend(double seconds);
