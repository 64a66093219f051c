// Halos by MPI_Put, synchronised with the peers alone (post, start, complete, wait).
#include "comm/mpi/session.h"

#include <sched.h>
#include <stdlib.h>

// A window is slow to make and has one epoch at a time, so a transfer borrows one from its start to
// its end. All ranks borrow in the same order, and so pick the same one.
typedef struct lane {
    MPI_Win window;
    char *memory;
    double bytes;
    bool taken;
    struct lane *next;
} lane;

static lane *lanes;
static int transfers;

typedef struct {
    const hs_traffic *out;
    uint64_t *targets; // by message: its offset in the receiver's window
    MPI_Group senders, receivers;
    double bytes; // the most that any rank receives
    lane *lane;
} transfer;

static lane *add_lane(double bytes) {
    lane *added = hs_calloc(1, sizeof *added);
    *added = (lane){.bytes = bytes, .next = lanes};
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
    return lanes = added;
}

static lane *borrow_lane(double bytes) {
    lane *found = lanes;
    while (found && (found->taken || found->bytes < bytes))
        found = found->next;
    if (!found)
        found = add_lane(bytes);
    found->taken = true;
    return found;
}

static MPI_Group group_of(const hs_traffic *traffic) {
    int *peers = hs_mpi_peers(traffic);
    MPI_Group all, group;
    MPI_Comm_group(hs_mpi_comm(HS_JOB), &all);
    MPI_Group_incl(all, traffic->count, peers, &group);
    MPI_Group_free(&all);
    free(peers);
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
    *self = (transfer){.out = out,
                       .targets = learn_targets(out, in),
                       .senders = group_of(in),
                       .receivers = group_of(out),
                       .bytes = (double)in->bytes};
    hs_mpi_reduce(HS_JOB, HS_MAX, &self->bytes, 1);
    transfers++;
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
    free(self);
    for (transfers--; transfers == 0 && lanes;) {
        lane *old = lanes;
        lanes = old->next;
        MPI_Win_free(&old->window);
        free(old);
    }
}

static const char *start(void *context) {
    transfer *self = context;
    self->lane = borrow_lane(self->bytes);
    MPI_Win window = self->lane->window;
    MPI_Win_post(self->senders, 0, window);
    // MPI_Win_start may spin until the receivers have posted.
    if (hs_mpi_polite())
        hs_mpi_barrier(HS_JOB);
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
    MPI_Win_complete(borrowed->window);
    if (hs_mpi_polite()) {
        int done;
        for (MPI_Win_test(borrowed->window, &done); !done; MPI_Win_test(borrowed->window, &done))
            sched_yield();
    } else {
        MPI_Win_wait(borrowed->window);
    }
    borrowed->taken = false;
}

const hs_transport hs_rma = {create, destroy, start, NULL, finish};
