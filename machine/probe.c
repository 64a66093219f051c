#include "machine/probe.h"

#include "comm/worker.h"
#include "machine/placement.h"

#include <math.h>

enum {
    ARRAYS = 4,
    ROW = 2000,     // cells, when streaming
    SMALL_EDGE = 8, // of a tile, for the latency of a halo
    LARGE_EDGE = 1024,
    LARGE_DEPTH = 32, // for its bandwidth
    BATCHES = 7,
    MOST_CALLS = 4096 // in a batch
};

static const double batch_seconds = 0.02;
static const double least_array_bytes = 128e6; // of all workers together

typedef struct {
    hs_comm *comm;
    const hs_kernels *kernels;
    hs_region at;
    void *arrays[ARRAYS];
    hs_halo *halo;
} bench;

typedef void action(bench *on);

// The slowest worker's seconds.
static double time_batch(bench *on, action *act, int calls) {
    hs_comm_barrier(on->comm);
    double seconds = -hs_clock();
    for (int n = 0; n < calls; n++)
        act(on);
    on->kernels->wait();
    seconds += hs_clock();
    hs_reduce(on->comm, HS_MAX, &seconds, 1);
    return seconds;
}

// Seconds a call, in the best of several batches. Finding the batch's length is the warm-up.
static double time_call(bench *on, action *act) {
    time_batch(on, act, 1);
    int calls = 1;
    while (calls < MOST_CALLS && time_batch(on, act, calls) < batch_seconds)
        calls *= 2;
    double best = INFINITY;
    for (int n = 0; n < BATCHES; n++)
        best = fmin(best, time_batch(on, act, calls));
    return best / calls;
}

static void read_two(bench *on) {
    on->kernels->dot(&on->at, on->arrays[0], on->arrays[1]);
}

static void update_one(bench *on) {
    on->kernels->axpby(&on->at, 0.5, on->arrays[0], 0.5, on->arrays[1]);
}

static void update_two(bench *on) {
    on->kernels->descend(&on->at, 0.5, on->arrays[0], on->arrays[1], on->arrays[2], on->arrays[3]);
}

// Each array is four times the size of the caches, unless they would take over half the memory.
static int64_t rows_per_worker(hs_comm *comm, double cache_in_use) {
    const hs_ranks *job = comm->job;
    const int sharers = job->node_ranks * comm->team_size;
    double bytes[] = {comm->worker == 0 ? fmax(4 * cache_in_use, least_array_bytes) : 0,
                      -hs_memory_available() / (2.0 * ARRAYS * sharers)};
    hs_reduce(comm, HS_MAX, bytes, 2);
    return (int64_t)ceil(fmin(bytes[0] / comm->workers, -bytes[1]) / (ROW * sizeof(double)));
}

// Writes go only to lines that have just been read, as in the solvers. So the cache fetches no line
// that the count of bytes leaves out.
static double memory_bandwidth(bench *on, double cache_in_use) {
    static const struct {
        action *act;
        int bytes; // a cell
    } mixes[] = {{read_two, 16}, {update_one, 24}, {update_two, 48}};

    const int64_t cells[3] = {ROW, hs_max(rows_per_worker(on->comm, cache_in_use), 1), 1};
    const hs_tile tile = hs_tile_make(2, cells, hs_box_of(cells), 0);
    const size_t bytes = (size_t)tile.size * sizeof(double);
    on->at = (hs_region){&tile, tile.box, hs_comm_allocate(on->comm, HS_MAX_SUMS * sizeof(double))};
    for (int n = 0; n < ARRAYS; n++)
        on->arrays[n] = hs_comm_allocate(on->comm, bytes);

    double best = 0;
    for (size_t n = 0; n < sizeof mixes / sizeof *mixes; n++)
        best = fmax(best, mixes[n].bytes / time_call(on, mixes[n].act));

    for (int n = 0; n < ARRAYS; n++)
        hs_comm_release(on->comm, on->arrays[n], bytes);
    hs_comm_release(on->comm, on->at.sums, HS_MAX_SUMS * sizeof(double));
    on->at = (hs_region){0};
    return best * (double)hs_box_cells(tile.box) * on->comm->workers;
}

static void exchange(bench *on) {
    hs_halo_begin(on->halo, on->arrays);
    hs_halo_end(on->halo, on->arrays);
}

// Times an action on a square tile for each worker, with one field and its halo.
static double time_on_tiles(bench *on, action *act, int edge, int depth) {
    hs_partition partition = on->comm->partition;
    for (int d = 0; d < 2; d++)
        partition.cells[d] = (int64_t)edge * partition.grid[d];
    const hs_box box = hs_partition_box(&partition, on->comm->position);
    const hs_tile tile = hs_tile_make(2, partition.cells, box, depth);
    const size_t bytes = (size_t)tile.size * sizeof(double);
    const hs_halo_shape shape = {&partition, &partition, &tile, &tile,
                                 depth,      false,      1,     sizeof(double)};

    on->at = (hs_region){.tile = &tile, .box = box};
    on->arrays[0] = on->arrays[1] = hs_comm_allocate(on->comm, bytes);
    on->halo = hs_halo_create(on->comm, &shape);
    const double seconds = time_call(on, act);
    hs_halo_destroy(on->halo);
    hs_comm_release(on->comm, on->arrays[0], bytes);
    on->at = (hs_region){0};
    return seconds;
}

static void reduce(bench *on) {
    double sums[HS_CG_SUMS] = {0};
    hs_reduce(on->comm, HS_SUM, sums, HS_CG_SUMS);
}

static void barrier(bench *on) {
    hs_comm_barrier(on->comm);
}

static void nothing(void *context, int thread) {
    (void)context, (void)thread;
}

static void fork_and_join(bench *on) {
    hs_comm_fork(on->comm, nothing, NULL);
}

hs_partition hs_probe_partition(int workers) {
    const int64_t cells[3] = {workers, workers, 1};
    const int any[3] = {0};
    hs_partition partition;
    hs_error error;
    if (!hs_partition_make(&partition, 2, cells, workers, any, &error))
        hs_die("%s", error.message);
    return partition;
}

hs_ceilings hs_probe(hs_comm *comm, double cache_in_use) {
    bench on = {.comm = comm, .kernels = comm->kernels};
    hs_ceilings ceilings = {memory_bandwidth(&on, cache_in_use), NAN, NAN, NAN, NAN, NAN};
    if (comm->workers > 1) {
        const int *grid = comm->partition.grid;
        const int64_t neighbours = hs_min(grid[0] - 1, 2) + hs_min(grid[1] - 1, 2);
        const double bytes = (double)neighbours * LARGE_EDGE * LARGE_DEPTH * sizeof(double);
        ceilings.halo_latency = time_on_tiles(&on, exchange, SMALL_EDGE, 1);
        ceilings.halo_bandwidth = bytes / time_on_tiles(&on, exchange, LARGE_EDGE, LARGE_DEPTH);
        ceilings.reduction_latency = time_call(&on, reduce);
        ceilings.barrier_latency = time_call(&on, barrier);
    }
    if (comm->kernels->on_device)
        ceilings.launch_latency = time_on_tiles(&on, update_one, SMALL_EDGE, 1);
    else if (comm->threads > 1)
        ceilings.launch_latency = time_call(&on, fork_and_join);
    return ceilings;
}
