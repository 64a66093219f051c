// Halos by MPI_Put, synchronised with the peers alone (post, start, complete, wait).
#include "comm/mpi/graph.h"

#include <stdlib.h>

// A window has one epoch at a time, so a transfer borrows one of its graph's from start to finish.
// All ranks borrow in the same order, and so pick the same one. A window never serves two graphs:
// MPICH counts posts without looking at who made them, and hangs if the peers change.
typedef struct lane {
    MPI_Win window;
    char *memory;
    double bytes;
    bool taken;
    struct lane *next;
} lane;

typedef struct {
    const hs_traffic *out;
    uint64_t *targets; // by message: its offset in the receiver's window
    MPI_Group senders, receivers;
    double bytes;    // the most that any rank receives
    hs_graph *graph; // with its list of lanes attached
    lane *lane;
} transfer;

static lane *new_lane(double bytes) {
    lane *added = hs_calloc(1, sizeof *added);
    added->bytes = bytes;
    MPI_Comm comm = hs_mpi_comm(HS_JOB);
    MPI_Errhandler fatal;
    MPI_Comm_get_errhandler(comm, &fatal);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    if (MPI_Win_allocate(hs_round_up((int64_t)bytes + 1, 4096), 1, MPI_INFO_NULL, comm,
                         &added->memory, &added->window) != MPI_SUCCESS)
        hs_die("--halo rma: this MPI cannot make a one-sided window between these ranks; "
               "try --halo p2p");
    MPI_Comm_set_errhandler(comm, fatal);
    MPI_Errhandler_free(&fatal);
    return added;
}

// The oldest that will do, so that exchanges which repeat need no more than in their first turn.
static lane *borrow_lane(hs_graph *graph, double bytes) {
    if (!graph->attached)
        graph->attached = new_lane(bytes);
    lane *found = graph->attached;
    for (; found->taken || found->bytes < bytes; found = found->next)
        if (!found->next)
            found->next = new_lane(bytes);
    found->taken = true;
    return found;
}

static MPI_Group group_of(const hs_graph *graph, int way) {
    MPI_Group all, group;
    MPI_Comm_group(hs_mpi_comm(HS_JOB), &all);
    MPI_Group_incl(all, graph->counts[way], graph->peers[way], &group);
    MPI_Group_free(&all);
    return group;
}

static uint64_t *learn_targets(const hs_traffic *out, const hs_traffic *in) {
    uint64_t *offsets = hs_calloc((size_t)out->count + (size_t)in->count, sizeof *offsets);
    MPI_Request *requests = hs_calloc((size_t)out->count + (size_t)in->count, sizeof(MPI_Request));
    for (int n = 0; n < out->count; n++)
        MPI_Irecv(&offsets[n], 1, MPI_UINT64_T, out->messages[n].rank, HS_TAG_SETUP,
                  hs_mpi_comm(HS_JOB), &requests[n]);
    for (int n = 0; n < in->count; n++) {
        offsets[out->count + n] = in->messages[n].offset;
        MPI_Isend(&offsets[out->count + n], 1, MPI_UINT64_T, in->messages[n].rank, HS_TAG_SETUP,
                  hs_mpi_comm(HS_JOB), &requests[out->count + n]);
    }
    hs_mpi_wait(out->count + in->count, requests);
    free(requests);
    return offsets;
}

static void *create(const hs_traffic *out, const hs_traffic *in) {
    transfer *self = hs_calloc(1, sizeof *self);
    hs_graph *graph = hs_graph_acquire(out, in);
    *self = (transfer){.out = out,
                       .graph = graph,
                       .targets = learn_targets(out, in),
                       .senders = group_of(graph, HS_IN),
                       .receivers = group_of(graph, HS_OUT),
                       .bytes = (double)in->bytes};
    hs_mpi_reduce(HS_JOB, HS_MAX, &self->bytes, 1);
    return self;
}

static void free_group(MPI_Group *group) {
    if (*group != MPI_GROUP_EMPTY)
        MPI_Group_free(group);
}

static void destroy(void *context) {
    transfer *self = context;
    free_group(&self->senders);
    free_group(&self->receivers);
    free(self->targets);
    for (lane *unused = hs_graph_release(self->graph), *next; unused; unused = next) {
        next = unused->next;
        MPI_Win_free(&unused->window);
        free(unused);
    }
    free(self);
}

// MPI_Win_start and MPI_Win_complete may spin until the peers answer, and cannot be tested. On a
// crowded node, first wait in a way that lets them run.
static void let_others_catch_up(void) {
    if (hs_mpi_polite())
        hs_mpi_barrier(HS_JOB);
}

static const char *start(void *context) {
    transfer *self = context;
    self->lane = borrow_lane(self->graph, self->bytes);
    MPI_Win window = self->lane->window;
    MPI_Win_post(self->senders, 0, window);
    let_others_catch_up();
    MPI_Win_start(self->receivers, 0, window);
    for (int n = 0; n < self->out->count; n++) {
        const hs_message message = self->out->messages[n];
        const int words = hs_mpi_words(message.bytes);
        MPI_Put(self->out->buffer + message.offset, words, HS_MPI_WORD, message.rank,
                (MPI_Aint)self->targets[n], words, HS_MPI_WORD, window);
    }
    return self->lane->memory;
}

static void finish(void *context) {
    lane *borrowed = ((transfer *)context)->lane;
    let_others_catch_up();
    MPI_Win_complete(borrowed->window);
    if (hs_mpi_polite()) {
        int done;
        for (MPI_Win_test(borrowed->window, &done); !done; MPI_Win_test(borrowed->window, &done))
            hs_mpi_give_way();
    } else {
        MPI_Win_wait(borrowed->window);
    }
    borrowed->taken = false;
}

const hs_transport hs_rma = {create, destroy, start, NULL, finish};
