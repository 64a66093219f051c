// Halos by persistent sends and receives.
#include "comm/mpi/session.h"

#include <stdlib.h>

typedef struct {
    const hs_traffic *in;
    int count;
    MPI_Request requests[]; // the receives first
} transfer;

static void *create(const hs_traffic *out, const hs_traffic *in) {
    const int count = in->count + out->count;
    transfer *self = hs_calloc(1, sizeof *self + (size_t)count * sizeof(MPI_Request));
    *self = (transfer){in, count};
    for (int n = 0; n < in->count; n++) {
        const hs_message message = in->messages[n];
        MPI_Recv_init(in->buffer + message.offset, hs_mpi_words(message.bytes), HS_MPI_WORD,
                      message.rank, HS_TAG_HALO, hs_mpi_comm(HS_JOB), &self->requests[n]);
    }
    for (int n = 0; n < out->count; n++) {
        const hs_message message = out->messages[n];
        MPI_Send_init(out->buffer + message.offset, hs_mpi_words(message.bytes), HS_MPI_WORD,
                      message.rank, HS_TAG_HALO, hs_mpi_comm(HS_JOB),
                      &self->requests[in->count + n]);
    }
    return self;
}

static void destroy(void *context) {
    transfer *self = context;
    for (int n = 0; n < self->count; n++)
        MPI_Request_free(&self->requests[n]);
    free(self);
}

static const char *start(void *context) {
    transfer *self = context;
    if (self->count > 0)
        MPI_Startall(self->count, self->requests);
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
