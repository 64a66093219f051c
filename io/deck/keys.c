#include "io/deck/keys.h"

#include <fnmatch.h>
#include <limits.h>
#include <math.h>
#include <string.h>

static const char *const geometries[] = {"rectangle", "circle", "circular", "point",
                                         "cuboid",    "sphere", NULL};

static const char other_solver[] =
    "asks for a solver that heatscale does not have; choose one with --solver (mgcg is its "
    "multigrid)";
static const char hydrodynamics[] = "is not supported: heatscale solves heat conduction alone";

#define FLAG(where, value) .kind = HS_KEY_FLAG, .slot = (where), .flag = (value)
#define NUMBER(where, ...) .kind = HS_KEY_NUMBER, .slot = (where), .range = {__VA_ARGS__}
#define REAL(where) NUMBER(where, .low = -INFINITY, .high = INFINITY)
#define POSITIVE(where) NUMBER(where, .low = 0, .high = INFINITY, .open = true)
#define WHOLE(where, least, most) NUMBER(where, .low = (least), .high = (most), .whole = true)
#define COUNT(where, least) WHOLE(where, least, HS_MAX_COUNT)
#define CHOICE(where, names) .kind = HS_KEY_CHOICE, .slot = (where), .choices = (names)
#define IDLE_FLAG FLAG(HS_SLOT_NONE, 0)
#define IDLE_NUMBER REAL(HS_SLOT_NONE)
#define IDLE_WORD .kind = HS_KEY_WORD, .slot = HS_SLOT_NONE

