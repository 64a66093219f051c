// Restarting from a file that io/fields/fields.h wrote, on any driver and any number of workers.
#pragma once

#include "io/fields/fields.h"

// Refuses a file that is missing, truncated, foreign or of another problem. Not collective. The
// caller frees moment->progress, and the `settings` of the run that made the file.
bool hs_checkpoint_inspect(const char *path, const hs_problem *problem, hs_moment *moment,
                           char **settings, hs_error *error);

// Collective over workers, and gives each the same answer. Sets u to that of the inspected `step`.
bool hs_checkpoint_load(const char *path, int64_t step, hs_comm *comm, hs_simulation *simulation,
                        hs_error *error);
