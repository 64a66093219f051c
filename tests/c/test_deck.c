// What decks mean, and how bad ones are refused.
#include "io/answers.h"
#include "io/deck/deck.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

// Two lines, so that what follows is on line 3.
#define BASE "state 1 density=2 energy=3\nend_step=4\n"
#define STATE "state 2 density=1 energy=1 "

#define PIPE                                                                                       \
    "state 1 density=100 energy=1d-4\n"                                                            \
    "state 2 density=.1 energy=25 geometry=rectangle xmin=0 xmax=1 ymin=1 ymax=2\n"                \
    "state 3 density=.1 energy=.1 geometry=rectangle xmin=1 xmax=6 ymin=1 ymax=2\n"                \
    "state 4 density=.1 energy=.1 geometry=rectangle xmin=5 xmax=6 ymin=1 ymax=8\n"                \
    "state 5 density=.1 energy=.1 geometry=rectangle xmin=5 xmax=10 ymin=7 ymax=8\n"               \
    "xmax=10 ymax=10 x_cells=250 y_cells=250 initial_timestep=0.004 end_step=10\n"

static hs_deck deck; // the latest that was read

static const hs_deck *read_with(const char *text, hs_overrides overrides) {
    hs_error error;
    hs_deck_free(&deck);
    if (!hs_deck_parse(&deck, "tea.in", text, &overrides, &error))
        fail_msg("%s", error.message);
    return &deck;
}

static const hs_deck *read_deck(const char *text) {
    return read_with(text, (hs_overrides){0});
}

static void assert_refused(const char *text, hs_overrides overrides, const char *message) {
    hs_deck refused;
    hs_error error;
    if (hs_deck_parse(&refused, "tea.in", text, &overrides, &error))
        fail_msg("accepted: %s", text);
    if (!strstr(error.message, message))
        fail_msg("\"%s\" lacks \"%s\"", error.message, message);
    assert_int_equal(error.status, HS_EXIT_INPUT);
}

static void defaults_are_cg_to_a_relative_tolerance(void **state) {
    (void)state;
    read_deck(BASE);
    assert_true(deck.method.solver == HS_CG && deck.method.criterion == HS_RELATIVE);
    assert_true(deck.method.eps == 1e-10 && deck.method.max_iters == 0);
    assert_true(deck.problem.dims == 2 && deck.problem.timestep == 0.1);
    assert_true(deck.problem.cells[0] == 10 && deck.problem.cells[2] == 1);
    assert_true(deck.problem.lo[1] == 0 && deck.problem.hi[1] == 100);
    assert_string_equal(deck.note, "");
}

static void the_key_of_the_tolerance_picks_the_criterion(void **state) {
    (void)state;
    assert_int_equal(read_deck(BASE "tl_eps=1e-9")->method.criterion, HS_RELATIVE);
    assert_int_equal(deck.dialect, HS_DIALECT_FORTRAN);
    assert_int_equal(read_deck(BASE "eps=1e-9")->method.criterion, HS_ABSOLUTE);
    assert_int_equal(deck.dialect, HS_DIALECT_CPP);
    read_with(BASE "eps=1e-9", (hs_overrides){.eps = 1e-3});
    assert_true(deck.method.criterion == HS_ABSOLUTE && deck.method.eps == 1e-3);
}

static void the_first_limit_ends_the_run(void **state) {
    (void)state;
    static const struct {
        const char *keys;
        int64_t steps;
    } cases[] = {
        {"end_step=5000", 5000},
        {"end_time=2 initial_timestep=0.25", 8},
        {"end_time=0.07 initial_timestep=0.01", 7}, // the quotient is 7.000000000000001
        {"end_time=0.3 initial_timestep=0.1", 3},   // and here 2.9999999999999996
        {"end_time=0.31 initial_timestep=0.1", 4},
        {"end_time=1e-9", 1},
        {"end_time=1 end_step=3", 3},
        {"end_time=1 end_step=30", 10},
        {"end_time=1e300 end_step=30", 30},
    };
    for (size_t k = 0; k < COUNT(cases); k++) {
        char text[128];
        snprintf(text, sizeof text, "state 1 density=1\n%s", cases[k].keys);
        assert_int_equal(read_deck(text)->steps, cases[k].steps);
        assert_int_equal(read_with(text, (hs_overrides){.steps = 77})->steps, 77);
    }
}

