// From a problem to a worker's fields.
#pragma once

#include "solvers/problem.h"
#include "solvers/worker.h"

// Paints the initial state into worker->u and `density`, and makes worker->A and its bounds.
void hs_load_problem(hs_worker *worker, const hs_problem *problem, double *density);
