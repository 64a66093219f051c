// What came of a run. With its hs_config, this is all that the log and the record are written from.
#pragma once

#include "comm/timing.h"
#include "io/totals.h"
#include "machine/energy.h"
#include "machine/placement.h"
#include "machine/probe.h"
#include "solvers/simulation.h"

typedef enum {
    HS_STATUS_PASSED,
    HS_STATUS_CONVERGED,
    HS_STATUS_FIXED_WORK,
    HS_STATUS_PROBED,
    HS_STATUS_NOT_CONVERGED,
    HS_STATUS_FAILED,
    HS_STATUS_INTERRUPTED,
} hs_status;

extern const char *const hs_status_names[];

typedef struct {
    int64_t number;
    hs_step solve;
    double time; // the slowest worker's
} hs_timed_step;

enum { HS_KEPT_STEPS = 1000 };

// Relative figures; NaN where there is nothing to compare.
typedef struct {
    double error, tolerance; // of U
    double energy_drift;
    hs_bounds bounds; // absolute
} hs_check;

typedef struct {
    hs_status status;
    char reason[2048];
    hs_placement placement;
    hs_totals after;      // all steps so far
    hs_timed_step *steps; // the first ones and the latest, up to HS_KEPT_STEPS
    int kept_steps;
    hs_timed_step first_capped; // its number is 0 if no step of this run ended at the cap
    hs_method method;           // with its automatic choices
    hs_error communication;     // its status is HS_EXIT_OK unless a halo or a reduction was faulty
    hs_residual_history *residuals; // of the first step, if asked for
    hs_footprint footprint;
    hs_summary summary;
    double checksum;
    hs_check check;
    hs_counts counts;
    hs_timing timing, steady; // with the set-up, and without
    hs_memory_use memory;
    hs_energy energy;
    hs_ceilings ceilings;
    double startup_time, restart_time, output_time, total_time, output_bytes;
} hs_result;

void hs_result_add_step(hs_result *result, hs_timed_step step);

// Whether the run's figures may be used.
bool hs_result_good(const hs_result *result);

// Modelled bytes a second; NaN unless the run is good.
double hs_result_bandwidth(const hs_result *result);

void hs_result_free(hs_result *result);
