// The self-check, on outcomes that a correct solver never produces.
#include "drivers/run.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

static hs_state material = {.density = 2, .energy = 3};
static hs_timed_step step;
static hs_config config;

// One exact step on 100 cells of volume 1.
static hs_result exact_run(void) {
    step = (hs_timed_step){.solve.outcome = HS_CONVERGED};
    config = (hs_config){
        .deck = {.steps = 1,
                 .problem = {.dims = 2,
                             .cells = {10, 10, 1},
                             .hi = {10, 10, 1},
                             .state_count = 1,
                             .states = &material}},
        .partition.cells = {10, 10, 1},
        .answer.U = 1200,
    };
    return (hs_result){
        .after = {.step = 1, .initial_energy = 600},
        .steps = &step,
        .kept_steps = 1,
        .summary = {.volume = 100, .mass = 200, .energy = 600, .U = 1200},
    };
}

static hs_status judged(hs_result *result) {
    *result->reason = '\0';
    hs_run_judge(&config, result, "saved.h5");
    assert_true(hs_result_good(result) == !*result->reason);
    return result->status;
}

static void a_tight_solve_is_held_to_nine_digits(void **state) {
    (void)state;
    hs_result result = exact_run();
    result.summary.U *= 1 + 0.9e-9;
    assert_int_equal(judged(&result), HS_STATUS_PASSED);
    result.summary.U *= 1 + 0.2e-9;
    assert_int_equal(judged(&result), HS_STATUS_FAILED);
    config.answer.U = NAN;
    assert_int_equal(judged(&result), HS_STATUS_CONVERGED);
}

static void a_loose_solve_is_held_to_five(void **state) {
    (void)state;
    hs_result result = exact_run();
    result.after.residual = 1e3;
    result.summary.U *= 1 - 0.9e-5;
    assert_int_equal(judged(&result), HS_STATUS_PASSED);
    result.summary.U *= 1 - 0.2e-5;
    assert_int_equal(judged(&result), HS_STATUS_FAILED);
}

static void energy_may_drift_only_as_far_as_the_residuals_explain(void **state) {
    (void)state;
    hs_result result = exact_run();
    config.answer.U = NAN;
    result.summary.energy += 1e-6;
    assert_int_equal(judged(&result), HS_STATUS_FAILED);
    assert_non_null(strstr(result.reason, "energy"));
    result.after.error_bound = 2e-6;
    assert_int_equal(judged(&result), HS_STATUS_CONVERGED);
}

static void nan_fails_wherever_it_appears(void **state) {
    (void)state;
    hs_result result;
    double *const places[] = {&result.summary.U, &result.summary.energy,
                              &result.after.initial_energy, &result.after.error_bound};
    for (size_t k = 0; k < sizeof places / sizeof *places; k++) {
        result = exact_run();
        *places[k] = NAN;
        assert_int_equal(judged(&result), HS_STATUS_FAILED);
    }
    result = exact_run();
    result.after.fixed_work = true;
    assert_int_equal(judged(&result), HS_STATUS_FIXED_WORK);
    result.summary.U = NAN;
    assert_int_equal(judged(&result), HS_STATUS_FAILED);
}

static void a_bad_step_outweighs_a_right_answer(void **state) {
    (void)state;
    hs_result result = exact_run();
    step.solve.outcome = HS_CAP_REACHED;
    assert_int_equal(judged(&result), HS_STATUS_NOT_CONVERGED);
    step.solve.outcome = HS_RESIDUAL_GAP;
    assert_int_equal(judged(&result), HS_STATUS_FAILED);
    step.solve.outcome = HS_NOT_FINITE;
    assert_int_equal(judged(&result), HS_STATUS_FAILED);
    assert_true(isnan(hs_result_bandwidth(&result)));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_tight_solve_is_held_to_nine_digits),
        cmocka_unit_test(a_loose_solve_is_held_to_five),
        cmocka_unit_test(energy_may_drift_only_as_far_as_the_residuals_explain),
        cmocka_unit_test(nan_fails_wherever_it_appears),
        cmocka_unit_test(a_bad_step_outweighs_a_right_answer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