// The first that matches applies.
static const hs_key keys[] = {
    {"state", .kind = HS_KEY_STATE, .slot = HS_SLOTS, .range = {1, HS_MAX_STATES, .whole = true}},
    {"density", POSITIVE(HS_SLOT_DENSITY)},
    {"energy", REAL(HS_SLOT_ENERGY)},
    {"geometry", CHOICE(HS_SLOT_GEOMETRY, geometries)},
    {"radius", NUMBER(HS_SLOT_RADIUS, .low = 0, .high = INFINITY)},
    {"xmin", REAL(HS_SLOT_LO)},
    {"ymin", REAL(HS_SLOT_LO + 1)},
    {"zmin", REAL(HS_SLOT_LO + 2)},
    {"xmax", REAL(HS_SLOT_HI)},
    {"ymax", REAL(HS_SLOT_HI + 1)},
    {"zmax", REAL(HS_SLOT_HI + 2)},
    {"x_cells", COUNT(HS_SLOT_CELLS, 1)},
    {"y_cells", COUNT(HS_SLOT_CELLS + 1, 1)},
    {"z_cells", COUNT(HS_SLOT_CELLS + 2, 1)},

    {"initial_timestep", POSITIVE(HS_SLOT_TIMESTEP)},
    {"timestep_rise", POSITIVE(HS_SLOT_TIMESTEP_RISE)},
    {"max_timestep", POSITIVE(HS_SLOT_MAX_TIMESTEP)},
    {"end_step", COUNT(HS_SLOT_END_STEP, 1)},
    {"end_time", POSITIVE(HS_SLOT_END_TIME)},
    {"tl_coefficient_density", FLAG(HS_SLOT_INVERSE_DENSITY, false)},
    {"coefficient_density", FLAG(HS_SLOT_INVERSE_DENSITY, false), .cpp = true},
    {"tl_coefficient_inverse_density", FLAG(HS_SLOT_INVERSE_DENSITY, true)},
    {"coefficient_inverse_density", FLAG(HS_SLOT_INVERSE_DENSITY, true), .cpp = true},
    {"exchange_fraction", NUMBER(HS_SLOT_EXCHANGE_FRACTION, .low = 0, .high = 1)},
    {"noise", NUMBER(HS_SLOT_NOISE, .low = 0, .high = 1)},

    {"tl_use_cg", FLAG(HS_SLOT_SOLVER, HS_CG)},
    {"use_cg", FLAG(HS_SLOT_SOLVER, HS_CG), .cpp = true},
    {"tl_use_cg_classic", FLAG(HS_SLOT_SOLVER, HS_CG_CLASSIC)},
    {"use_cg_classic", FLAG(HS_SLOT_SOLVER, HS_CG_CLASSIC), .cpp = true},
    {"tl_use_pipecg", FLAG(HS_SLOT_SOLVER, HS_PIPECG)},
    {"use_pipecg", FLAG(HS_SLOT_SOLVER, HS_PIPECG), .cpp = true},
    {"tl_use_jacobi", FLAG(HS_SLOT_SOLVER, HS_JACOBI)},
    {"use_jacobi", FLAG(HS_SLOT_SOLVER, HS_JACOBI), .cpp = true},
    {"tl_use_chebyshev", FLAG(HS_SLOT_SOLVER, HS_CHEBYSHEV)},
    {"use_chebyshev", FLAG(HS_SLOT_SOLVER, HS_CHEBYSHEV), .cpp = true},
    {"tl_use_ppcg", FLAG(HS_SLOT_SOLVER, HS_PPCG)},
    {"use_ppcg", FLAG(HS_SLOT_SOLVER, HS_PPCG), .cpp = true},
    {"tl_use_mgcg", FLAG(HS_SLOT_SOLVER, HS_MGCG)},
    {"use_mgcg", FLAG(HS_SLOT_SOLVER, HS_MGCG), .cpp = true},
    {"tl_preconditioner_type", CHOICE(HS_SLOT_PRECONDITIONER, hs_preconditioner_names)},
    {"tl_eps", POSITIVE(HS_SLOT_EPS)},
    {"eps", POSITIVE(HS_SLOT_EPS), .cpp = true},
    {"tl_max_iters", COUNT(HS_SLOT_MAX_ITERS, 1)},
    {"max_iters", COUNT(HS_SLOT_MAX_ITERS, 1), .cpp = true},
    {"tl_ppcg_inner_steps", WHOLE(HS_SLOT_INNER_STEPS, -1, HS_MAX_INNER_STEPS)},
    {"ppcg_inner_steps", WHOLE(HS_SLOT_INNER_STEPS, -1, HS_MAX_INNER_STEPS), .cpp = true},
    {"halo_depth", WHOLE(HS_SLOT_HALO_DEPTH, 1, HS_MAX_HALO_DEPTH)},

    {"summary_frequency", COUNT(HS_SLOT_SUMMARY_FREQUENCY, 0)},
    {"visit_frequency", COUNT(HS_SLOT_VISIT_FREQUENCY, 0)},
    {"test_problem", COUNT(HS_SLOT_TEST_PROBLEM, 0)},
    {"profiler_on", FLAG(HS_SLOT_PROFILE, true)},
    {"tl_check_result", FLAG(HS_SLOT_TRUE_RESIDUAL, true)},
    {"check_result", FLAG(HS_SLOT_TRUE_RESIDUAL, true), .cpp = true},

    // Another solver is refused only if it is the one that would run.
    {"tl_use_dpcg", FLAG(HS_SLOT_SOLVER, HS_CG), .refusal = other_solver},
    {"use_hypre*", FLAG(HS_SLOT_SOLVER, HS_CG), .refusal = other_solver},
    {"use_petsc*", FLAG(HS_SLOT_SOLVER, HS_CG), .refusal = other_solver},
    {"use_trilinos*", FLAG(HS_SLOT_SOLVER, HS_CG), .refusal = other_solver},
    {"tl_preconditioner_on", FLAG(HS_SLOT_PRECONDITIONER, HS_NO_PRECONDITIONER),
     .refusal = "names no preconditioner; write tl_preconditioner_type=jac_diag or jac_block"},
    {"hydro_on", IDLE_FLAG, .refusal = hydrodynamics},
    {"tea_leaf_off", IDLE_FLAG, .refusal = hydrodynamics},

    {"tl_ch_cg_presteps", IDLE_NUMBER},
    {"presteps", IDLE_NUMBER, .cpp = true},
    {"tl_ch_cg_epslim", IDLE_NUMBER},
    {"epslim", IDLE_NUMBER, .cpp = true},
    {"tl_ch_cg_errswitch", IDLE_FLAG},
    {"errswitch", IDLE_FLAG, .cpp = true},
    {"preconditioner_on", IDLE_FLAG, .cpp = true},
    {"reflective_boundary", IDLE_FLAG},
    {"verbose_on", IDLE_FLAG},
    {"profile_solver", IDLE_FLAG},
    {"hydro_off", IDLE_FLAG},
    {"tea_leaf_on", IDLE_FLAG},
    {"use_*_kernels", IDLE_FLAG},
    {"use_vector_loops", IDLE_FLAG},
    {"num_chunks_per_rank", IDLE_NUMBER, .cpp = true},
    {"tiles_per_*", IDLE_NUMBER},
    {"sub_tiles_per_tile", IDLE_NUMBER},
    {"total_tiles", IDLE_NUMBER},
    {"coarse_solve_*", IDLE_NUMBER},
    {"opencl_usefirst", IDLE_FLAG},
    {"opencl_*", IDLE_WORD},
    {"cuda_device", IDLE_NUMBER},
};

static const hs_key *const keys_end = keys + sizeof keys / sizeof *keys;

const hs_key *hs_key_find(const char *word) {
    for (const hs_key *key = keys; key < keys_end; key++)
        if (*key->name == *word && !fnmatch(key->name, word, 0))
            return key;
    return NULL;
}

const char *hs_key_nearest(const char *word) {
    const char *nearest = NULL;
    int least = INT_MAX;
    for (const hs_key *key = keys; key < keys_end; key++) {
        const int distance = hs_edit_distance(word, key->name);
        if (distance < least && !key->refusal && !strchr(key->name, '*')) {
            least = distance;
            nearest = key->name;
        }
    }
    return nearest;
}

const char *hs_slot_name(int slot) {
    const hs_key *key = keys;
    while (key + 1 < keys_end && key->slot != slot)
        key++;
    return key->name;
}
