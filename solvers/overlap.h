// Hides a halo exchange behind the cells that do not need it.
#pragma once

#include "solvers/worker.h"

typedef struct {
    int count;
    hs_region parts[7];
} hs_split;

// Splits the region's box, which holds the tile's, for an operation that reads `reach` layers:
// first the interior, which needs no ghost cell from another worker, then the rim. Where halos are
// not worth hiding, the interior is empty.
hs_split hs_split_region(const hs_worker *worker, hs_region region, int reach);

// The ghost cells that share a face with the tile's own, but for those beyond a wall.
hs_split hs_split_ghosts(const hs_tile *tile);

// Until the next call, each operation on the first of these parts will be repeated on the others,
// so that a device may do them in one launch. A count of 0 ends that.
void hs_group(const hs_kernels *kernels, const hs_region *parts, int count);

// An exchange under way, and the parts of a region that are left to compute:
//
//     hs_overlap overlap = hs_overlap_begin(...);
//     for (const hs_region *at; (at = hs_overlap_next(&overlap));)
//         kernels->apply(at, ...);
typedef struct {
    const hs_kernels *kernels;
    hs_halo *halo;
    void *fields[HS_MAX_HALO_FIELDS];
    hs_split split;
    int done;
} hs_overlap;

// Counts and begins an exchange.
void hs_exchange_begin(hs_worker *worker, hs_halo *halo, void *const from[]);

// Begins the exchange of a field, or of two, in place.
hs_overlap hs_overlap_begin(hs_worker *worker, hs_halo *halo, void *first, void *second,
                            hs_region region, int reach);

// The interior; then, having ended the exchange, each part of the rim; then NULL.
const hs_region *hs_overlap_next(hs_overlap *overlap);

// y = A x on the region, exchanging the halo of x meanwhile. Sums x·Ax.
void hs_apply(hs_worker *worker, hs_region region, double *x, double *y);
