#include "solvers/simulation.h"

#include "solvers/field_copy.h"
#include "solvers/solver.h"

#include <math.h>
#include <stdlib.h>

enum {
    COMMON_FIELDS = 5, // u, b, r, c and the density
    STEP_TRAFFIC = 72, // bytes per cell to copy b and for the first and the last residual
    TYPICAL_DEPTH = 8, // for an estimate made before there is a kernel table
};

struct hs_simulation {
    hs_worker worker;
    const hs_problem *problem;
    const hs_solver *solver;
    void *solver_state;
    double *density;
    hs_allgather *gather;
};

// Leaves the depth and the inner steps as the solver will use them.
static hs_method settle(hs_method method, int best_depth) {
    if (!hs_solver_for(&method)->deep_halo || method.preconditioner == HS_JAC_BLOCK)
        method.halo_depth = 1;
    else if (method.halo_depth == 0)
        method.halo_depth = best_depth;
    if (method.solver != HS_PPCG)
        method.inner_steps = 0;
    return method;
}

hs_footprint hs_simulation_footprint(const hs_problem *problem, const hs_method *method,
                                     const hs_partition *partition, bool on_device) {
    const hs_method settled = settle(*method, TYPICAL_DEPTH);
    const hs_cost cost = hs_solver_for(method)->cost(&settled, problem->dims, on_device);
    hs_box largest = hs_box_of(partition->cells);
    double workers = 1;
    for (int d = 0; d < 3; d++) {
        largest.hi[d] = hs_ceil_div(partition->cells[d], partition->grid[d]);
        workers *= partition->grid[d];
    }
    const hs_tile tile = hs_tile_make(problem->dims, partition->cells, largest, cost.ghosts);
    return (hs_footprint){workers * (double)tile.size *
                              (COMMON_FIELDS * sizeof(double) + cost.fields),
                          (double)hs_box_cells(hs_box_of(partition->cells)) * cost.working_set};
}

static hs_cost cost_of(const hs_simulation *simulation, const hs_method *method,
                       const hs_kernels *kernels) {
    return simulation->solver->cost(method, simulation->problem->dims, kernels->on_device);
}

hs_simulation *hs_simulation_create(hs_comm *comm, const hs_problem *problem,
                                    const hs_method *method) {
    const hs_kernels *kernels = hs_comm_kernels(comm);
    const hs_method settled = settle(*method, kernels->best_steps[problem->dims - 2]);
    hs_simulation *simulation = hs_calloc(1, sizeof *simulation);
    hs_worker *worker = &simulation->worker;
    simulation->problem = problem;
    simulation->solver = hs_solver_for(method);

    hs_worker_open(worker, comm, &settled, cost_of(simulation, &settled, kernels).ghosts);
    simulation->density = hs_new_vector(worker);
    hs_load_problem(worker, problem, simulation->density);
    if (problem->exchange_fraction > 0)
        simulation->gather = hs_allgather_create(comm, &worker->tile);
    return simulation;
}

void hs_simulation_destroy(hs_simulation *simulation) {
    hs_allgather_destroy(simulation->gather);
    hs_worker_close(&simulation->worker);
    free(simulation);
}

static int64_t mesh_cells(const hs_simulation *simulation) {
    return hs_box_cells(hs_box_of(simulation->worker.tile.mesh));
}

static int64_t gcd(int64_t a, int64_t b) {
    return b == 0 ? a : gcd(b, a % b);
}

// A stride near the golden section scatters neighbours; one coprime with the cell count makes the
// pairing a permutation, which conserves energy.
static void exchange_far(hs_simulation *simulation, int64_t step) {
    hs_worker *worker = &simulation->worker;
    const int64_t cells = mesh_cells(simulation);
    hs_pairing pairing = {cells / 1000 * 618 + cells % 1000 * 618 / 1000, step, cells};
    while (gcd(pairing.stride, cells) != 1)
        pairing.stride++;

    const double *whole = hs_allgather_begin(simulation->gather, worker->u);
    worker->kernels->mix(&worker->all, simulation->problem->exchange_fraction, pairing, whole,
                         worker->u);
    hs_allgather_end(simulation->gather);
}

