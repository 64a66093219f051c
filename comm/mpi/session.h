// What the files of mpi/ share. A failed MPI call ends the job, so none is checked.
#pragma once

#include "comm/net.h"

#include <mpi.h>

// Ranks make the same calls in the same order, so one tag for each purpose is enough.
enum { HS_TAG_HALO, HS_TAG_SETUP, HS_TAG_MESH, HS_TAG_UNUSED };

MPI_Comm hs_mpi_comm(hs_scope scope);
bool hs_mpi_polite(void);
void hs_mpi_give_way(void); // between two tests of a polite wait

bool hs_mpi_test(int count, MPI_Request *requests);
void hs_mpi_wait(int count, MPI_Request *requests);
void hs_mpi_barrier(hs_scope scope);
void hs_mpi_reduce(hs_scope scope, hs_reduction reduction, double *values, int count);

// Halos travel as 8-byte words, so that MPI's int counts reach 16 GB.
#define HS_MPI_WORD MPI_UINT64_T
int hs_mpi_words(size_t bytes);

extern const hs_transport hs_p2p, hs_neighbor, hs_rma;

hs_window *hs_window_create(size_t bytes);
void hs_window_destroy(hs_window *window);
char *hs_window_part(hs_window *window, int node_rank);

void hs_ring_complete_mesh(double *mesh, const hs_mesh_shares *shares);
