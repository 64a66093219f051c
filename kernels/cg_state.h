// The scalars of the one-pass CG (solvers/methods/cg.c). They live beside the fields, so that a
// GPU can iterate without the host.
#pragma once

#include "base/inline.h"

#include <math.h>
#include <stdbool.h>
#include <stdint.h>

// With z = M⁻¹r and w = Ap: r·z, p·w, z·w, w·M⁻¹w and r·r.
enum { HS_CG_RZ, HS_CG_PW, HS_CG_ZW, HS_CG_WW, HS_CG_RR, HS_CG_SUMS };

typedef struct {
    double sums[HS_CG_SUMS];
    double alpha, beta;         // the next pass's: r -= alpha Ap, then p = z + beta p
    double alpha_old, beta_old; // the last pass's
    double rr;                  // r·r after `iterations` passes
    double rr_goal;             // stop at or below this
    int64_t iterations, limit;
    bool stopped;
} hs_cg_state;

// a / b, but 0 once b has underflowed, which fixed work far past convergence leads to.
HS_INLINE double hs_ratio(double a, double b) {
    return fabs(b) < 1e-290 ? 0 : a / b;
}

// The next r·z follows from the sums at hand, so beta needs no reduction of its own. One that
// has all but cancelled is noise, which would spoil every later step length; CG then starts afresh.
HS_INLINE double hs_predict_beta(const double *sums, double alpha) {
    const double rz = sums[HS_CG_RZ] - alpha * (2 * sums[HS_CG_ZW] - alpha * sums[HS_CG_WW]);
    return rz < 1e-10 * sums[HS_CG_RZ] ? 0 : hs_ratio(rz, sums[HS_CG_RZ]);
}

// Turns a pass's reduced sums into the next pass's coefficients, or stops. NaN stops too.
HS_INLINE void hs_cg_advance(hs_cg_state *cg) {
    if (cg->stopped)
        return;
    cg->iterations++;
    cg->rr = cg->sums[HS_CG_RR];
    cg->stopped = !(cg->rr > cg->rr_goal) || cg->iterations >= cg->limit;
    cg->alpha_old = cg->alpha;
    cg->beta_old = cg->beta;
    cg->alpha = hs_ratio(cg->sums[HS_CG_RZ], cg->sums[HS_CG_PW]);
    cg->beta = hs_predict_beta(cg->sums, cg->alpha);
    for (int n = 0; n < HS_CG_SUMS; n++)
        cg->sums[n] = 0;
}
