// The job as comm/ itself sees it. The collectives also serve a lone rank, with or without MPI.
#pragma once

#include "comm/net.h"

typedef struct {
    const hs_net *net; // NULL without MPI
    int rank, ranks, node_rank, node_ranks, nodes;
    int *node_members; // by node rank: the ranks of this node, ascending
    bool even_nodes;   // every node has the same number of consecutive ranks
    bool simulated;
    int threads;        // on every rank: the fewest that any was given
    int most_threads;   // that any was given
    bool crowded;       // somewhere in the job, threads outnumber the CPUs that they may use
    bool runtime_blind; // ... and OpenMP cannot tell, so its waits would spin on a needed CPU
    const char *wait_policy;
} hs_ranks;

const hs_ranks *hs_job(void);

// A job before its start, which a driver that only plans never makes.
hs_ranks hs_lone_rank(void);

// The ranks of a simulated job take turns in one process. This says whose turn it is.
void hs_job_switch(hs_ranks *own);

// A rank's place among those of this node, or -1 if it is on another.
int hs_node_rank_of(int rank);

void hs_ranks_reduce(hs_scope scope, hs_reduction reduction, double *values, int count);

// Every rank's `bytes`, in rank order, for free().
void *hs_ranks_all_gather(hs_scope scope, const void *mine, size_t bytes);
