// Where the workers run, as seen from inside the run.
#pragma once

#include "comm/comm.h"

// One thread of one rank, also under HS_THREADING_LOOP.
typedef struct {
    int rank, thread;
    char host[72];
    char cpus[128], numa[32]; // lists such as "0-3,8"; empty in a simulated job
    char gpu[32];             // bus id, or empty
} hs_seat;

// As rank 0 sees it. A size that is not known is 0.
typedef struct {
    char cpu[128];
    char wait_policy[128];
    double l1, l2, l3;   // bytes of the caches above worker 0's core
    double cache_in_use; // the distinct L2 and L3 caches above all workers, or their GPUs' L2
    double base_page, huge_page;
    double load; // the one-minute load average of the busiest node; NaN if not known
} hs_machine;

typedef struct {
    hs_seat *seats; // by rank, then thread
    int count;
    int nodes;
    bool shared_cores; // some workers have fewer cores between them than their number
    bool unbound;      // some worker may run on more than one core
    bool far_from_gpu; // some rank has no CPU near its GPU
    hs_machine machine;
} hs_placement;

// Collective. Worker 0 gets the result and frees its `seats`; the others get zeros. `gpu` is the
// bus id of this rank's GPU, or NULL, and `gpu_cache` the bytes of its L2.
hs_placement hs_placement_collect(hs_comm *comm, const char *gpu, size_t gpu_cache);

typedef struct {
    double peak_per_node; // the ranks' greatest resident sizes, summed, on the fullest node
    double huge_bytes;    // of all ranks, in huge pages at this moment
} hs_memory_use;

// Collective; every worker gets the result. Call it while the fields are still allocated.
hs_memory_use hs_memory_collect(hs_comm *comm);

// The bytes that this job can still take on this node: the memory available, or the room under its
// control groups' limits if that is less. Not collective, and needs no workers.
double hs_memory_available(void);
