// Totals over a run's steps. A checkpoint carries them, so that a restarted run can check the
// whole.
#pragma once

#include "io/deck/deck.h"
#include "solvers/step.h"

typedef struct {
    hs_criterion criterion;
    double eps;
} hs_tolerance;

typedef struct {
    int64_t step, iterations;
    double initial_energy;
    double error_bound, residual; // summed over the steps
    hs_tolerance loosest;         // of any step; its eps is 0 if none had one
    int64_t capped_steps;         // that ended at the cap on iterations
    bool own_tolerance;           // the user's, in any step
    bool fixed_work;              // in any step
} hs_totals;

// Counts one more step.
void hs_totals_add(hs_totals *totals, const hs_deck *deck, const hs_step *step);

// To and from the JSON in a field file, which holds the step's number itself. Files of version 0.2
// and before have the tolerance only in their `settings`. The caller frees the text.
char *hs_totals_text(const hs_totals *totals);
bool hs_totals_parse(const char *json, const char *settings, hs_totals *totals);
