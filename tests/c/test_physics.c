// The discretisation against closed forms. On a uniform material with insulating walls a product of
// cosines is an eigenvector of A, and decays as e^(-λt) under the heat equation itself.
#include "comm/job.h"
#include "solvers/simulation.h"
#include "tests/c/support/cells.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

static const double DENSITY = 2, LENGTH[3] = {1, 2, 1.5};
static const int WAVES[3] = {1, 3, 2}; // half periods along each axis

typedef struct {
    hs_problem problem;
    hs_method method;
    int steps;
    int64_t most_iterations;                          // of a step
    double discrete_error, exact_error, energy_drift; // the greatest of each
} experiment;

// Along z in 2D, none.
static int waves(const hs_problem *problem, int axis) {
    return axis < problem->dims ? WAVES[axis] : 0;
}

static double mode(const hs_problem *problem, const int64_t cell[3]) {
    double value = 1;
    for (int d = 0; d < 3; d++)
        value *=
            cos(waves(problem, d) * M_PI * ((double)cell[d] + 0.5) / (double)problem->cells[d]);
    return value;
}

static void decay(hs_comm *comm, void *context) {
    experiment *it = context;
    const hs_problem *problem = &it->problem;
    hs_simulation *simulation = hs_simulation_create(comm, problem, &it->method);
    const hs_box box = hs_simulation_box(simulation);
    const hs_tile any = {.dims = problem->dims};
    double *u = hs_calloc((size_t)hs_box_cells(box), sizeof *u);
    EACH_CELL(cell, &any, box) {
        u[cell.rank] = 2 + mode(problem, cell.i);
    }
    hs_simulation_write_u(simulation, box, u);

    const double energy = hs_simulation_summary(simulation).energy;
    hs_simulation_set_up(simulation);
    int64_t iterations = 0;
    for (int step = 1; step <= it->steps; step++)
        iterations = hs_max(iterations, hs_simulation_step(simulation, step, NULL).iterations);
    const double drift = fabs(hs_simulation_summary(simulation).energy / energy - 1);

    double discrete_rate = 0, exact_rate = 0, errors[2] = {0, 0};
    for (int d = 0; d < 3; d++) {
        const double k = waves(problem, d) * M_PI / LENGTH[d], h = hs_problem_spacing(problem, d);
        discrete_rate += pow(2 * sin(k * h / 2) / h, 2) / DENSITY;
        exact_rate += k * k / DENSITY;
    }
    const double amplitudes[2] = {pow(1 + problem->timestep * discrete_rate, -it->steps),
                                  exp(-exact_rate * problem->timestep * it->steps)};
    hs_simulation_read(simulation, HS_FIELD_U, box, u);
    EACH_CELL(cell, &any, box) {
        for (int n = 0; n < 2; n++) {
            const double error = fabs(u[cell.rank] - 2 - amplitudes[n] * mode(problem, cell.i));
            errors[n] = error <= errors[n] ? errors[n] : isnan(error) ? INFINITY : error;
        }
    }
    hs_reduce(comm, HS_MAX, errors, 2);
    if (hs_comm_worker(comm) == 0) {
        it->discrete_error = errors[0];
        it->exact_error = errors[1];
        it->energy_drift = drift;
        it->most_iterations = iterations;
    }
    free(u);
    hs_simulation_destroy(simulation);
}

// Runs to time 0.04 on cells of 1 / `resolution` along x, and of other sizes along y and z.
static experiment run(int dims, int64_t resolution, int steps, hs_solver_id solver) {
    static hs_state material;
    material = (hs_state){.density = DENSITY, .energy = 1};
    experiment it = {{dims,
                      {resolution, 3 * resolution, dims == 3 ? 2 * resolution : 1},
                      {1, 1, 1},
                      .hi = {LENGTH[0], LENGTH[1], LENGTH[2]},
                      .timestep = 0.04 / steps,
                      .state_count = 1,
                      .states = &material},
                     {solver, .eps = 1e-14},
                     .steps = steps};
    const hs_model model = {0};
    hs_partition partition;
    hs_error error;
    assert_true(hs_partition_make(&partition, dims, it.problem.cells, hs_model_workers(&model),
                                  (int[3]){0}, &error));
    hs_job_run(&model, &partition, hs_cpu_kernels(NULL, &error), decay, &it);
    return it;
}

static void each_solver_gives_the_closed_form_and_conserves_energy(void **state) {
    (void)state;
    for (int dims = 2; dims <= 3; dims++)
        for (int solver = 0; solver < HS_SOLVER_COUNT; solver++) {
            const experiment it = run(dims, 11, 4, (hs_solver_id)solver);
            assert_true(it.discrete_error < 1e-12);
            assert_true(it.energy_drift < 1e-12);
        }
}

// The first iteration leaves only rounding errors, and cancels all digits of the predicted beta.
static void cg_goes_on_soundly_after_an_exact_step(void **state) {
    (void)state;
    for (int resolution = 6; resolution <= 16; resolution++) {
        assert_in_range(run(3, resolution, 80, HS_CG).most_iterations, 1, 20);
        assert_in_range(run(3, resolution, 80, HS_PIPECG).most_iterations, 1, 20);
    }
}

// Halving the cells and quartering the step quarters the error only if both orders hold.
static void the_error_is_second_order_in_space(void **state) {
    (void)state;
    for (int dims = 2; dims <= 3; dims++) {
        const double ratio =
            run(dims, 8, 20, HS_CG).exact_error / run(dims, 16, 80, HS_CG).exact_error;
        assert_true(fabs(log2(ratio) - 2) < 0.1);
    }
}

static void the_error_is_first_order_in_time(void **state) {
    (void)state;
    const double ratio = run(2, 128, 8, HS_MGCG).exact_error / run(2, 128, 16, HS_MGCG).exact_error;
    assert_true(fabs(log2(ratio) - 1) < 0.1);
}

static void partners_are_exact_on_the_largest_mesh(void **state) {
    (void)state;
    const int64_t cells = ((int64_t)1 << 47) - 115;
    // With a stride of -2, the partner of cell -i is 2 i + shift.
    for (int64_t i = 1; i < cells / 2; i *= 7)
        assert_int_equal(hs_partner((hs_pairing){cells - 2, 5, cells}, cells - i), 2 * i + 5);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_solver_gives_the_closed_form_and_conserves_energy),
        cmocka_unit_test(cg_goes_on_soundly_after_an_exact_step),
        cmocka_unit_test(the_error_is_second_order_in_space),
        cmocka_unit_test(the_error_is_first_order_in_time),
        cmocka_unit_test(partners_are_exact_on_the_largest_mesh),
    };
    hs_job_start(&argc, &argv, false);
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    hs_job_end();
    return failures;
}
