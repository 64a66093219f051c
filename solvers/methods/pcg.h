// Preconditioned CG with every vector stored, for any preconditioner in double precision.
#pragma once

#include "solvers/solver.h"

// Returns z = M⁻¹r, and adds r·z to the region's sum.
typedef void *hs_precondition(hs_worker *worker, void *context, hs_region region, void *r);

// Bytes per cell and iteration outside the preconditioner.
enum { HS_PCG_TRAFFIC = 96 };

// How an iteration's sums are grouped into reductions.
typedef enum {
    HS_ONE_REDUCTION,    // r·r, r·z and z·Az
    HS_TWO_REDUCTIONS,   // r·r and r·z; p·Ap
    HS_THREE_REDUCTIONS, // r·r first, so that a costly preconditioner does not run once too often
} hs_pcg_sums;

// `precondition` is NULL for M = I.
void *hs_pcg_create(hs_worker *worker, hs_precondition *precondition, void *context,
                    hs_pcg_sums sums);

// Has the form of hs_solver's `solve`.
hs_progress hs_pcg_solve(hs_worker *worker, void *state, const hs_goal *goal);

// `cg` with jac_block, whose solves along y do not fit into the one pass.
extern const hs_solver hs_cg_gear;
