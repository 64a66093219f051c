// One rank's view of a run, and the stages that it goes through.
#pragma once

#include "drivers/driver.h"
#include "drivers/options.h"
#include "io/claim.h"
#include "io/fields/fields.h"
#include "io/log.h"

#include <limits.h>

typedef struct {
    const hs_driver *driver;
    hs_options options;
    hs_config config;
    double start_time;
    const hs_kernels *kernels;
    hs_gpu gpu; // zeros on the CPU

    char fields_path[PATH_MAX];
    char *fields_settings;
    hs_fields *fields;
    hs_claims claims; // rank 0's, on the files that the run writes

    // While the workers run, only worker 0 writes to these.
    hs_result result;
    hs_log log;
    hs_error fault; // a read or write that failed; the status is HS_EXIT_OK if none did
} hs_run;

// ---- prepare.c: all that can be refused before the solve. No file is changed.

// Fills in the config's deck and partition from its deck_text.
bool hs_run_pose(hs_run *run, int workers, hs_error *error);

// Collective over ranks, with the same answer on each.
bool hs_run_prepare(hs_run *run, hs_error *error);

// ---- memory.c

// The bytes that so many workers on one node would hold where they keep their fields.
double hs_run_planned_memory(const hs_run *run, int workers);

// Refuses a run that does not fit in this rank's node, process or device. Collective over ranks.
bool hs_run_check_memory(const hs_run *run, hs_error *error);

// ---- outputs.c

// The last part of hs_run_prepare.
bool hs_run_claim_outputs(hs_run *run, hs_error *error);

// ---- time_loop.c: what each worker does. `context` is the hs_run.

void hs_run_time_loop(hs_comm *comm, void *context);
void hs_run_probe(hs_comm *comm, void *context);

// From now on SIGTERM and SIGUSR1 end the run at a checkpoint, after the step under way.
void hs_run_catch_signals(void);

// ---- verdict.c

// Whether a run takes its next step. TeaLeaf goes on past the user's cap on iterations, and so does
// a run whose final U is known, since that will show whether the cap did harm.
bool hs_run_may_go_on(const hs_config *config, hs_outcome outcome);

// Sets the status, reason and check of a run whose steps are over. `checkpoint` is where an
// interrupted run was saved.
void hs_run_judge(const hs_config *config, hs_result *result, const char *checkpoint);
