// Who sends to whom. Communicators and windows are slow to make and libraries allow only so many,
// so halos with the same peers on every rank share a graph, and what a transport attaches to it.
#pragma once

#include "comm/mpi/session.h"

enum { HS_OUT, HS_IN, HS_WAYS };

typedef struct {
    int *peers[HS_WAYS], counts[HS_WAYS];
    int users;
    void *attached; // NULL in a new graph
} hs_graph;

// Collective.
hs_graph *hs_graph_acquire(const hs_traffic *out, const hs_traffic *in);

// Returns what is attached if this was the last user, else NULL.
void *hs_graph_release(hs_graph *graph);
