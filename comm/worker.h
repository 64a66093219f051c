// A worker as comm/ itself sees it.
#pragma once

#include "comm/layout.h"
#include "comm/ranks.h"
#include "comm/threads/reduce.h"
#include "comm/threads/threads.h"
#include "comm/timing.h"
#include "kernels/gpu.h"
#include "machine/ranges.h"

typedef struct {
    bool running;
    bool profiled;  // whether a profiler is told of each phase
    hs_phase base;  // other than HS_PHASE_COMPUTE, it takes all the time
    hs_phase phase; // that the time since `since` will go to
    double started, since;
    double seconds[HS_PHASE_COUNT];
    double messages, bytes_sent;
    double (*setup)[HS_PHASE_COUNT]; // by thread, the seconds when set-up ended; or NULL
} hs_stopwatch;

typedef enum { HS_STALE_MESSAGE, HS_WRONG_CELLS, HS_WRONG_REDUCTION, HS_FAULT_KINDS } hs_fault;

typedef struct hs_team hs_team;
typedef struct hs_device hs_device;
typedef struct hs_pool hs_pool;

struct hs_comm {
    const hs_ranks *job;
    hs_model model;
    hs_partition partition;
    hs_layout layout;
    const hs_kernels *kernels;
    int worker, workers, position[3];
    int threads; // that this worker commands: more than one with HS_THREADING_LOOP

    hs_team *team;
    int member, team_size;
    hs_idle *idle; // keeps MPI moving, in the member that may call it
    hs_reducer blocking, deferred;
    unsigned shares;

    double *sum; // where the reduction under way will go
    int sum_count;
    double terms[HS_MAX_REDUCED + 1]; // its values and its check term
    uint32_t sums_begun, sum_number;
    int transfers; // under way through MPI

    hs_device *device; // see comm/device/device.h; may be NULL
    hs_gpu gpu;        // of one of several threads; otherwise zeros

    hs_halo *halos;               // the newest
    hs_pool *open_pool;           // see comm/halo/shared.c; may be NULL
    int suspects[HS_FAULT_KINDS]; // 1 + the sender of the first such fault, or 0

    hs_stopwatch watch;
    double allgather_bytes; // that this worker has allocated for the long-range exchange
};

// Counts the time from now on as `phase`.
static inline void hs_phase_enter(hs_comm *comm, hs_phase phase) {
    hs_stopwatch *watch = &comm->watch;
    if (!watch->running || watch->base != HS_PHASE_COMPUTE || watch->phase == phase)
        return;
    const double now = hs_clock();
    watch->seconds[watch->phase] += now - watch->since;
    watch->since = now;
    watch->phase = phase;
    if (watch->profiled) {
        hs_range_end();
        hs_range_begin(hs_phase_names[phase]);
    }
}

static inline void hs_count_traffic(hs_comm *comm, double messages, double bytes) {
    if (!comm->watch.running)
        return;
    comm->watch.messages += messages;
    comm->watch.bytes_sent += bytes;
}

static inline void hs_note_fault(hs_comm *comm, hs_fault fault, int sender) {
    if (!comm->suspects[fault])
        comm->suspects[fault] = 1 + sender;
}

// Counts all time as `phase`, until called with HS_PHASE_COMPUTE.
void hs_phase_hold(hs_comm *comm, hs_phase phase);

// Among the workers of the job or of this node. Not timed.
void hs_comm_reduce(hs_comm *comm, hs_scope scope, hs_reduction reduction, double *values,
                    int count);
void hs_comm_sync(hs_comm *comm, hs_scope scope);
void hs_team_sync(hs_comm *comm);

// Runs `main` on each of the worker's own threads.
void hs_comm_fork(hs_comm *comm, hs_thread_main *main, void *context);

// Zeroes memory from the threads that the first-touch option names.
void hs_comm_touch(hs_comm *comm, void *memory, size_t bytes);
