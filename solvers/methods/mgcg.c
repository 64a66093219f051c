// CG preconditioned by one multigrid V-cycle in single precision (Tatebe, Copper Mountain
// Conference on Multigrid Methods, 1993). With S a smoothing and P the prolongation:
//
//     x = S(0, b)    b_coarse = Pᵀ(b - A x)    z = S(x + P cycle(b_coarse), b)
//
// A level takes two passes over memory and three halo exchanges: smooth and restrict on the way
// down, prolong and smooth on the way up. Both smoothings are the same polynomial in D⁻¹A, which
// shrinks every eigenvalue in (0, 2], so the cycle is symmetric and positive definite.
#include "solvers/methods/mixed_pcg.h"
#include "solvers/overlap.h"
#include "solvers/preconditioners/hierarchy.h"
#include "solvers/preconditioners/spectrum.h"
#include "solvers/solver.h"

#include <math.h>

// By its number of steps, the eigenvalues of D⁻¹A that a smoothing damps most. They belong to the
// errors that are too rough for the coarser level. Those from there up to 2 still shrink.
static const hs_spectrum ROUGH[] = {
    [HS_FINE_SMOOTHING] = {0.52, 1.85}, [HS_MAX_SMOOTHING] = {0.22, 1.85}};

typedef struct {
    hs_level *finest;
    hs_routine cycle;
} multigrid;

// Coarse levels add a third to the finest in 2D and a seventh in 3D, more where cells are oblong.
static hs_cost cost(const hs_method *method, const hs_conditions *given) {
    (void)method;
    const int dims = given->dims;
    const double coarse = 1.0 / ((1 << dims) - 1), vector = 4 * (1 + coarse);
    const double stencil = dims * vector + 4 * coarse, fields = stencil + 3 * vector;
    const double cycle = 2 * stencil + 5 * vector + 8 * coarse;
    // Unblocked, the residual and all steps but one each way read x again, and the steps write it.
    const double saved = (2 * HS_FINE_SMOOTHING - 1) * (stencil + 3 * vector) + vector;
    return (hs_cost){.ghosts = hs_smoothing_ghosts(HS_FINE_SMOOTHING),
                     .fields = fields + 8 + given->tuning->relax_scratch * vector,
                     .working_set = fields + 32,
                     .traffic = given->tuning->mixed_pcg_bytes + cycle,
                     .applications = 2 * HS_FINE_SMOOTHING + 2,
                     .saved = saved,
                     .exchanges = 3 * hs_level_count(given->max_face) - 1,
                     .reductions = 2,
                     .rate = M_LN10};
}

static hs_relaxation smoothing(const hs_level *level, hs_spectrum spectrum, int steps, float *to) {
    hs_relaxation relaxation = {.diagonal = true, .b = level->own->b, .to = to};
    hs_plan_by_roots(spectrum, steps, &relaxation);
    if (level->coarser)
        relaxation.coarse = &level->coarser->given->tile;
    for (int d = 0; d < 3; d++)
        relaxation.shift[d] = level->shift[d];
    return relaxation;
}

// Relaxes a level once `halo` has carried a field from one layout to the other; meanwhile, where
// the two are the same.
static void relax_behind(hs_worker *worker, const hs_level *level, const hs_relaxation *relaxation,
                         double *sums, hs_halo *halo, float *from, float *to) {
    const hs_level_part *own = level->own;
    const hs_region region = {&own->tile, own->tile.box, sums};
    if (from != to) {
        hs_exchange_begin(worker, halo, (void *[]){from});
        hs_halo_end(halo, (void *[]){to});
        worker->kernels->relax(&region, &own->stencil, relaxation);
        return;
    }
    hs_overlap overlap = hs_overlap_begin(worker, halo, to, NULL, region, level->steps + 1);
    for (const hs_region *at; (at = hs_overlap_next(&overlap));)
        worker->kernels->relax(at, &own->stencil, relaxation);
}

// From given->b to own->z.
static void descend_and_return(hs_worker *worker, const hs_level *level, double *sums) {
    const hs_level *coarser = level->coarser;
    if (!coarser) {
        const hs_relaxation solve = smoothing(level, hs_spectrum_of_splitting(level->faces),
                                              HS_MAX_SMOOTHING, level->own->z);
        relax_behind(worker, level, &solve, sums, level->b_halo, level->given->b, level->own->b);
        return;
    }
    hs_relaxation down = smoothing(level, ROUGH[level->steps], level->steps, level->x);
    down.coarse_b = coarser->given->b;
    relax_behind(worker, level, &down, NULL, level->b_halo, level->given->b, level->own->b);

    hs_exchange_begin(worker, level->x_halo, (void *[]){level->x});
    descend_and_return(worker, coarser, NULL);
    hs_halo_end(level->x_halo, (void *[]){level->x});

    hs_relaxation up = smoothing(level, ROUGH[level->steps], level->steps, level->own->z);
    up.from = level->x;
    up.coarse_x = coarser->given->z;
    relax_behind(worker, level, &up, sums, coarser->z_halo, coarser->own->z, coarser->given->z);
}

static void cycle(hs_worker *worker, void *context) {
    const hs_level *finest = ((multigrid *)context)->finest;
    descend_and_return(worker, finest, worker->all.sums);
    if (finest->z_halo) {
        hs_exchange_begin(worker, finest->z_halo, (void *[]){finest->own->z});
        hs_halo_end(finest->z_halo, (void *[]){finest->given->z});
    }
}

// The cycle is a routine, so its r and its sum are fixed: CG's narrow vector and the first slot.
static void *precondition(hs_worker *worker, void *context, hs_region region, void *r) {
    (void)region, (void)r;
    multigrid *mg = context;
    hs_routine_run(worker, &mg->cycle);
    return mg->finest->given->z;
}

// The exchanges of a cycle in their order, without their cells. One-sided halos make a window for
// each exchange that is under way at the same time.
static void rehearse(const hs_level *level) {
    hs_halo_begin(level->b_halo, NULL);
    hs_halo_end(level->b_halo, NULL);
    if (level->coarser) {
        hs_halo_begin(level->x_halo, NULL);
        rehearse(level->coarser);
        hs_halo_end(level->x_halo, NULL);
    }
    if (level->z_halo) {
        hs_halo_begin(level->z_halo, NULL);
        hs_halo_end(level->z_halo, NULL);
    }
}

static void *create(hs_worker *worker) {
    multigrid *mg = hs_new_state(worker, sizeof *mg);
    float *narrow = hs_new_field(worker, &worker->tile, sizeof(float));
    mg->finest = hs_hierarchy_create(worker, narrow);
    mg->cycle = (hs_routine){.run = cycle, .context = mg};
    rehearse(mg->finest);
    hs_routine_prepare(worker, &mg->cycle);
    return hs_mixed_pcg_create(worker, precondition, mg, narrow);
}

const hs_solver hs_mgcg = {.cost = cost, .create = create, .solve = hs_mixed_pcg_solve};
