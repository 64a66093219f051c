// One worker's share of a run: its fields, and backward-Euler steps on them. All calls but read
// and write are collective, and give every worker the same answer.
#pragma once

#include "solvers/accuracy.h"
#include "solvers/step.h"

// For all workers together.
typedef struct {
    double fields;      // bytes allocated, without the whole field of the long-range exchange
    double working_set; // bytes that an iteration touches
    hs_method method;   // with the choices that can be made beforehand
    hs_cost cost;
    double iterations; // of a step, roughly
} hs_footprint;

typedef enum { HS_FIELD_U, HS_FIELD_DENSITY, HS_FIELD_ENERGY } hs_field;

typedef struct hs_simulation hs_simulation;

// With the method as given it is an estimate, from which to refuse a run that cannot fit. With
// hs_simulation_method's it also counts what the solver chose.
hs_footprint hs_simulation_footprint(const hs_problem *problem, const hs_method *method,
                                     const hs_partition *partition, const hs_tuning *tuning);

// Paints the initial state. `problem` has passed its check and outlives the simulation.
hs_simulation *hs_simulation_create(hs_comm *comm, const hs_problem *problem,
                                    const hs_method *method);
void hs_simulation_destroy(hs_simulation *simulation);

// Makes the solver's fields and halos, and uses each halo once. Waits for the device.
void hs_simulation_set_up(hs_simulation *simulation);

// After the set-up, takes step `number`, from 1, and waits for the device. `history` may be NULL.
hs_step hs_simulation_step(hs_simulation *simulation, int64_t number, hs_residual_history *history);

// hs_comm_self_test, between two steps.
void hs_simulation_self_test(hs_simulation *simulation);

hs_summary hs_simulation_summary(hs_simulation *simulation);

// V Σ w u, with weights in (0, 1] that depend on the place in the deck.
double hs_simulation_checksum(hs_simulation *simulation);

hs_counts hs_simulation_counts(const hs_simulation *simulation);

// The method with its automatic choices filled in.
const hs_method *hs_simulation_method(const hs_simulation *simulation);

// The cells that this worker owns.
hs_box hs_simulation_box(const hs_simulation *simulation);

// The memory that holds u, to find out where its pages lie.
const void *hs_simulation_memory(const hs_simulation *simulation, size_t *bytes);

// Copy part of the worker's box to or from dense host memory, x fastest: u, which is the whole
// state of a run, or the density. The energy is their quotient. On the CPU any thread may call
// these while the owner waits.
void hs_simulation_read(const hs_simulation *simulation, hs_field field, hs_box box,
                        double *values);
void hs_simulation_write_u(hs_simulation *simulation, hs_box box, const double *values);
