// What depends on a cell's place in the deck, and so is the same in each mirrored copy of it.
#pragma once

#include "solvers/problem.h"
#include "solvers/worker.h"

// Multiplies each value of a dense box, x fastest, by 1 + noise h, with h a hash in [-1, 1).
void hs_add_noise(const hs_problem *problem, hs_box box, double *u);

// This worker's part of Σ w u, where w in (0, 1] differs between blocks of the deck's mesh.
double hs_weighted_sum(hs_worker *worker, const hs_problem *problem);
