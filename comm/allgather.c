// The whole field. The workers that share a copy, a rank's or a node's, write their boxes into it,
// and its holder fetches the rest from the other holders.
#include "comm/worker.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

struct hs_allgather {
    hs_comm *comm;
    const hs_tile *tile;
    size_t bytes;
    bool node_wide;    // one copy for several ranks
    hs_window *window; // in member 0
    double *mesh;      // on the host
    int *holder_of;    // by rank, in the holder of a node's copy if there are several nodes
    double *staged;    // a GPU's box, on the host
    double *on_device;
};

static bool holds(const hs_allgather *gather) {
    return gather->comm->member == 0 && (!gather->node_wide || gather->comm->job->node_rank == 0);
}

static int holders(const hs_comm *comm) {
    return comm->model.sharing == HS_SHARING_WINDOW ? comm->job->nodes : comm->job->ranks;
}

static void sync_sharers(const hs_allgather *gather) {
    if (gather->node_wide)
        hs_comm_sync(gather->comm, HS_NODE);
    else
        hs_team_sync(gather->comm);
}

static void *or_die(void *memory, size_t bytes) {
    if (!memory)
        hs_die("out of memory: %.1f MB for the long-range exchange", (double)bytes / 1e6);
    return memory;
}

static double *allocate_mesh(hs_allgather *gather) {
    const hs_comm *comm = gather->comm;
    if (!hs_comm_has_values(comm))
        return NULL;
    if (!gather->node_wide)
        return or_die(comm->kernels->on_device
                          ? comm->kernels->allocate_staging(gather->bytes)
                          : comm->kernels->allocate(gather->bytes, comm->model.huge_pages),
                      gather->bytes);
    gather->window = comm->job->net->window_create(holds(gather) ? gather->bytes : 0);
    void *mesh = comm->job->net->window_part(gather->window, 0);
    madvise(mesh, gather->bytes, comm->model.huge_pages ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
    return mesh;
}

// Everyone reads all over the copy, so its pages are spread evenly over those who share it.
static void touch_share(const hs_allgather *gather) {
    hs_comm *comm = gather->comm;
    const int ranks = gather->node_wide ? comm->job->node_ranks : 1;
    const int rank = gather->node_wide ? comm->job->node_rank : 0;
    const size_t sharers = (size_t)ranks * (size_t)comm->team_size;
    const size_t index = (size_t)rank * (size_t)comm->team_size + (size_t)comm->member;
    if (comm->model.first_touch == HS_TOUCH_OWNER) {
        const size_t lo = gather->bytes * index / sharers,
                     hi = gather->bytes * (index + 1) / sharers;
        hs_comm_touch(comm, (char *)gather->mesh + lo, hi - lo);
    } else if (index == 0) {
        hs_comm_touch(comm, gather->mesh, gather->bytes);
    }
}

// Collective over ranks. Where the nodes are alike, only their holders need a list.
static int *find_holders(const hs_ranks *job) {
    if (!job->even_nodes)
        return hs_ranks_all_gather(HS_JOB, &job->node_members[0], sizeof(int));
    if (job->node_rank > 0)
        return NULL;
    int *holder_of = hs_calloc((size_t)job->ranks, sizeof *holder_of);
    for (int rank = 0; rank < job->ranks; rank++)
        holder_of[rank] = rank - rank % job->node_ranks;
    return holder_of;
}

hs_allgather *hs_allgather_create(hs_comm *comm, const hs_tile *tile) {
    const hs_ranks *job = comm->job;
    hs_allgather *gather = hs_calloc(1, sizeof *gather);
    *gather = (hs_allgather){.comm = comm,
                             .tile = tile,
                             .bytes = sizeof(double) * (size_t)hs_box_cells(hs_box_of(tile->mesh)),
                             .node_wide =
                                 comm->model.sharing == HS_SHARING_WINDOW && job->node_ranks > 1};
    comm->allgather_bytes = holds(gather) ? (double)gather->bytes : 0;
    if (comm->kernels->on_device) {
        gather->on_device = hs_comm_allocate(comm, gather->bytes);
        if (comm->workers == 1)
            return gather;
        const size_t bytes = sizeof(double) * (size_t)hs_max(hs_box_cells(tile->box), 1);
        gather->staged = or_die(comm->kernels->allocate_staging(bytes), bytes);
    }
    gather->mesh = hs_team_share(comm, comm->member == 0 ? allocate_mesh(gather) : NULL)[0];
    if (!comm->kernels->on_device && hs_comm_has_values(comm))
        touch_share(gather);
    if (comm->member == 0 && comm->model.sharing == HS_SHARING_WINDOW && job->nodes > 1)
        gather->holder_of = find_holders(job);
    return gather;
}

void hs_allgather_destroy(hs_allgather *gather) {
    if (!gather)
        return;
    hs_comm *comm = gather->comm;
    hs_team_sync(comm);
    if (gather->window)
        comm->job->net->window_destroy(gather->window);
    else if (gather->staged && comm->member == 0)
        comm->kernels->release_staging(gather->mesh);
    else if (comm->member == 0)
        hs_comm_release(comm, gather->mesh, gather->bytes);
    if (gather->staged)
        comm->kernels->release_staging(gather->staged);
    hs_comm_release(comm, gather->on_device, gather->bytes);
    free(gather->holder_of);
    free(gather);
}

typedef struct {
    const hs_allgather *gather;
    const double *first; // cell of the box
    int64_t row, plane;  // strides
} contribution;

static void copy_rows(void *context, int thread) {
    const contribution *from = context;
    const hs_box box = from->gather->tile->box;
    const int64_t *cells = from->gather->tile->mesh;
    const int64_t height = hs_box_extent(box, 1), threads = from->gather->comm->threads;
    const int64_t rows = hs_box_empty(box) ? 0 : height * hs_box_extent(box, 2);
    for (int64_t n = rows * thread / threads; n < rows * (thread + 1) / threads; n++) {
        const int64_t j = n % height, k = n / height;
        const int64_t row = (box.lo[2] + k) * cells[1] + box.lo[1] + j;
        memcpy(from->gather->mesh + row * cells[0] + box.lo[0],
               from->first + j * from->row + k * from->plane,
               sizeof(double) * (size_t)hs_box_extent(box, 0));
    }
}

static void assemble(const hs_allgather *gather, contribution from) {
    hs_comm *comm = gather->comm;
    sync_sharers(gather); // nobody still reads the last one
    if (hs_comm_has_values(comm))
        hs_comm_fork(comm, copy_rows, &from);
    else
        comm->kernels->pack(&(hs_region){gather->tile, gather->tile->box, NULL}, sizeof(double),
                            from.first, gather->mesh);
    sync_sharers(gather);
    if (holders(comm) == 1)
        return;
    if (holds(gather))
        comm->job->net->complete_mesh(
            gather->mesh, &(hs_mesh_shares){&comm->partition, &comm->layout, gather->holder_of});
    sync_sharers(gather);
}

const double *hs_allgather_begin(hs_allgather *gather, const double *field) {
    const hs_kernels *kernels = gather->comm->kernels;
    const hs_tile *tile = gather->tile;
    kernels->wait();
    hs_phase_hold(gather->comm, HS_PHASE_EXCHANGE);
    if (!kernels->on_device) {
        assemble(gather,
                 (contribution){gather, field + tile->origin, tile->stride[1], tile->stride[2]});
        return gather->mesh;
    }
    const hs_region at = {.tile = tile, .box = tile->box};
    kernels->pack(&at, sizeof *field, field, gather->staged ? gather->staged : gather->on_device);
    if (gather->staged) {
        const int64_t row = hs_box_extent(at.box, 0);
        kernels->wait();
        assemble(gather,
                 (contribution){gather, gather->staged, row, row * hs_box_extent(at.box, 1)});
        kernels->upload(gather->on_device, gather->mesh, gather->bytes);
    }
    return gather->on_device;
}

void hs_allgather_end(hs_allgather *gather) {
    gather->comm->kernels->wait();
    hs_phase_hold(gather->comm, HS_PHASE_COMPUTE);
}
