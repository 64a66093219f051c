// How each step's system is solved, and when to stop.
#pragma once

#include "kernels/kernels.h"

// The registry of solvers: the identifier, the hs_solver and the name that users type.
#define HS_SOLVERS(X)                                                                              \
    X(HS_CG, hs_cg, "cg")                                                                          \
    X(HS_CG_CLASSIC, hs_cg_classic, "cg-classic")                                                  \
    X(HS_PIPECG, hs_pipecg, "pipecg")                                                              \
    X(HS_CACG, hs_cacg, "cacg")                                                                    \
    X(HS_JACOBI, hs_jacobi, "jacobi")                                                              \
    X(HS_CHEBYSHEV, hs_chebyshev, "chebyshev")                                                     \
    X(HS_PPCG, hs_ppcg, "ppcg")                                                                    \
    X(HS_MGCG, hs_mgcg, "mgcg")

#define HS_SOLVER_ID(id, solver, name) id,
typedef enum { HS_SOLVERS(HS_SOLVER_ID) HS_SOLVER_COUNT } hs_solver_id;

typedef enum { HS_RELATIVE, HS_ABSOLUTE } hs_criterion;

// Whether cg stores A p and the faces, or computes them again.
typedef enum { HS_CG_AUTO, HS_CG_KEEP, HS_CG_RECOMPUTE } hs_cg_form;

enum { HS_MAX_HALO_DEPTH = 64, HS_MAX_INNER_STEPS = 10000 };

typedef struct {
    hs_solver_id solver;
    hs_preconditioner preconditioner;
    hs_criterion criterion;
    double eps;        // an absolute one is for the deck before mirroring
    double accuracy;   // of U, relative, which the run must also reach; 0 if the user gave eps
    int64_t max_iters; // 0: a cap that no converging solve meets
    int64_t fixed_iterations; // above 0: exactly so many a step, converged or not
    int inner_steps;          // of ppcg; 0: chosen from the spectrum
    int halo_depth;           // steps an exchange of jacobi, chebyshev and ppcg; 0: chosen
    hs_cg_form cg_form;       // once chosen, HS_CG_AUTO stands for a solver without forms
    bool history;             // keep the residuals of the first step
} hs_method;

// Names as users type them, indexed by the enums and ended by NULL.
extern const char *const hs_solver_names[];
extern const char *const hs_preconditioner_names[];
extern const char *const hs_criterion_names[];
extern const char *const hs_cg_form_names[];

// The settings that a solver has a use for.
typedef struct {
    bool preconditioner, halo_depth, inner_steps, cg_form;
} hs_solver_settings;

hs_solver_settings hs_solver_takes(hs_solver_id solver);

// Refuses a solver and a preconditioner that make no sense together.
bool hs_method_check(const hs_method *method, hs_error *error);
