// CG in double precision around a preconditioner in single.
#pragma once

#include "solvers/methods/pcg.h"

// The preconditioner's r is always `narrow`, a float field of the worker's tile.
void *hs_mixed_pcg_create(hs_worker *worker, hs_precondition *precondition, void *context,
                          float *narrow);

// Has the form of hs_solver's `solve`.
hs_progress hs_mixed_pcg_solve(hs_worker *worker, void *state, const hs_goal *goal);
