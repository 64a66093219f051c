// What a run is to do, and on what. All of it is settled before the workers start.
#pragma once

#include "comm/job.h"
#include "io/answers.h"
#include "io/deck/deck.h"
#include "io/totals.h"
#include "solvers/simulation.h"

#include <time.h>

typedef struct {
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
    hs_footprint estimate;
    struct json_t *variants; // the model, by the names of its options
    const char *isa, *gpu;   // NULL but for the tuned CPU kernels, and for a device
    const char *kernels;     // "tuned", "reference" or "modelled"
    hs_totals before;        // the steps up to a restart
} hs_config;