static void a_z_cells_line_extrudes_a_flat_deck(void **state) {
    (void)state;
    read_deck(PIPE "z_cells=6 zmin=-1 zmax=2");
    assert_true(deck.problem.dims == 3 && deck.problem.cells[2] == 6);
    assert_true(deck.problem.states[1].lo[2] == -1 && deck.problem.states[1].hi[2] == 2);
    assert_int_equal(read_with(PIPE, (hs_overrides){.cells = {4, 5, 6}})->problem.dims, 3);
    assert_refused(PIPE "z_cells=6", (hs_overrides){.cells = {4, 5}}, "NXxNYxNZ");
    assert_refused(PIPE, (hs_overrides){.mirror = {1, 1, 2}}, "the deck is 2D");
}

static void both_spellings_of_a_circle_are_one_shape(void **state) {
    (void)state;
    read_deck(BASE STATE "geometry=circle xmin=1 ymin=2 radius=3");
    const hs_state fortran = deck.problem.states[1];
    read_deck(BASE STATE "geometry=circular xmin=1 ymin=2 xmax=0 ymax=0 radius=3");
    assert_true(fortran.shape == HS_CIRCLE && deck.problem.states[1].shape == HS_CIRCLE);
    assert_true(deck.problem.states[1].lo[1] == 2 && deck.problem.states[1].radius == 3);
}

static void the_dialect_decides_on_settings_outside_the_block(void **state) {
    (void)state;
    read_deck("eps study\nx_cells=7\n*tea\n" BASE "tl_use_cg\n*endtea\nstate 1 density=9\n");
    assert_int_equal(deck.problem.cells[0], 10);
    assert_non_null(strstr(deck.note, "ignored, from line 2"));
    read_deck("eps study\nx_cells=7\n*tea\n" BASE "use_cg\n*endtea\ny_cells=8\nThe end.\n");
    assert_true(deck.problem.cells[0] == 7 && deck.problem.cells[1] == 8);
    assert_refused("*tea\n" BASE "*endtea\nx_cells=7", (hs_overrides){0}, ":5: this setting lies");
}

static void idle_keys_share_one_note(void **state) {
    (void)state;
    read_deck(BASE "opencl_vendor=any use_c_kernels\ntl_ch_cg_presteps 9 opencl_vendor=amd\n"
                   "timestep_rise=1.5 max_timestep=0.1");
    assert_string_equal(
        deck.note,
        "these keys change nothing here: opencl_vendor, use_c_kernels, tl_ch_cg_presteps");
}

static void an_idle_key_takes_any_value_or_none(void **state) {
    (void)state;
    static const char *const keys[] = {"tiles",          "tiles_per_task", "use_cuda_kernels",
                                       "presteps",       "verbose_on",     "opencl_device",
                                       "tl_solver_type", "use_ft"};
    static const char *const values[] = {"", "=", "=4", " 4", " 2 2", "=auto", " .true.", "=0,5"};
    for (size_t k = 0; k < COUNT(keys); k++)
        for (size_t v = 0; v < COUNT(values); v++) {
            char text[256];
            snprintf(text, sizeof text,
                     "*tea\n" BASE "%s%s x_cells=7 %s%s\ny_cells=8\n%s%s\n*endtea", keys[k],
                     values[v], keys[k], values[v], keys[k], values[v]);
            read_deck(text);
            assert_true(deck.problem.cells[0] == 7 && deck.problem.cells[1] == 8);
            assert_string_equal(strchr(deck.note, ':') + 2, keys[k]);
        }
    read_deck(BASE STATE "xvel=0 yvel=0 geometry=point xmin=3 ymin=4\nopencl_vendor Any Maker Inc");
    assert_true(deck.problem.states[1].lo[0] == 3 && deck.problem.lo[0] == 0);
}

static void a_flag_may_have_a_truth_value(void **state) {
    (void)state;
    assert_true(read_deck(BASE "profiler_on=1 use_ppcg .TRUE. use_hypre=0")->profile);
    assert_string_equal(hs_solver_names[deck.method.solver], "ppcg");
    assert_false(read_deck(BASE "profiler_on=off")->profile);
}

static void every_solver_has_its_keys(void **state) {
    (void)state;
    for (int solver = 0; hs_solver_names[solver]; solver++)
        for (int cpp = 0; cpp < 2; cpp++) {
            char text[128];
            snprintf(text, sizeof text, BASE "%suse_%s", cpp ? "" : "tl_", hs_solver_names[solver]);
            for (char *dash = text; (dash = strchr(dash, '-'));)
                *dash = '_';
            assert_int_equal(read_deck(text)->method.solver, solver);
            assert_int_equal(deck.dialect, cpp ? HS_DIALECT_CPP : HS_DIALECT_FORTRAN);
        }
}

