#include "comm/halo/shared.h"

#include <stdlib.h>

// A shared window takes long to make and multigrid has dozens of small halos, so they take turns
// at the end of one. All ranks of a node use the same offsets.
struct hs_pool {
    hs_window *window;
    size_t bytes, used;
    int users;
};

enum { POOL_BYTES = 1 << 19 };

// One for a whole team.
struct hs_shared {
    size_t stride; // between the parts of a rank's workers
    char *memory;  // within a rank
    hs_pool *pool; // within a node
    size_t offset;
};

static bool node_wide(const hs_comm *comm) {
    return comm->model.halo == HS_HALO_SHM && comm->job->node_ranks > 1;
}

bool hs_is_near(const hs_comm *comm, int worker) {
    const int rank = worker / comm->team_size;
    return node_wide(comm) ? hs_node_rank_of(rank) >= 0 : rank == comm->job->rank;
}

bool hs_any_near(const hs_comm *comm) {
    return comm->team_size > 1 || node_wide(comm);
}

void hs_near_sync(hs_comm *comm) {
    if (node_wide(comm))
        hs_comm_sync(comm, HS_NODE);
    else
        hs_team_sync(comm);
}

static void take_from_pool(hs_comm *comm, hs_shared *shared, size_t bytes) {
    hs_pool *pool = comm->open_pool;
    if (!pool || pool->used + bytes > pool->bytes) {
        pool = comm->open_pool = hs_calloc(1, sizeof *pool);
        pool->bytes = bytes + POOL_BYTES;
        pool->window = comm->job->net->window_create(pool->bytes);
    }
    shared->pool = pool;
    shared->offset = pool->used;
    pool->used += bytes;
    pool->users++;
}

static void return_to_pool(hs_comm *comm, hs_pool *from) {
    if (--from->users > 0)
        return;
    if (from == comm->open_pool)
        comm->open_pool = NULL;
    comm->job->net->window_destroy(from->window);
    free(from);
}

hs_shared *hs_shared_create(hs_comm *comm, size_t bytes) {
    double stride = (double)hs_round_up((int64_t)bytes, HS_LINE);
    if (node_wide(comm))
        hs_comm_reduce(comm, HS_NODE, HS_MAX, &stride, 1);
    else
        hs_reducer_reduce(&comm->blocking, HS_MAX, &stride, 1);

    hs_shared *shared = NULL;
    if (comm->member == 0) {
        shared = hs_calloc(1, sizeof *shared);
        shared->stride = (size_t)stride;
        const size_t rank_bytes = shared->stride * (size_t)comm->team_size;
        if (node_wide(comm))
            take_from_pool(comm, shared, rank_bytes);
        else
            shared->memory = hs_allocate_lines(rank_bytes);
    }
    return hs_team_share(comm, shared)[0];
}

void hs_shared_destroy(hs_comm *comm, hs_shared *shared) {
    hs_team_sync(comm);
    if (comm->member > 0)
        return;
    if (shared->pool)
        return_to_pool(comm, shared->pool);
    free(shared->memory);
    free(shared);
}

void *hs_shared_part(const hs_comm *comm, const hs_shared *shared, int worker) {
    const size_t offset = shared->offset + shared->stride * (size_t)(worker % comm->team_size);
    if (!shared->pool)
        return shared->memory + offset;
    const int node_rank = hs_node_rank_of(worker / comm->team_size);
    return comm->job->net->window_part(shared->pool->window, node_rank) + offset;
}
