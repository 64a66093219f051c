// Moves cells between the host and a worker's fields, a bounded chunk at a time.
#pragma once

#include "solvers/problem.h"
#include "solvers/worker.h"

// Dense host memory, x fastest, to and from a box of the tile.
void hs_read_cells(const hs_worker *worker, const double *field, hs_box box, double *values);
void hs_write_cells(const hs_worker *worker, double *field, hs_box box, const double *values);

// Paints the initial state into worker->u and `density`, and makes worker->A and its bounds.
void hs_load_problem(hs_worker *worker, const hs_problem *problem, double *density);
