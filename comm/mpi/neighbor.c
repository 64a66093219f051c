// Halos by one non-blocking neighbourhood collective on a graph communicator.
#include "comm/mpi/session.h"

#include <stdlib.h>
#include <string.h>

// Communicators are slow to make and libraries allow only so many, so halos with the same peers on
// every rank share one.
typedef struct {
    MPI_Comm comm;
    int *peers[2], counts[2]; // out, in
    int users;
} graph;

enum { SHARED_GRAPHS = 64 };

static graph *shared[SHARED_GRAPHS];

typedef struct {
    const hs_traffic *traffic[2]; // out, in
    int *words[2], *offsets[2];
    graph *graph;
    MPI_Request request;
} transfer;

static bool same_peers(const graph *a, const graph *b) {
    for (int way = 0; way < 2; way++)
        if (a->counts[way] != b->counts[way] ||
            memcmp(a->peers[way], b->peers[way], (size_t)a->counts[way] * sizeof(int)) != 0)
            return false;
    return true;
}

static void free_graph(graph *old) {
    free(old->peers[0]);
    free(old->peers[1]);
    free(old);
}

static graph *find_shared(const graph *wanted) {
    double differs[SHARED_GRAPHS];
    for (int n = 0; n < SHARED_GRAPHS; n++)
        differs[n] = !shared[n] || !same_peers(shared[n], wanted);
    hs_mpi_reduce(HS_JOB, HS_MAX, differs, SHARED_GRAPHS);
    for (int n = 0; n < SHARED_GRAPHS; n++)
        if (differs[n] == 0)
            return shared[n];
    return NULL;
}

static void replace_shared(const graph *old, graph *replacement) {
    for (int n = 0; n < SHARED_GRAPHS; n++)
        if (shared[n] == old) {
            shared[n] = replacement;
            return;
        }
}

static graph *acquire_graph(const transfer *self) {
    graph *wanted = hs_calloc(1, sizeof *wanted);
    for (int way = 0; way < 2; way++) {
        wanted->peers[way] = hs_mpi_peers(self->traffic[way]);
        wanted->counts[way] = self->traffic[way]->count;
    }
    graph *found = find_shared(wanted);
    if (found) {
        free_graph(wanted);
        return found;
    }
    // Each edge weighs what the first halo sends along it.
    MPI_Dist_graph_create_adjacent(hs_mpi_comm(HS_JOB), wanted->counts[1], wanted->peers[1],
                                   self->words[1], wanted->counts[0], wanted->peers[0],
                                   self->words[0], MPI_INFO_NULL, false, &wanted->comm);
    replace_shared(NULL, wanted);
    return wanted;
}

static void *create(const hs_traffic *out, const hs_traffic *in) {
    transfer *self = hs_calloc(1, sizeof *self);
    for (int way = 0; way < 2; way++) {
        const hs_traffic *traffic = self->traffic[way] = way ? in : out;
        self->words[way] = hs_calloc((size_t)traffic->count, sizeof(int));
        self->offsets[way] = hs_calloc((size_t)traffic->count, sizeof(int));
        for (int n = 0; n < traffic->count; n++) {
            self->words[way][n] = hs_mpi_words(traffic->messages[n].bytes);
            self->offsets[way][n] = hs_mpi_words(traffic->messages[n].offset);
        }
    }
    self->graph = acquire_graph(self);
    self->graph->users++;
    return self;
}

static void destroy(void *context) {
    transfer *self = context;
    if (--self->graph->users == 0) {
        replace_shared(self->graph, NULL);
        MPI_Comm_free(&self->graph->comm);
        free_graph(self->graph);
    }
    for (int way = 0; way < 2; way++) {
        free(self->words[way]);
        free(self->offsets[way]);
    }
    free(self);
}

static const char *start(void *context) {
    transfer *self = context;
    MPI_Ineighbor_alltoallv(self->traffic[0]->buffer, self->words[0], self->offsets[0], HS_MPI_WORD,
                            self->traffic[1]->buffer, self->words[1], self->offsets[1], HS_MPI_WORD,
                            self->graph->comm, &self->request);
    return self->traffic[1]->buffer;
}

static bool done(void *context) {
    return hs_mpi_test(1, &((transfer *)context)->request);
}

static void finish(void *context) {
    hs_mpi_wait(1, &((transfer *)context)->request);
}

const hs_transport hs_neighbor = {create, destroy, start, done, finish};
