// Halos by persistent sends and receives.
#include "comm/mpi/session.h"

#include <stdlib.h>

// SimGrid loses a message when a persistent send is restarted before the last one was received. A
// simulated job makes each send afresh, which takes the same simulated time.
typedef struct {
    const hs_traffic *out, *in;
    int count, persistent;
    MPI_Request requests[]; // the receives first
} transfer;

typedef int send_call(const void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *);

static void make_sends(transfer *self, send_call *call) {
    for (int n = 0; n < self->out->count; n++) {
        const hs_message message = self->out->messages[n];
        call(self->out->buffer + message.offset, hs_mpi_words(message.bytes), HS_MPI_WORD,
             message.rank, HS_TAG_HALO, hs_mpi_comm(HS_JOB), &self->requests[self->in->count + n]);
    }
}

static void *create(const hs_traffic *out, const hs_traffic *in) {
    const int count = in->count + out->count;
    transfer *self = hs_calloc(1, sizeof *self + (size_t)count * sizeof(MPI_Request));
    *self = (transfer){out, in, count, HS_SIMULATED ? in->count : count};
    for (int n = 0; n < in->count; n++) {
        const hs_message message = in->messages[n];
        MPI_Recv_init(in->buffer + message.offset, hs_mpi_words(message.bytes), HS_MPI_WORD,
                      message.rank, HS_TAG_HALO, hs_mpi_comm(HS_JOB), &self->requests[n]);
    }
    if (!HS_SIMULATED)
        make_sends(self, MPI_Send_init);
    return self;
}

static void destroy(void *context) {
    transfer *self = context;
    for (int n = 0; n < self->persistent; n++)
        MPI_Request_free(&self->requests[n]);
    free(self);
}

static const char *start(void *context) {
    transfer *self = context;
    if (self->persistent > 0)
        MPI_Startall(self->persistent, self->requests);
    if (HS_SIMULATED)
        make_sends(self, MPI_Isend);
    return self->in->buffer;
}

static bool done(void *context) {
    transfer *self = context;
    return hs_mpi_test(self->count, self->requests);
}

static void finish(void *context) {
    transfer *self = context;
    hs_mpi_wait(self->count, self->requests);
}

const hs_transport hs_p2p = {create, destroy, start, done, finish};
