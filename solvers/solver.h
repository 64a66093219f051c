// What a method provides. To add one: a file in methods/ that defines an hs_solver, and a line in
// HS_SOLVERS.
#pragma once

#include "solvers/preconditioners/spectrum.h"
#include "solvers/stopping.h"

// What a solver may base its choices and its cost on. None of it depends on how the threads form
// workers, so every programming model runs the same algorithm on the same cores.
typedef struct {
    int dims;
    double max_face[3];
    int threads;        // of the whole job
    double cells;       // for each thread
    double cache_bytes; // for each thread; NaN before a run
    const hs_tuning *tuning;
} hs_conditions;

// Of one iteration. Bytes are per cell of the finest mesh.
typedef struct {
    int ghosts;           // layers that the worker's tile needs
    double fields;        // allocated, besides u, b, r, c and the density
    double working_set;   // touched
    double traffic;       // read and written, if no pass finds its data in cache
    double saved;         // the further traffic, if each application of A were a pass of its own
    int64_t applications; // of A
    // These serve estimates made before a run, which itself counts what happens.
    double exchanges, reductions;
    double rate; // the logarithm of the factor by which the residual falls
} hs_cost;

// The rate of CG and of Chebyshev iteration.
static inline double hs_cg_rate(const hs_method *method, const hs_conditions *given) {
    return hs_chebyshev_rate(hs_spectrum_of_faces(given->max_face, method->preconditioner));
}

typedef struct hs_solver hs_solver;

struct hs_solver {
    hs_solver_settings takes;
    const hs_solver *for_jac_block; // stands in with that preconditioner; may be NULL

    // Fills in the settings that the user left open; may be NULL.
    hs_method (*choose)(hs_method method, const hs_conditions *given);
    hs_cost (*cost)(const hs_method *method, const hs_conditions *given);

    // Once a run. What it takes from the worker is released with the worker.
    void *(*create)(hs_worker *worker);

    // Improves worker->u. On entry worker->r is its residual, and is the solver's to overwrite.
    hs_progress (*solve)(hs_worker *worker, void *state, const hs_goal *goal);
};

#define HS_DECLARE_SOLVER(id, solver, name) extern const hs_solver solver;
HS_SOLVERS(HS_DECLARE_SOLVER)

const hs_solver *hs_solver_for(const hs_method *method);

// The method as it will run: open settings are chosen, and those without a use are cleared.
hs_method hs_method_settle(hs_method method, const hs_conditions *given);
