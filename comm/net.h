// What comm/ needs of MPI. mpi/ fills the table, or simgrid/ in a simulated job; a build without
// MPI has none. Only a rank's first thread uses it.
#pragma once

#include "comm/job.h"
#include "comm/layout.h"

typedef enum { HS_JOB, HS_NODE } hs_scope;

typedef struct {
    int rank;
    size_t offset, bytes; // multiples of 8
    size_t absent;        // further bytes that it stands for: see hs_link
} hs_message;

// What a rank sends, or receives, in one exchange: a message per peer, by ascending rank.
typedef struct {
    hs_message *messages;
    int count;
    size_t bytes;
    char *buffer;
} hs_traffic;

// One way to move a halo's messages. Every rank makes every call but `done`, even without messages.
typedef struct {
    void *(*create)(const hs_traffic *out, const hs_traffic *in); // these outlive the transfer
    void (*destroy)(void *transfer);
    // Returns where the messages will land, to stay until the next start of any transfer.
    const char *(*start)(void *transfer);
    bool (*done)(void *transfer); // whether `wait` would return at once; not for one-sided
    void (*wait)(void *transfer);
} hs_transport;

// Who holds which cells of the dense mesh. A holder is the lowest of the ranks that it holds for.
typedef struct {
    const hs_partition *partition;
    const hs_layout *layout;
    const int *holder_of; // by rank; NULL if each is its own
} hs_mesh_shares;

// Memory that all ranks of a node can address.
typedef struct hs_window hs_window;

typedef struct {
    int rank, ranks, node_rank, node_ranks;
    char host[72];
    char library[256];
    double (*simulated_clock)(void);

    void (*end)(void);
    void (*be_polite)(void); // from now on, give up the core while waiting; on all ranks or none
    void (*progress)(void);
    bool (*takes_device_buffers)(void); // by the library's own word

    void (*barrier)(hs_scope scope);
    void (*broadcast)(void *bytes, size_t count, int root);
    void (*all_gather)(hs_scope scope, const void *mine, size_t bytes, void *all);
    void (*gather)(const void *mine, size_t bytes, void *all); // to rank 0
    void (*reduce)(hs_scope scope, hs_reduction reduction, double *values, int count);
    void (*sum_begin)(double *values, int count);
    bool (*sum_done)(void);
    void (*sum_wait)(void);

    const hs_transport *transports[HS_HALO_SHM + 1];

    hs_window *(*window_create)(size_t bytes); // this rank's part, untouched
    void (*window_destroy)(hs_window *window);
    char *(*window_part)(hs_window *window, int node_rank); // page-aligned

    // Each rank has put its box into its holder's dense mesh. The holders call this to complete
    // their copies.
    void (*complete_mesh)(double *mesh, const hs_mesh_shares *shares);
} hs_net;

// NULL in a build without MPI.
const hs_net *hs_net_start(int *argc, char ***argv, bool threaded);
