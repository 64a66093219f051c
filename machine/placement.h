// Where the workers and their memory are, as seen from inside the run.
#pragma once

#include "comm/comm.h"

// Of one thread of one rank, also under HS_THREADING_LOOP.
typedef struct {
    int rank, thread;
    char host[72];
    char cpus[128], numa[32]; // lists such as "0-3,8"; empty in a simulated job
    char gpu[32];             // bus id, or empty
} hs_location;

// What is known of such a thread once it has worked.
typedef struct {
    char memory_numa[32];    // the NUMA nodes that hold its pages; empty if not known
    int pages, remote_pages; // of a sample
    double compute;          // seconds
} hs_usage;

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
    hs_location *locations; // by rank, then thread
    int count;
    int nodes;
    bool shared_cores; // some workers have fewer cores between them than their number
    bool unbound;      // some worker that computes on the CPU may run on more than one core
    bool far_from_gpu; // some worker has no CPU near its GPU
    bool shared_gpu;   // some GPU serves several workers
    hs_machine machine;

    hs_usage *usages;    // in the same order; NULL until hs_placement_conclude sets these four
    double remote_share; // of all sampled pages; NaN if there are none
    bool remote_memory;  // some thread has over a quarter of its pages on other NUMA nodes
    int slowest;         // the thread that computed longest
} hs_placement;

// Collective. Worker 0 gets the result, and the others zeros. `gpu` is the bus id of this worker's
// GPU, or NULL, and `gpu_cache` the bytes of its L2.
hs_placement hs_placement_collect(hs_comm *comm, const char *gpu, size_t gpu_cache);

// Collective. How many workers of this node use the GPU with this bus id, the caller included.
int hs_workers_sharing_gpu(hs_comm *comm, const char *gpu);

// Collective, after the solve; only worker 0's `placement` is used. `field` is one of the worker's,
// which stands for them all.
void hs_placement_conclude(hs_comm *comm, hs_placement *placement, const void *field, size_t bytes);

void hs_placement_free(hs_placement *placement);

typedef struct {
    double peak_per_node; // the ranks' greatest resident sizes, summed, on the fullest node
    double huge_bytes;    // of all ranks, in huge pages at this moment
} hs_memory_use;

// Collective; every worker gets the result. Call it while the fields are still allocated.
hs_memory_use hs_memory_collect(hs_comm *comm);

// The bytes that this job can still take on this node: the memory available, or the room under its
// control groups' limits if that is less. Not collective, and needs no workers.
double hs_memory_available(void);
