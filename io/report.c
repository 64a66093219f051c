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
