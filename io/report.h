// All that is known about a run, from which its log and its record are written.
#pragma once

#include "comm/job.h"
#include "comm/timing.h"
#include "io/answers.h"
#include "io/deck/deck.h"
#include "machine/energy.h"
#include "machine/placement.h"
#include "machine/probe.h"
#include "solvers/simulation.h"

#include <time.h>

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

typedef struct {
    hs_criterion criterion;
    double eps;
} hs_tolerance;

// What a checkpoint carries besides the field, so that a restarted run can check itself.
typedef struct {
    int64_t step, iterations;
    double initial_energy;
    double error_bound, residual; // summed over the steps
    hs_tolerance loosest;         // of any step; its eps is 0 if none had one
    int64_t capped_steps;         // that ended at the cap on iterations
    bool own_tolerance;           // the user's, in any step
    bool fixed_work;              // in any step
} hs_history;

enum { HS_KEPT_STEPS = 1000 };

// Relative figures; NaN where there is nothing to compare.
typedef struct {
    double error, tolerance; // of U
    double energy_drift;
    hs_bounds bounds; // absolute
} hs_check;

typedef struct {
    // How the run was started.
    const char *driver;
    int argc;
    char **argv;
    time_t started;
    const char *deck_path, *restart_path;
    char *deck_text; // NULL in a probe, which has no deck
    hs_deck deck;
    hs_answer answer; // U is NaN if none is published
    hs_model model;
    hs_partition partition;
    hs_footprint footprint;
    bool threaded;
    const char *isa, *gpu; // NULL but for the tuned CPU kernels, and for a device
    const char *kernels;   // "tuned" or "reference"
    hs_placement placement;

    // What came of it.
    hs_status status;
    char reason[2048];
    hs_history before, after; // this run's steps
    hs_timed_step *steps;     // the first ones and the latest, up to HS_KEPT_STEPS
    int kept_steps;
    hs_timed_step first_capped; // its number is 0 if no step of this run ended at the cap
    hs_method method;           // with its automatic choices
    hs_error communication;     // its status is HS_EXIT_OK unless a halo or a reduction was faulty
    hs_residual_history *residuals; // of the first step, if asked for
    hs_summary summary;
    double checksum;
    hs_check check;
    hs_counts counts;
    hs_timing timing, steady; // with the set-up, and without
    hs_memory_use memory;
    hs_energy energy;
    hs_ceilings ceilings;
    double startup_time, restart_time, output_time, total_time, output_bytes;
} hs_report;

void hs_report_add_step(hs_report *report, hs_timed_step step);

// Whether the run's figures may be used.
bool hs_report_good(const hs_report *report);

// Modelled bytes a second; NaN unless the run is good.
double hs_report_bandwidth(const hs_report *report);

void hs_report_free(hs_report *report);
