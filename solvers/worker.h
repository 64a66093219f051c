// What every solver works with: one worker's part of the system A u = b, and the means to compute
// on it and to talk to the other workers.
#pragma once

#include "comm/comm.h"
#include "solvers/method.h"

// Since the worker was opened. An exchange or a reduction counts once, whatever the workers.
typedef struct {
    int64_t operator_applications; // on the finest mesh
    int64_t halo_exchanges, reductions;
    double modelled_bytes;  // the memory traffic of all workers, by the solver's own count
    double unblocked_bytes; // the same, if each application of A were a pass
} hs_counts;

typedef struct hs_resource hs_resource;

typedef struct {
    hs_comm *comm;
    const hs_kernels *kernels;
    hs_method method; // as it runs
    hs_tile tile;
    hs_region all; // the owned cells, summing into the worker's sums
    hs_halo *halo; // of one double field, one layer deep
    hs_operator A;
    double max_face[3]; // no face of the whole mesh is greater
    double *u, *b, *r;
    hs_counts counts;
    hs_resource *resources;
} hs_worker;

// Makes the tile with `ghosts` layers, the halo, u, b and r. The caller fills in A.
void hs_worker_open(hs_worker *worker, hs_comm *comm, const hs_method *method, int ghosts);
void hs_worker_close(hs_worker *worker);

// ---- Resources, zeroed, which live until the worker is closed

void *hs_new_state(hs_worker *worker, size_t bytes);   // on the host
void *hs_new_scalars(hs_worker *worker, size_t bytes); // where kernels read them
void *hs_new_field(hs_worker *worker, const hs_tile *tile, size_t cell_bytes);
double *hs_new_vector(hs_worker *worker);
hs_halo *hs_new_halo(hs_worker *worker, const hs_halo_shape *shape);

// Of one field of the worker's tile, one layer deep.
hs_halo_shape hs_worker_halo_shape(const hs_worker *worker, size_t cell_bytes);
// This worker's tile in a partition.
hs_tile hs_worker_tile(const hs_worker *worker, const hs_partition *partition, int ghosts);

// ---- Sums

// The owned cells, with an operation's sums going to slot `first` and on.
hs_region hs_summing(const hs_worker *worker, int first);
// The owned cells, dropping the sums.
hs_region hs_silent(const hs_worker *worker);

// Reads this worker's first sums and zeroes them.
void hs_take_sums(hs_worker *worker, double *values, int count);
// The same, added up over all workers.
void hs_total(hs_worker *worker, double *values, int count);
double hs_total_one(hs_worker *worker);
// Adds up to HS_MAX_REDUCED values in field memory over all workers, in place. A routine may.
void hs_total_in_fields(hs_worker *worker, double *values, int count);

// ---- Launches

// Work whose operations are the same each time, and that brings nothing to the host. All workers
// prepare and run a routine together.
typedef struct {
    void (*run)(hs_worker *worker, void *context);
    void *context;
    hs_replay replay;
    int64_t halo_exchanges, reductions; // that the recording stands for
} hs_routine;

// Whether the work of a routine goes to the device as one launch.
bool hs_can_replay(const hs_worker *worker);
void hs_routine_prepare(hs_worker *worker, hs_routine *routine); // once, before it is run
void hs_routine_run(hs_worker *worker, hs_routine *routine);
