// How each level of multigrid is smoothed and coarsened, chosen from its matrix. The figures are
// sums over the whole level, so the choices do not depend on the workers.
#pragma once

#include "solvers/preconditioners/spectrum.h"

// Chebyshev steps in a pass over a level. Levels with at most an eighth of the finest's cells take
// HS_MAX_SMOOTHING, which costs little and saves an iteration in fourteen.
enum { HS_FINE_SMOOTHING = 3 };

int hs_smoothing_steps(const hs_partition *partition);

typedef struct {
    int steps, passes;    // a smoothing is so many passes of so many steps
    hs_spectrum spectrum; // the eigenvalues of D⁻¹A that it damps most
    bool coarsest;        // one smoothing solves the level
    int shift[3];         // 1 along the axes that the next level halves
    bool weighted;        // the transfers follow the faces; otherwise they are piecewise constant
    double faces[3];      // of the next level: each axis's greatest face over the mass, roughly
} hs_coarsening;

// Collective. `above` is the next finer level's; for the finest level, only its `faces` are set.
hs_coarsening hs_choose_coarsening(hs_worker *worker, const hs_partition *partition,
                                   const hs_tile *tile, const hs_stencil *A,
                                   const hs_coarsening *above);

// The halo exchanges of a cycle, if the mesh is large and of one material.
int hs_cycle_exchanges(const double max_face[3]);
