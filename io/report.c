#include "io/report.h"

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

void hs_report_add_step(hs_report *report, hs_timed_step step) {
    if (!report->steps)
        report->steps = hs_calloc(HS_KEPT_STEPS, sizeof step);
    report->kept_steps += report->kept_steps < HS_KEPT_STEPS;
    report->steps[report->kept_steps - 1] = step;
    if (step.solve.outcome == HS_CAP_REACHED && !report->first_capped.number)
        report->first_capped = step;
}

bool hs_report_good(const hs_report *report) {
    return report->status < HS_STATUS_NOT_CONVERGED;
}

double hs_report_bandwidth(const hs_report *report) {
    return hs_report_good(report) ? report->counts.modelled_bytes / report->timing.solve : NAN;
}

void hs_report_free(hs_report *report) {
    hs_deck_free(&report->deck);
    free(report->deck_text);
    hs_placement_free(&report->placement);
    free(report->steps);
    free(report->residuals);
}
