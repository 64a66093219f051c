#include "solvers/solver.h"

const char *const hs_solver_names[] = {"cg",        "cg-classic", "pipecg", "jacobi",
                                       "chebyshev", "ppcg",       "mgcg",   NULL};
const char *const hs_preconditioner_names[] = {"none", "jac_diag", "jac_block", NULL};
const char *const hs_criterion_names[] = {"relative", "absolute", NULL};
const char *const hs_cg_form_names[] = {"auto", "keep", "recompute", NULL};

static const hs_solver *const SOLVERS[HS_SOLVER_COUNT] = {
    [HS_CG] = &hs_cg,         [HS_CG_CLASSIC] = &hs_cg_classic, [HS_PIPECG] = &hs_pipecg,
    [HS_JACOBI] = &hs_jacobi, [HS_CHEBYSHEV] = &hs_chebyshev,   [HS_PPCG] = &hs_ppcg,
    [HS_MGCG] = &hs_mgcg,
};

const hs_solver *hs_solver_for(const hs_method *method) {
    if (method->solver == HS_CG && method->preconditioner == HS_JAC_BLOCK)
        return &hs_cg_gear;
    return SOLVERS[method->solver];
}

bool hs_method_check(const hs_method *method, hs_error *error) {
    if (method->preconditioner != HS_NO_PRECONDITIONER &&
        !hs_solver_for(method)->takes_preconditioner)
        return hs_fail(
            error, HS_EXIT_INPUT, "solver %s brings its own preconditioner and cannot take %s",
            hs_solver_names[method->solver], hs_preconditioner_names[method->preconditioner]);
    return true;
}
