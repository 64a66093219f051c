// One worker's share of a run: its fields, and backward-Euler steps on them. All calls but read
// and write are collective, and give every worker the same answer.
#pragma once

#include "solvers/problem.h"
#include "solvers/stopping.h"

typedef struct {
    hs_outcome outcome;
    int64_t iterations;
    double initial_residual, residual, true_residual; // 2-norms
    double error_bound; // on |Σ error| over the cells, from the true residual and rounding
} hs_step;

typedef struct {
    double volume, mass, energy, U;
} hs_summary;

typedef struct {
    double fields;      // bytes allocated, without the whole field of the long-range exchange
    double working_set; // bytes that an iteration touches
} hs_footprint;

typedef enum { HS_FIELD_U, HS_FIELD_DENSITY, HS_FIELD_ENERGY } hs_field;

typedef struct hs_simulation hs_simulation;

// For all workers together. With the method as given it is an estimate, from which to refuse a run
// that cannot fit; with hs_simulation_method's it also counts what the solver chose.
hs_footprint hs_simulation_footprint(const hs_problem *problem, const hs_method *method,
                                     const hs_partition *partition, bool on_device);

// Paints the initial state. `problem` has passed its check and outlives the simulation.
hs_simulation *hs_simulation_create(hs_comm *comm, const hs_problem *problem,
                                    const hs_method *method);
void hs_simulation_destroy(hs_simulation *simulation);

// Takes step `number`, from 1, and waits for the device. The first call also sets the solver up.
hs_step hs_simulation_step(hs_simulation *simulation, int64_t number);

hs_summary hs_simulation_summary(hs_simulation *simulation);
hs_counts hs_simulation_counts(const hs_simulation *simulation);

// The method with its automatic choices filled in, once a step has been taken.
const hs_method *hs_simulation_method(const hs_simulation *simulation);

// The cells that this worker owns.
hs_box hs_simulation_box(const hs_simulation *simulation);

// Copy part of that box to or from dense host memory, x fastest: u, which is the whole state of a
// run, or the density. The energy is their quotient.
// On the CPU any thread may call these while the owner waits.
void hs_simulation_read(const hs_simulation *simulation, hs_field field, hs_box box,
                        double *values);
void hs_simulation_write_u(hs_simulation *simulation, hs_box box, const double *values);
