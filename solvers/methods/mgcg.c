// CG preconditioned by one multigrid V-cycle in single precision (Tatebe, Copper Mountain
// Conference on Multigrid Methods, 1993). With S a smoothing and P the prolongation:
//
//     x = S(0, b)    b_coarse = Pᵀ(b - A x)    z = S(x + P cycle(b_coarse), b)
//
// solvers/preconditioners/v_cycle.c has the cycle, and coarsening.c the choice of S and P.
#include "solvers/methods/mixed_pcg.h"
#include "solvers/preconditioners/v_cycle.h"
#include "solvers/solver.h"

#include <math.h>

typedef struct {
    hs_level *finest;
    hs_routine cycle;
    double extra_bytes; // of a cycle, beyond those in the cost
} multigrid;

// Coarse levels add a third to the finest in 2D and a seventh in 3D, more where cells are oblong.
// The materials are not known yet, so these are the figures of a mesh without gaps, and the traffic
// leaves out what hs_v_cycle_extra_bytes counts.
static hs_cost cost(const hs_method *method, const hs_conditions *given) {
    (void)method;
    const int dims = given->dims;
    const double coarse = 1.0 / ((1 << dims) - 1), vector = 4 * (1 + coarse);
    const double stencil = dims * vector + 4 * coarse, fields = stencil + 3 * vector;
    const double weighted = 2; // the stages and pairs of the coarse levels
    const double cycle = 2 * stencil + 5 * vector + 8 * coarse;
    // Unblocked, the residual and all steps but one each way read x again, and the steps write it.
    const double saved = (2 * HS_FINE_SMOOTHING - 1) * (stencil + 3 * vector) + vector;
    return (hs_cost){.ghosts = hs_smoothing_ghosts(HS_FINE_SMOOTHING),
                     .fields = fields + weighted + 8 + given->tuning->relax_scratch * vector,
                     .working_set = fields + 32,
                     .traffic = given->tuning->mixed_pcg_bytes + cycle,
                     .applications = 2 * HS_FINE_SMOOTHING + 2,
                     .saved = saved,
                     .exchanges = hs_cycle_exchanges(given->max_face) + 1,
                     .reductions = 2,
                     .rate = M_LN10};
}

static void cycle(hs_worker *worker, void *context) {
    hs_v_cycle(worker, ((multigrid *)context)->finest);
}

// The cycle is a routine, so its r and its sum are fixed: CG's narrow vector and the first slot.
static void *precondition(hs_worker *worker, void *context, hs_region region, void *r) {
    (void)region, (void)r;
    multigrid *mg = context;
    hs_routine_run(worker, &mg->cycle);
    worker->counts.modelled_bytes += mg->extra_bytes;
    worker->counts.unblocked_bytes += mg->extra_bytes;
    return mg->finest->given->z;
}

static void *create(hs_worker *worker) {
    multigrid *mg = hs_new_state(worker, sizeof *mg);
    float *narrow = hs_new_field(worker, &worker->tile, sizeof(float));
    mg->finest = hs_hierarchy_create(worker, narrow);
    mg->cycle = (hs_routine){.run = cycle, .context = mg};
    mg->extra_bytes = hs_v_cycle_extra_bytes(mg->finest);
    hs_v_cycle_rehearse(mg->finest);
    hs_routine_prepare(worker, &mg->cycle);
    return hs_mixed_pcg_create(worker, precondition, mg, narrow);
}

const hs_solver hs_mgcg = {.cost = cost, .create = create, .solve = hs_mixed_pcg_solve};