static void options_beat_the_deck(void **state) {
    (void)state;
    const char *text = BASE "tl_use_ppcg tl_preconditioner_type=jac_block tl_max_iters=9\n"
                            "tl_ppcg_inner_steps=-1 halo_depth=3";
    read_deck(text);
    assert_true(deck.method.solver == HS_PPCG && deck.method.preconditioner == HS_JAC_BLOCK);
    assert_true(deck.method.max_iters == 9 && deck.method.halo_depth == 3);
    assert_int_equal(deck.method.inner_steps, 0);
    read_with(text, (hs_overrides){.solver = 1 + HS_CG, .fixed_iterations = 50});
    assert_true(deck.method.preconditioner == HS_JAC_BLOCK && deck.method.max_iters == 0);
    read_with(BASE "use_hypre", (hs_overrides){.solver = 1 + HS_MGCG});
    assert_int_equal(deck.method.solver, HS_MGCG);
    assert_int_equal(read_deck(BASE "tl_use_dpcg tl_use_jacobi")->method.solver, HS_JACOBI);
}

static void a_decks_preconditioner_goes_with_its_solver(void **state) {
    (void)state;
    read_with(BASE "tl_preconditioner_type=jac_diag", (hs_overrides){.solver = 1 + HS_MGCG});
    assert_int_equal(deck.method.preconditioner, HS_NO_PRECONDITIONER);
    assert_non_null(strstr(deck.note, "does not apply to mgcg"));
    read_deck(BASE "tl_use_jacobi tl_preconditioner_type=jac_diag");
    assert_int_equal(deck.method.preconditioner, HS_NO_PRECONDITIONER);
    assert_refused(BASE "tl_use_mgcg", (hs_overrides){.preconditioner = 1 + HS_JAC_DIAG},
                   "jac_diag");
}

static void bad_decks_name_the_line_and_the_cause(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"", "tea.in: the deck has no states"},
        {"state 1 density=1", "neither end_step nor end_time"},
        {"state 1 energy=1\nend_step=1", ":1: state 1 has no density"},
        {"state 1 density=0", ":1: density must be a finite number above 0, not '0'"},
        {"state 1 density=-2", ":1: density must be"},
        {"state 1 density=NaN", ":1: density must be"},
        {"state 1 density=inf", ":1: density must be"},
        {"state 1 density=1e999", ":1: density must be"},
        {"state 1 density=0x10", ":1: density must be"},
        {"state 1 density=1.0.0", ":1: density must be"},
        {"state 1 density=0,5",
         ":1: density is '0,5': write a decimal point in place of a decimal comma"},
        {"state 1 density=,5", "decimal comma"},
        {"state 1 density=1 energy=\nend_step=1", ":1: energy has no value"},
        {"state 1 density=1\nend_time=1e99", ":2: end_time is more than"},
        {"state 99999999 density=1", "from 1 to 10000"},
        {BASE "x_cells=1,000", "between thousands"},
        {BASE "x_cells=1 000", ":3: the value '000' follows no key"},
        {BASE "x_cells=0", ":3: x_cells must be a whole number from 1"},
        {BASE "x_cells=-5", ":3: x_cells must be"},
        {BASE "x_cells=2.5", ":3: x_cells must be"},
        {BASE "x_cells=99999999999999999999", ":3: x_cells must be"},
        {BASE "x_cells", ":3: x_cells has no value"},
        {BASE "end_step=0", ":3: end_step must be"},
        {BASE "end_time=-1", ":3: end_time must be"},
        {BASE "initial_timestep=0", ":3: initial_timestep must be"},
        {BASE "initial_timestep=1e300", "shorten initial_timestep"},
        {BASE "tl_eps=1e15", ":3: a relative tolerance must be below 1"},
        {BASE "exchange_fraction=1.5", "from 0 to 1"},
        {BASE "halo_depth=0", ":3: halo_depth must be"},
        {BASE "xmin=5\r\n\r\nxmax=1", ":5: xmax (1) must be above xmin (5)"},
        {BASE "ymin=100", ":3: ymax (100) must be above ymin (100)"},
        {BASE "xmin=\xE2\x88\x92"
              "5",
         ":3: '?"
         "?"
         "?5' has a character outside ASCII"},
        {BASE "zmax=5", ":3: zmax needs a 3D mesh"},
        {BASE "xcells=5", ":3: unknown key 'xcells'; the nearest is 'x_cells'"},
        {BASE "\r\rtl_use_chebychev",
         ":5: unknown key 'tl_use_chebychev'; the nearest is 'tl_use_chebyshev'"},
        {BASE "use_cg=0", ":3: use_cg=0 is unclear"},
        {BASE "use_cg=2", ":3: the value '2' follows no key"},
        {BASE "use_c_kernels tl_use_chebychev", ":3: unknown key 'tl_use_chebychev'"},
        {BASE "opencl_vendor=\nxcells=5", ":4: unknown key 'xcells'"},
        {BASE "use_amgx", ":3: use_amgx asks for a solver"},
        {BASE "use_hypre", ":3: use_hypre asks for a solver"},
        {BASE "tl_use_dpcg", "mgcg"},
        {BASE "hydro_on", ":3: hydro_on is not supported"},
        {BASE "timestep_rise=1.5 max_timestep=0.4", ":3: timestep_rise asks for a growing"},
        {BASE "max_timestep=0.01", ":3: max_timestep asks for"},
        {BASE "tl_preconditioner_type=ilu", "must be none, jac_diag or jac_block, not 'ilu'"},
        {BASE "tl_preconditioner_type=jac_diag\ntl_use_mgcg", ":3: solver mgcg"},
        {BASE "state 1 density=1", ":3: state 1 is already given on line 1"},
        {BASE "state 3 density=1", ":3: there is a state 3 but no state 2"},
        {BASE STATE "density=2", ":3: density is given twice"},
        {BASE STATE, ":3: state 2 has no geometry"},
        {BASE STATE "\ngeometry=point", ":4: geometry belongs on a state's line"},
        {BASE STATE "geometry=square", ":3: geometry must be rectangle, circle"},
        {BASE STATE "geometry=circle xmin=1 ymin=1", ":3: state 2 has no radius"},
        {BASE STATE "geometry=rectangle xmin=1 xmax=2\nymin=1 ymax=2", ":3: state 2 has no ymin"},
        {BASE STATE "geometry=rectangle xmin=2 xmax=1", ":3: xmax (1) must be above xmin (2)"},
        {BASE STATE "geometry=cuboid xmin=1 xmax=2 ymin=1 ymax=2", ":3: state 2 has no zmin"},
    };
    for (size_t k = 0; k < COUNT(cases); k++)
        assert_refused(cases[k][0], (hs_overrides){0}, cases[k][1]);
}

