#include "io/result.h"

#include <math.h>
#include <stdlib.h>

const char *const hs_status_names[] = {
    [HS_STATUS_PASSED] = "passed",
    [HS_STATUS_CONVERGED] = "converged",
    [HS_STATUS_FIXED_WORK] = "fixed_work",
    [HS_STATUS_PROBED] = "probed",
    [HS_STATUS_NOT_CONVERGED] = "not_converged",
    [HS_STATUS_FAILED] = "failed",
    [HS_STATUS_INTERRUPTED] = "interrupted",
};

void hs_result_add_step(hs_result *result, hs_timed_step step) {
    if (!result->steps)
        result->steps = hs_calloc(HS_KEPT_STEPS, sizeof step);
    result->kept_steps += result->kept_steps < HS_KEPT_STEPS;
    result->steps[result->kept_steps - 1] = step;
    if (step.solve.outcome == HS_CAP_REACHED && !result->first_capped.number)
        result->first_capped = step;
}

bool hs_result_good(const hs_result *result) {
    return result->status < HS_STATUS_NOT_CONVERGED;
}

double hs_result_bandwidth(const hs_result *result) {
    return hs_result_good(result) ? result->counts.modelled_bytes / result->timing.solve : NAN;
}

void hs_result_free(hs_result *result) {
    hs_placement_free(&result->placement);
    free(result->steps);
    free(result->residuals);
}