// Rounding has parted the solver's residual from the true one, so it starts again from the latter.
static hs_progress close_gap(hs_simulation *simulation, hs_goal goal, int64_t done) {
    hs_worker *worker = &simulation->worker;
    goal.initial = hs_true_residual(worker, worker->r);
    goal.limit -= done;
    hs_progress progress = simulation->solver->solve(worker, simulation->solver_state, &goal);
    progress.iterations += done;
    return progress;
}

hs_step hs_simulation_step(hs_simulation *simulation, int64_t number) {
    hs_worker *worker = &simulation->worker;
    const int64_t *mirror = simulation->problem->mirror;
    const double cells = (double)mesh_cells(simulation);
    if (!simulation->solver_state)
        simulation->solver_state = simulation->solver->create(worker);
    if (simulation->gather)
        exchange_far(simulation, number);

    // The right-hand side ρe is the last step's u, which is also the first guess.
    worker->kernels->axpby(&worker->all, 1, worker->u, 0, worker->b);
    const hs_goal goal = hs_goal_make(worker, hs_true_residual(worker, worker->r),
                                      mirror[0] * mirror[1] * mirror[2]);
    hs_progress progress = simulation->solver->solve(worker, simulation->solver_state, &goal);
    hs_residual final = hs_true_residual(worker, NULL);
    if (hs_judge(&goal, progress, final) == HS_RESIDUAL_GAP) {
        progress = close_gap(simulation, goal, progress.iterations);
        final = hs_true_residual(worker, NULL);
    }

    const hs_cost cost = cost_of(simulation, &worker->method, worker->kernels);
    worker->counts.operator_applications += progress.iterations * cost.applications;
    const double bytes = cells * ((double)progress.iterations * cost.traffic + STEP_TRAFFIC);
    worker->counts.modelled_bytes += bytes;
    worker->counts.unblocked_bytes += bytes + cells * (double)progress.iterations * cost.saved;
    // No eigenvalue of A is below 1, so the error is no larger than the residual.
    return (hs_step){.outcome = hs_judge(&goal, progress, final),
                     .iterations = progress.iterations,
                     .initial_residual = goal.initial.norm,
                     .residual = progress.residual,
                     .true_residual = final.norm,
                     .error_bound = sqrt(cells) * (final.norm + final.floor)};
}

hs_summary hs_simulation_summary(hs_simulation *simulation) {
    hs_worker *worker = &simulation->worker;
    const hs_region mass = hs_summing(worker, 0), energy = hs_summing(worker, 1);
    const hs_region U = hs_summing(worker, 2);
    worker->kernels->dot(&mass, simulation->density, NULL);
    worker->kernels->dot(&energy, worker->u, NULL);
    worker->kernels->dot(&U, simulation->density, worker->u);
    double sums[3];
    hs_take_sums(worker, sums, 3);
    hs_reduce(worker->comm, HS_SUM, sums, 3);

    const double volume = hs_problem_cell_volume(simulation->problem);
    return (hs_summary){volume * (double)mesh_cells(simulation), volume * sums[0], volume * sums[1],
                        volume * sums[2]};
}

hs_counts hs_simulation_counts(const hs_simulation *simulation) {
    return simulation->worker.counts;
}

const hs_method *hs_simulation_method(const hs_simulation *simulation) {
    return &simulation->worker.method;
}

hs_box hs_simulation_box(const hs_simulation *simulation) {
    return simulation->worker.tile.box;
}

void hs_simulation_read(const hs_simulation *simulation, hs_field field, hs_box box,
                        double *values) {
    const hs_worker *worker = &simulation->worker;
    hs_read_cells(worker, field == HS_FIELD_DENSITY ? simulation->density : worker->u, box, values);
}

void hs_simulation_write_u(hs_simulation *simulation, hs_box box, const double *values) {
    hs_write_cells(&simulation->worker, simulation->worker.u, box, values);
}
