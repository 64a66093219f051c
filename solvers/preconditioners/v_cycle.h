// One multigrid V-cycle in single precision. Its operations are the same every time.
#pragma once

#include "solvers/preconditioners/hierarchy.h"

// From the finest level's given->b to its given->z. Adds b·z to the worker's first sum.
void hs_v_cycle(hs_worker *worker, const hs_level *finest);

// The exchanges of a cycle in their order, without their cells. One-sided halos make a window for
// each exchange that is under way at the same time.
void hs_v_cycle_rehearse(const hs_level *finest);

// What a cycle moves on the whole mesh beyond two passes a level.
double hs_v_cycle_extra_bytes(const hs_level *finest);
