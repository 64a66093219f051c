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
#define SOLVER .kind = HS_KEY_SOLVER, .slot = HS_SLOT_SOLVER
#define OTHER_SOLVER FLAG(HS_SLOT_SOLVER, 0), .refusal = other_solver
#define IDLE .kind = HS_KEY_IDLE, .slot = HS_SLOT_NONE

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
    {"tl_coefficient_inverrse_density",
     FLAG(HS_SLOT_INVERSE_DENSITY, true)}, // older ports' spelling
    {"exchange_fraction", NUMBER(HS_SLOT_EXCHANGE_FRACTION, .low = 0, .high = 1)},
    {"noise", NUMBER(HS_SLOT_NOISE, .low = 0, .high = 1)},

    {"tl_use_*", SOLVER},
    {"use_*", SOLVER, .cpp = true},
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
    {"tl_use_dpcg", OTHER_SOLVER},
    {"use_amgx*", OTHER_SOLVER},
    {"use_hypre*", OTHER_SOLVER},
    {"use_petsc*", OTHER_SOLVER},
    {"use_pgcg", OTHER_SOLVER},
    {"use_trilinos*", OTHER_SOLVER},
    {"tl_preconditioner_on", FLAG(HS_SLOT_PRECONDITIONER, HS_NO_PRECONDITIONER),
     .refusal = "names no preconditioner; write tl_preconditioner_type=jac_diag or jac_block"},
    {"hydro_on", FLAG(HS_SLOT_NONE, 0), .refusal = hydrodynamics},
    {"tea_leaf_off", FLAG(HS_SLOT_NONE, 0), .refusal = hydrodynamics},

    {"tl_ch_cg_presteps", IDLE},
    {"presteps", IDLE, .cpp = true},
    {"tl_ch_cg_epslim", IDLE},
    {"epslim", IDLE, .cpp = true},
    {"tl_ch_cg_errswitch", IDLE},
    {"errswitch", IDLE, .cpp = true},
    {"preconditioner_on", IDLE, .cpp = true},
    {"reflective_boundary", IDLE},
    {"verbose_on", IDLE},
    {"profile_solver", IDLE},
    {"hydro_off", IDLE},
    {"tea_leaf_on", IDLE},
    {"use_*_kernels", IDLE},
    {"use_vector_loops", IDLE},
    {"num_chunks_per_rank", IDLE, .cpp = true},
    {"tiles", IDLE},
    {"tiles_per_*", IDLE},
    {"sub_tiles_per_tile", IDLE},
    {"total_tiles", IDLE},
    {"coarse_solve_*", IDLE},
    {"opencl_usefirst", IDLE},
    {"opencl_*", .kind = HS_KEY_IDLE_WORDS, .slot = HS_SLOT_NONE},
    {"cuda_device", IDLE},
    {"coarse_depth", IDLE},
    {"tl_ppcg_*_eigmin", IDLE},
    {"tl_ppcg_inner_coarse_steps", IDLE},
    {"use_adef2_variant", IDLE},
    {"tl_chebyshev_steps", IDLE},
    {"tl_solver_type", IDLE},
    {"pgcg_cg_iter", IDLE},
    {"use_ft*", IDLE},
    {"with_ft_*", IDLE},
    {"use_recv_ft_*", IDLE},
    {"with_recv_ft_*", IDLE},
    {"xvel", IDLE, .of_state = true},
    {"yvel", IDLE, .of_state = true},
    {"zvel", IDLE, .of_state = true},
};

static const hs_key *const keys_end = keys + sizeof keys / sizeof *keys;

// The key's name, with a solver's in place of the '*' if it is a solver key.
static hs_word spelling(const hs_key *key, int solver) {
    hs_word word = {0};
    hs_append(word.text, sizeof word.text, "%.*s%s", (int)strcspn(key->name, "*"), key->name,
              key->kind == HS_KEY_SOLVER ? hs_solver_names[solver] : "");
    for (char *dash = word.text; (dash = strchr(dash, '-'));)
        *dash = '_';
    return word;
}

// Negative for a solver key and a word that names no solver.
int hs_key_flag(const hs_key *key, const char *word) {
    if (key->kind != HS_KEY_SOLVER)
        return key->flag;
    for (int solver = 0; hs_solver_names[solver]; solver++)
        if (!strcmp(word, spelling(key, solver).text))
            return solver;
    return -1;
}

const hs_key *hs_key_find(const char *word) {
    for (const hs_key *key = keys; key < keys_end; key++)
        if (*key->name == *word && !fnmatch(key->name, word, 0) && hs_key_flag(key, word) >= 0)
            return key;
    return NULL;
}

hs_word hs_key_nearest(const char *word) {
    hs_word nearest = {0};
    int least = INT_MAX;
    for (const hs_key *key = keys; key < keys_end; key++) {
        const bool solvers = key->kind == HS_KEY_SOLVER;
        if (key->refusal || (!solvers && strchr(key->name, '*')))
            continue;
        for (int k = 0; solvers ? hs_solver_names[k] != NULL : k < 1; k++) {
            const hs_word name = spelling(key, k);
            const int distance = hs_edit_distance(word, name.text);
            if (distance < least) {
                least = distance;
                nearest = name;
            }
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
