#include "comm/mpi/graph.h"

#include <stdlib.h>
#include <string.h>

// Further graphs work, but are not shared.
enum { MOST_SHARED = 64 };

static hs_graph *shared[MOST_SHARED];

static bool same_peers(const hs_graph *a, const hs_graph *b) {
    for (int way = 0; way < HS_WAYS; way++)
        if (a->counts[way] != b->counts[way] ||
            memcmp(a->peers[way], b->peers[way], (size_t)a->counts[way] * sizeof(int)) != 0)
            return false;
    return true;
}

static hs_graph *find_shared(const hs_graph *wanted) {
    double differs[MOST_SHARED];
    for (int n = 0; n < MOST_SHARED; n++)
        differs[n] = !shared[n] || !same_peers(shared[n], wanted);
    hs_mpi_reduce(HS_JOB, HS_MAX, differs, MOST_SHARED);
    for (int n = 0; n < MOST_SHARED; n++)
        if (differs[n] == 0)
            return shared[n];
    return NULL;
}

static void replace_shared(const hs_graph *old, hs_graph *replacement) {
    for (int n = 0; n < MOST_SHARED; n++)
        if (shared[n] == old) {
            shared[n] = replacement;
            return;
        }
}

static void free_graph(hs_graph *graph) {
    free(graph->peers[HS_OUT]);
    free(graph->peers[HS_IN]);
    free(graph);
}

hs_graph *hs_graph_acquire(const hs_traffic *out, const hs_traffic *in) {
    hs_graph *wanted = hs_calloc(1, sizeof *wanted);
    for (int way = 0; way < HS_WAYS; way++) {
        const hs_traffic *traffic = way == HS_OUT ? out : in;
        wanted->counts[way] = traffic->count;
        wanted->peers[way] = hs_calloc((size_t)traffic->count, sizeof(int));
        for (int n = 0; n < traffic->count; n++)
            wanted->peers[way][n] = traffic->messages[n].rank;
    }
    hs_graph *graph = find_shared(wanted);
    if (graph)
        free_graph(wanted);
    else
        replace_shared(NULL, graph = wanted);
    graph->users++;
    return graph;
}

void *hs_graph_release(hs_graph *graph) {
    if (--graph->users > 0)
        return NULL;
    void *attached = graph->attached;
    replace_shared(graph, NULL);
    free_graph(graph);
    return attached;
}
