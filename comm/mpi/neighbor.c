// Halos by one non-blocking neighbourhood collective on a graph communicator.
#include "comm/mpi/graph.h"

#include <stdlib.h>

typedef struct {
    char *buffers[HS_WAYS];
    int *words[HS_WAYS], *offsets[HS_WAYS];
    hs_graph *graph; // with its MPI_Comm attached
    MPI_Request request;
} transfer;

// Each edge weighs what the first halo sends along it.
static MPI_Comm *make_comm(const transfer *self) {
    const hs_graph *graph = self->graph;
    MPI_Comm *comm = hs_calloc(1, sizeof(MPI_Comm));
    MPI_Dist_graph_create_adjacent(hs_mpi_comm(HS_JOB), graph->counts[HS_IN], graph->peers[HS_IN],
                                   self->words[HS_IN], graph->counts[HS_OUT], graph->peers[HS_OUT],
                                   self->words[HS_OUT], MPI_INFO_NULL, false, comm);
    return comm;
}

static void *create(const hs_traffic *out, const hs_traffic *in) {
    transfer *self = hs_calloc(1, sizeof *self);
    for (int way = 0; way < HS_WAYS; way++) {
        const hs_traffic *traffic = way == HS_OUT ? out : in;
        self->buffers[way] = traffic->buffer;
        self->words[way] = hs_calloc((size_t)traffic->count, sizeof(int));
        self->offsets[way] = hs_calloc((size_t)traffic->count, sizeof(int));
        for (int n = 0; n < traffic->count; n++) {
            self->words[way][n] = hs_mpi_words(traffic->messages[n].bytes);
            self->offsets[way][n] = hs_mpi_words(traffic->messages[n].offset);
        }
    }
    self->graph = hs_graph_acquire(out, in);
    if (!self->graph->attached)
        self->graph->attached = make_comm(self);
    return self;
}

static void destroy(void *context) {
    transfer *self = context;
    MPI_Comm *unused = hs_graph_release(self->graph);
    if (unused)
        MPI_Comm_free(unused);
    free(unused);
    for (int way = 0; way < HS_WAYS; way++) {
        free(self->words[way]);
        free(self->offsets[way]);
    }
    free(self);
}

static const char *start(void *context) {
    transfer *self = context;
    MPI_Ineighbor_alltoallv(self->buffers[HS_OUT], self->words[HS_OUT], self->offsets[HS_OUT],
                            HS_MPI_WORD, self->buffers[HS_IN], self->words[HS_IN],
                            self->offsets[HS_IN], HS_MPI_WORD, *(MPI_Comm *)self->graph->attached,
                            &self->request);
    return self->buffers[HS_IN];
}

static bool done(void *context) {
    return hs_mpi_test(1, &((transfer *)context)->request);
}

static void finish(void *context) {
    hs_mpi_wait(1, &((transfer *)context)->request);
}

const hs_transport hs_neighbor = {create, destroy, start, done, finish};
