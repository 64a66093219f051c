// What a solver sees of the other workers. A worker is a rank, or a thread of a rank; it owns one
// box of the mesh. Every worker makes the same calls in the same order, even with an empty box.
#pragma once

#include "comm/partition.h"
#include "kernels/kernels.h"

typedef struct hs_comm hs_comm;

int hs_comm_worker(const hs_comm *comm);
int hs_comm_workers(const hs_comm *comm);
int hs_comm_threads(const hs_comm *comm); // of the whole job, however they form workers
const hs_partition *hs_comm_partition(const hs_comm *comm);
const int *hs_comm_position(const hs_comm *comm); // in the partition's grid

// The table to compute with: the driver's own, or one that spreads each call over threads.
const hs_kernels *hs_comm_kernels(const hs_comm *comm);

// False in a simulated job, whose kernels hold no fields and give every sum as zero.
bool hs_comm_has_values(const hs_comm *comm);

// Zeroed field memory, first touched as the run's options say. Not collective. Dies without memory.
void *hs_comm_allocate(hs_comm *comm, size_t bytes);
void hs_comm_release(hs_comm *comm, void *memory, size_t bytes);

// Lets transfers under way move on, between two kernels.
void hs_comm_progress(hs_comm *comm);

// ---- Halos

// Gives each worker the cells within `depth` of its box in `to`, from whoever owns them in `from`,
// however far off. With the same partition and tile on both sides this is a halo exchange, and a
// worker's own cells stay where they are; with two, it also gathers or scatters a coarse level.
// Cells beyond a wall are left alone.
typedef struct {
    const hs_partition *from, *to;
    const hs_tile *from_tile, *to_tile; // this worker's; they outlive the halo
    int depth;
    bool corners;
    int fields;        // travelling together; at most HS_MAX_HALO_FIELDS
    size_t cell_bytes; // 4 or 8
} hs_halo_shape;

enum { HS_MAX_HALO_FIELDS = 4 };

typedef struct hs_halo hs_halo;

hs_halo *hs_halo_create(hs_comm *comm, const hs_halo_shape *shape);
void hs_halo_destroy(hs_halo *halo); // NULL is fine

// `from` may change once begin returns. Operations between begin and end must leave alone the cells
// of `to` that will be received. Different halos and a reduction may be under way at once. With
// NULL for both lists the messages travel without their cells.
void hs_halo_begin(hs_halo *halo, void *const from[]);
void hs_halo_end(hs_halo *halo, void *const to[]);

// False where an exchange costs less than computing a rim apart from the interior.
bool hs_comm_hides_halos(const hs_comm *comm);

// ---- Reductions of host values, in place. All workers get the same bits.

enum { HS_MAX_REDUCED = 63 };

typedef enum { HS_SUM, HS_MAX } hs_reduction; // to HS_MAX, NaN is infinity

void hs_reduce(hs_comm *comm, hs_reduction reduction, double *values, int count);

// A sum that proceeds behind other work; one at a time.
void hs_reduce_begin(hs_comm *comm, double *values, int count);
void hs_reduce_end(hs_comm *comm);

// A sum of values that lie in field memory, in order with the operations. Where hs_comm_can_record
// holds it does not wait for them.
void hs_reduce_in_fields(hs_comm *comm, double *values, int count);

// ---- Recordings

// Whether operations, halos and hs_reduce_in_fields can be recorded. The same on all workers.
bool hs_comm_can_record(const hs_comm *comm);

typedef struct {
    hs_recording *recording; // for the kernels' `discard`
    double messages, bytes_sent;
} hs_replay;

// Collective, and otherwise as the kernels' `record`, `finish` and `replay`.
void hs_comm_record(hs_comm *comm);
hs_replay hs_comm_finish(hs_comm *comm);
void hs_comm_replay(hs_comm *comm, const hs_replay *replay);

// ---- Checks
//
// Each halo message carries a stamp, and each sum a term whose total is known. A sum with the wrong
// total comes back as NaN. Either fault is remembered.

// Uses each halo and kind of reduction once, so that MPI has made its connections and windows.
void hs_comm_connect(hs_comm *comm);

// Sends values that differ by cell and round through each halo and kind of reduction, and checks
// them all. It may write zeros anywhere in the two `spare` fields, of `spare_bytes` each.
void hs_comm_self_test(hs_comm *comm, void *const spare[2], size_t spare_bytes);

// False on all workers if any has met a fault.
bool hs_comm_is_sound(hs_comm *comm, hs_error *error);

// ---- The whole field, for the long-range exchange

typedef struct hs_allgather hs_allgather;

hs_allgather *hs_allgather_create(hs_comm *comm, const hs_tile *tile);
void hs_allgather_destroy(hs_allgather *gather); // NULL is fine

// Returns the dense mesh, x fastest, where kernels can read it until hs_allgather_end. The time
// from begin to end counts as exchange.
const double *hs_allgather_begin(hs_allgather *gather, const double *field);
void hs_allgather_end(hs_allgather *gather);
