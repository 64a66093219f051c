// The whole field. The workers that share a copy, a rank's or a node's, write their boxes into it,
// and its holder fetches the rest from the other holders.
#include "comm/worker.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

struct hs_whole {
    hs_comm *comm;
    const hs_tile *tile;
    size_t bytes;
    bool node_wide;    // one copy for several ranks
    hs_window *window; // in member 0
    double *mesh;      // on the host
    hs_box *boxes;     // by rank, in a holder that is not the only one
    double *staged;    // a GPU's box, on the host
    double *on_device;
};

static bool holds(const hs_whole *whole) {
    return whole->comm->member == 0 && (!whole->node_wide || whole->comm->job->node_rank == 0);
}

static int holders(const hs_comm *comm) {
    return comm->model.sharing == HS_SHARING_WINDOW ? comm->job->nodes : comm->job->ranks;
}

static void meet_sharers(const hs_whole *whole) {
    if (whole->node_wide)
        hs_comm_meet(whole->comm, HS_NODE);
    else
        hs_team_meet(whole->comm);
}

static void *or_die(void *memory, size_t bytes) {
    if (!memory)
        hs_die("out of memory: %.1f MB for the long-range exchange", (double)bytes / 1e6);
    return memory;
}

static double *allocate_mesh(hs_whole *whole) {
    const hs_comm *comm = whole->comm;
    if (!whole->node_wide)
        return or_die(comm->kernels->on_device
                          ? comm->kernels->allocate_staging(whole->bytes)
                          : comm->kernels->allocate(whole->bytes, comm->model.huge_pages),
                      whole->bytes);
    whole->window = comm->job->net->window_create(holds(whole) ? whole->bytes : 0);
    void *mesh = comm->job->net->window_part(whole->window, 0);
    madvise(mesh, whole->bytes, comm->model.huge_pages ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
    return mesh;
}

// Everyone reads all over the copy, so its pages are spread evenly over those who share it.
static void touch_share(const hs_whole *whole) {
    hs_comm *comm = whole->comm;
    const int ranks = whole->node_wide ? comm->job->node_ranks : 1;
    const int rank = whole->node_wide ? comm->job->node_rank : 0;
    const size_t sharers = (size_t)ranks * (size_t)comm->team_size;
    const size_t index = (size_t)rank * (size_t)comm->team_size + (size_t)comm->member;
    if (comm->model.first_touch == HS_TOUCH_OWNER) {
        const size_t lo = whole->bytes * index / sharers, hi = whole->bytes * (index + 1) / sharers;
        hs_comm_touch(comm, (char *)whole->mesh + lo, hi - lo);
    } else if (index == 0) {
        hs_comm_touch(comm, whole->mesh, whole->bytes);
    }
}

hs_whole *hs_whole_create(hs_comm *comm, const hs_tile *tile) {
    const hs_ranks *job = comm->job;
    hs_whole *whole = hs_calloc(1, sizeof *whole);
    *whole =
        (hs_whole){.comm = comm,
                   .tile = tile,
                   .bytes = sizeof(double) * (size_t)hs_box_cells(hs_box_of(tile->mesh)),
                   .node_wide = comm->model.sharing == HS_SHARING_WINDOW && job->node_ranks > 1};
    comm->whole_bytes = holds(whole) ? (double)whole->bytes : 0;
    if (comm->kernels->on_device) {
        whole->on_device = hs_comm_allocate(comm, whole->bytes);
        if (comm->workers == 1)
            return whole;
        const size_t bytes = sizeof(double) * (size_t)hs_max(hs_box_cells(tile->box), 1);
        whole->staged = or_die(comm->kernels->allocate_staging(bytes), bytes);
    }
    whole->mesh = hs_team_share(comm, comm->member == 0 ? allocate_mesh(whole) : NULL)[0];
    if (!comm->kernels->on_device)
        touch_share(whole);
    if (holds(whole) && holders(comm) > 1) {
        whole->boxes = hs_calloc((size_t)job->ranks, sizeof(hs_box));
        for (int rank = 0; rank < job->ranks; rank++)
            whole->boxes[rank] = hs_layout_rank_box(&comm->layout, &comm->partition, rank);
    }
    return whole;
}

void hs_whole_destroy(hs_whole *whole) {
    if (!whole)
        return;
    hs_comm *comm = whole->comm;
    hs_team_meet(comm);
    if (whole->window)
        comm->job->net->window_destroy(whole->window);
    else if (whole->staged)
        comm->kernels->release_staging(whole->mesh);
    else if (comm->member == 0)
        hs_comm_release(comm, whole->mesh, whole->bytes);
    if (whole->staged)
        comm->kernels->release_staging(whole->staged);
    hs_comm_release(comm, whole->on_device, whole->bytes);
    free(whole->boxes);
    free(whole);
}

typedef struct {
    const hs_whole *whole;
    const double *first; // cell of the box
    int64_t row, plane;  // strides
} contribution;

static void copy_rows(void *context, int thread) {
    const contribution *from = context;
    const hs_box box = from->whole->tile->box;
    const int64_t *cells = from->whole->tile->mesh;
    const int64_t height = hs_box_extent(box, 1), threads = from->whole->comm->threads;
    const int64_t rows = hs_box_empty(box) ? 0 : height * hs_box_extent(box, 2);
    for (int64_t n = rows * thread / threads; n < rows * (thread + 1) / threads; n++) {
        const int64_t j = n % height, k = n / height;
        const int64_t row = (box.lo[2] + k) * cells[1] + box.lo[1] + j;
        memcpy(from->whole->mesh + row * cells[0] + box.lo[0],
               from->first + j * from->row + k * from->plane,
               sizeof(double) * (size_t)hs_box_extent(box, 0));
    }
}

static void assemble(const hs_whole *whole, contribution from) {
    hs_comm *comm = whole->comm;
    meet_sharers(whole); // nobody still reads the last one
    hs_comm_fork(comm, copy_rows, &from);
    meet_sharers(whole);
    if (holders(comm) == 1)
        return;
    if (holds(whole))
        comm->job->net->complete_mesh(
            whole->mesh, whole->tile->mesh, whole->boxes,
            comm->model.sharing == HS_SHARING_WINDOW ? comm->job->leader_of : NULL);
    meet_sharers(whole);
}

const double *hs_whole_begin(hs_whole *whole, const double *field) {
    const hs_kernels *kernels = whole->comm->kernels;
    const hs_tile *tile = whole->tile;
    kernels->wait();
    hs_phase_hold(whole->comm, HS_PHASE_EXCHANGE);
    if (!kernels->on_device) {
        assemble(whole,
                 (contribution){whole, field + tile->origin, tile->stride[1], tile->stride[2]});
        return whole->mesh;
    }
    const hs_region at = {.tile = tile, .box = tile->box};
    kernels->pack(&at, sizeof *field, field, whole->staged ? whole->staged : whole->on_device);
    if (whole->staged) {
        const int64_t row = hs_box_extent(at.box, 0);
        kernels->wait();
        assemble(whole, (contribution){whole, whole->staged, row, row * hs_box_extent(at.box, 1)});
        kernels->upload(whole->on_device, whole->mesh, whole->bytes);
    }
    return whole->on_device;
}

void hs_whole_end(hs_whole *whole) {
    whole->comm->kernels->wait();
    hs_phase_hold(whole->comm, HS_PHASE_COMPUTE);
}
