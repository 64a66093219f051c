// What a method provides. To add one: a file that defines an hs_solver, a name in method.h's
// enum, and a row in each of method.c's tables.
#pragma once

#include "solvers/stopping.h"

// Bytes are per cell of the finest mesh.
typedef struct {
    int ghosts;           // layers that the worker's tile needs
    double fields;        // allocated, besides u, b, r, c and the density
    double working_set;   // touched in an iteration
    double traffic;       // read and written in an iteration, if no pass finds its data in cache
    int64_t applications; // of A in an iteration
    double saved;         // the further traffic, if each sweep were a pass of its own
} hs_cost;

typedef struct {
    bool takes_preconditioner;
    bool deep_halo; // takes method.halo_depth steps between exchanges
    hs_cost (*cost)(const hs_method *method, int dims, bool on_device);

    // Once a run. What it takes from the worker is released with the worker.
    void *(*create)(hs_worker *worker);

    // Improves worker->u. On entry worker->r is its residual, and is the solver's to overwrite.
    hs_progress (*solve)(hs_worker *worker, void *state, const hs_goal *goal);
} hs_solver;

extern const hs_solver hs_cg, hs_cg_gear, hs_cg_classic, hs_pipecg, hs_jacobi, hs_chebyshev,
    hs_ppcg, hs_mgcg;

const hs_solver *hs_solver_for(const hs_method *method);
