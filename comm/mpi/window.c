// MPI-3 shared windows.
#include "comm/mpi/session.h"

#include <stdlib.h>
#include <unistd.h>

struct hs_window {
    MPI_Win handle;
};

// Parts on pages of their own can each lie on their owner's NUMA node.
hs_window *hs_window_create(size_t bytes) {
    hs_window *window = hs_calloc(1, sizeof *window);
    const int64_t page = sysconf(_SC_PAGESIZE);
    void *own;
    MPI_Win_allocate_shared(bytes ? hs_round_up((int64_t)bytes, page) + page : 0, 1, MPI_INFO_NULL,
                            hs_mpi_comm(HS_NODE), &own, &window->handle);
    return window;
}

void hs_window_destroy(hs_window *window) {
    hs_mpi_barrier(HS_NODE); // another rank may still be reading
    MPI_Win_free(&window->handle);
    free(window);
}

// Mappings start on a page, so every rank rounds up to the same place.
char *hs_window_part(hs_window *window, int node_rank) {
    MPI_Aint bytes;
    int unit;
    char *part;
    MPI_Win_shared_query(window->handle, node_rank, &bytes, &unit, &part);
    return part + -(uintptr_t)part % (uintptr_t)sysconf(_SC_PAGESIZE);
}
