// Textbook preconditioned CG.
#pragma once

#include "solvers/stopping.h"

// Returns z = M⁻¹r, and adds r·z to the region's sum.
typedef void *hs_precondition(hs_worker *worker, void *context, hs_region region, void *r);

// Bytes per cell and iteration outside the preconditioner.
enum { HS_PCG_TRAFFIC = 96 };

// `precondition` is NULL for M = I. One that is `dear` waits for a reduction of r·r, so as not to
// run once too often; otherwise r·r and r·z travel together.
void *hs_pcg_create(hs_worker *worker, hs_precondition *precondition, void *context, bool dear);

// Has the form of hs_solver's `solve`.
hs_progress hs_pcg_solve(hs_worker *worker, void *state, const hs_goal *goal);
