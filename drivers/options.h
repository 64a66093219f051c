// The command line, which is the same for all drivers. option_table.c lists the options.
#pragma once

#include "comm/job.h"
#include "drivers/driver.h"
#include "io/deck/deck.h"

#include <stdio.h>

// Of several that are asked for, the last in this order is done.
typedef enum {
    HS_DO_SOLVE,
    HS_DO_PROBE,
    HS_DO_PLAN,
    HS_DO_DESCRIBE,
    HS_DO_HELP,
    HS_DO_VERSION
} hs_action;

// Paths and names that are not given are NULL.
typedef struct {
    hs_action action;
    const char *deck, *log, *record, *output, *restart, *answer_table;
    hs_overrides overrides;
    hs_model model;
    int grid[3];
    int64_t checkpoint_every, planned_workers;
    bool reference_kernels;
    const char *isa, *device;
} hs_options;

// After a failure, `action` still tells whether a plan was asked for before it.
bool hs_options_parse(hs_options *options, int argc, char **argv, hs_error *error);

// A new JSON object with the value of each option that sets a member of hs_model; null where the
// driver has no use for it.
struct json_t *hs_options_variants(const hs_driver *driver, const hs_model *model);

// The options, for people and as JSON for programs.
void hs_options_help(FILE *stream, const hs_driver *driver);
void hs_options_describe(FILE *stream, const hs_driver *driver);
