#include "solvers/solver.h"

#define NAME(id, solver, name) name,
#define ADDRESS(id, solver, name) &(solver),

const char *const hs_solver_names[] = {HS_SOLVERS(NAME) NULL};
const char *const hs_preconditioner_names[] = {"none", "jac_diag", "jac_block", NULL};
const char *const hs_criterion_names[] = {"relative", "absolute", NULL};
const char *const hs_cg_form_names[] = {"auto", "keep", "recompute", NULL};

static const hs_solver *const SOLVERS[] = {HS_SOLVERS(ADDRESS)};

const hs_solver *hs_solver_for(const hs_method *method) {
    const hs_solver *solver = SOLVERS[method->solver];
    return method->preconditioner == HS_JAC_BLOCK && solver->for_jac_block ? solver->for_jac_block
                                                                           : solver;
}

hs_solver_settings hs_solver_takes(hs_solver_id solver) {
    return SOLVERS[solver]->takes;
}

bool hs_method_check(const hs_method *method, hs_error *error) {
    if (method->preconditioner != HS_NO_PRECONDITIONER &&
        !hs_solver_takes(method->solver).preconditioner)
        return hs_fail(
            error, HS_EXIT_INPUT, "solver %s brings its own preconditioner and cannot take %s",
            hs_solver_names[method->solver], hs_preconditioner_names[method->preconditioner]);
    return true;
}

hs_method hs_method_settle(hs_method method, const hs_conditions *given) {
    const hs_solver *solver = hs_solver_for(&method);
    if (!solver->takes.halo_depth || method.preconditioner == HS_JAC_BLOCK)
        method.halo_depth = 1;
    if (!solver->takes.inner_steps)
        method.inner_steps = 0;
    if (!solver->takes.cg_form)
        method.cg_form = HS_CG_AUTO;
    return solver->choose ? solver->choose(method, given) : method;
}
