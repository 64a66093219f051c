// Stored stencils, with the ghost layers that several steps a pass need.
#pragma once

#include "solvers/worker.h"

// Its faces are zero until they are written.
hs_stencil hs_new_stencil(hs_worker *worker, const hs_tile *tile, bool single);
// Ones, ghost cells included.
float *hs_new_mass(hs_worker *worker, const hs_tile *tile);

// The worker's own A, with every face of its owned cells.
hs_stencil hs_assemble_stencil(hs_worker *worker, bool single);

// Copies a stencil's owned cells to every cell and ghost of `to`, which may be the same stencil.
// Of the shape it takes the partitions and tiles.
void hs_spread_stencil(hs_worker *worker, hs_halo_shape shape, const hs_stencil *from,
                       const hs_stencil *to);