static double published(const char *text, hs_overrides overrides) {
    hs_answer answer;
    read_with(text, overrides);
    return hs_answer_find(&deck.problem, deck.steps, &answer) ? answer.U : NAN;
}

static void answers_go_by_the_physics(void **state) {
    (void)state;
    const double U = 106.27221178646569;
    const hs_overrides none = {0};
    assert_true(published(PIPE "test_problem 5 use_jacobi eps=1", none) == U);
    assert_true(published(PIPE, (hs_overrides){.mirror = {3, 2}}) == 6 * U);
    assert_true(published(PIPE, (hs_overrides){.cells = {512, 512}, .steps = 20}) ==
                103.4697091898282);
    static const char *const others[] = {
        PIPE "end_step=9",
        PIPE "y_cells=500",
        PIPE "xmax=11",
        PIPE "z_cells=250",
        PIPE "initial_timestep=0.04",
        PIPE "exchange_fraction=0.1",
        PIPE "tl_coefficient_inverse_density",
        PIPE "state 6 density=1 geometry=point xmin=1 ymin=1",
        BASE "xmax=10 ymax=10 initial_timestep=0.004 end_step=10 test_problem 1",
    };
    for (size_t k = 0; k < COUNT(others); k++)
        assert_true(isnan(published(others[k], none)));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(defaults_are_cg_to_a_relative_tolerance),
        cmocka_unit_test(the_key_of_the_tolerance_picks_the_criterion),
        cmocka_unit_test(the_first_limit_ends_the_run),
        cmocka_unit_test(a_z_cells_line_extrudes_a_flat_deck),
        cmocka_unit_test(both_spellings_of_a_circle_are_one_shape),
        cmocka_unit_test(the_dialect_decides_on_settings_outside_the_block),
        cmocka_unit_test(idle_keys_share_one_note),
        cmocka_unit_test(an_idle_key_takes_any_value_or_none),
        cmocka_unit_test(a_flag_may_have_a_truth_value),
        cmocka_unit_test(every_solver_has_its_keys),
        cmocka_unit_test(options_beat_the_deck),
        cmocka_unit_test(a_decks_preconditioner_goes_with_its_solver),
        cmocka_unit_test(bad_decks_name_the_line_and_the_cause),
        cmocka_unit_test(answers_go_by_the_physics),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
