// The scalars of s-step CG (solvers/methods/cacg.c), and how a block's coefficients follow from
// its moments. They live beside the fields, so that a GPU can iterate without the host.
#pragma once

#include "kernels/cg_state.h"

enum { HS_MAX_BLOCK = 8 };

// With Y = (centre - M⁻¹A) / radius, P_j = T_j(Y) p and Z_j = T_j(Y) z, layer j has these products
// in the inner product of M. The last layer has P_s·P_s in place of the last one. r·r follows the
// layers, unless M = I.
enum { HS_PP, HS_PP_NEXT, HS_PZ, HS_PZ_NEXT, HS_ZZ, HS_ZZ_NEXT, HS_LAYER_SUMS };

HS_INLINE int hs_sstep_sums(int depth) {
    return HS_LAYER_SUMS * depth + 1;
}

typedef struct {
    double sums[HS_LAYER_SUMS * HS_MAX_BLOCK + 1];
    // For k below `steps`: u += alpha[k] p;  z -= alpha[k] M⁻¹A p;  p = z + beta[k] p
    double alpha[HS_MAX_BLOCK], beta[HS_MAX_BLOCK];
    int steps;

    bool diagonal;         // M = D, not I
    double centre, radius; // of an interval that holds the eigenvalues of M⁻¹A
    double rr;             // r·r before the block
    double rr_goal;        // stop at or below this
    int64_t iterations, limit;
    bool stopped;
} hs_sstep_state;

// p·T_j p, p·T_j z and z·T_j z. A step of CG uses up the last two of each.
typedef struct {
    double pp[2 * HS_MAX_BLOCK + 1], pz[2 * HS_MAX_BLOCK], zz[2 * HS_MAX_BLOCK - 1];
} hs_moments;

// T_2j = 2 T_j T_j - T_0 and T_2j+1 = 2 T_j+1 T_j - T_1.
HS_INLINE void hs_moments_from_sums(const double *sums, int depth, hs_moments *m) {
    HS_UNROLL for (int j = 0; j < 2 * depth; j++) {
        const int start = j / 2 * HS_LAYER_SUMS;
        const double *layer = sums + start + j % 2, *first = sums + j % 2;
        m->pp[j] = 2 * layer[HS_PP] - first[HS_PP];
        m->pz[j] = 2 * layer[HS_PZ] - first[HS_PZ];
        if (j < 2 * depth - 1)
            m->zz[j] = 2 * layer[HS_ZZ] - first[HS_ZZ];
        else
            m->pp[j + 1] = 2 * layer[HS_ZZ] - sums[HS_PP];
    }
}

// Moment j with M⁻¹A put between its two vectors, by Y T_j = (T_j+1 + T_|j-1|) / 2.
HS_INLINE double hs_with_operator(const hs_sstep_state *cg, const double *moments, int j) {
    return cg->centre * moments[j] - cg->radius / 2 * (moments[j + 1] + moments[j ? j - 1 : 1]);
}

// z -= alpha M⁻¹A p, with `left` steps to go including this one.
HS_INLINE void hs_moments_descend(const hs_sstep_state *cg, double alpha, int left, hs_moments *m) {
    double pAp[2 * HS_MAX_BLOCK] = {0};
    HS_UNROLL for (int j = 0; j < 2 * left; j++) {
        pAp[j] = alpha * hs_with_operator(cg, m->pp, j);
        pAp[j] -= 2 * m->pz[j];
    }
    HS_UNROLL for (int j = 0; j < 2 * left - 1; j++) {
        m->zz[j] += alpha * hs_with_operator(cg, pAp, j);
        m->pz[j] = -m->pz[j] - pAp[j];
    }
}

// p = z + beta p
HS_INLINE void hs_moments_turn(double beta, int left, hs_moments *m) {
    HS_UNROLL for (int j = 0; j < 2 * left - 1; j++) {
        m->pp[j] = m->zz[j] + beta * (2 * m->pz[j] + beta * m->pp[j]);
        m->pz[j] = m->zz[j] + beta * m->pz[j];
    }
}

// A sum is trusted while the same sum for white noise is at most this many times as large.
#define HS_MAX_CANCELLATION 1e5

// Runs CG on the moments. Their rounding errors grow as the moments of two unrelated vectors of
// white noise would, so those are carried along, and the block ends before they drown the sums.
HS_INLINE void hs_sstep_plan(hs_sstep_state *cg, int depth) {
    hs_moments m = {{0}, {0}, {0}}, noise = {{0}, {0}, {0}};
    hs_moments_from_sums(cg->sums, depth, &m);
    noise.pp[0] = m.pp[0];
    noise.zz[0] = m.zz[0];
    const double rr_per_rz = hs_ratio(cg->rr, m.zz[0]);
    HS_UNROLL for (int k = 0; k < depth; k++) {
        const double rz = m.zz[0], pAp = hs_with_operator(cg, m.pp, 0);
        const double alpha = hs_ratio(rz, pAp);
        bool trusted = cg->centre * noise.pp[0] <= HS_MAX_CANCELLATION * pAp;
        hs_moments_descend(cg, alpha, depth - k, &m);
        hs_moments_descend(cg, alpha, depth - k, &noise);
        trusted = trusted && noise.zz[0] <= HS_MAX_CANCELLATION * m.zz[0];
        if (k > 0 && !trusted)
            return;
        // After an all but exact first step, r·z is mostly rounding error and CG starts afresh.
        const double beta = m.zz[0] < 1e-13 * noise.zz[0] ? 0 : hs_ratio(m.zz[0], rz);
        cg->alpha[k] = alpha;
        cg->beta[k] = beta;
        cg->steps++;
        if (!trusted || !(rr_per_rz * m.zz[0] > cg->rr_goal) ||
            cg->iterations + cg->steps >= cg->limit)
            return;
        hs_moments_turn(beta, depth - k, &m);
        hs_moments_turn(beta, depth - k, &noise);
    }
}

// Turns the reduced sums into the next block's coefficients, or stops. NaN stops too.
HS_INLINE void hs_sstep_advance(hs_sstep_state *cg, int depth) {
    if (cg->stopped)
        return;
    cg->iterations += cg->steps;
    cg->steps = 0;
    cg->rr = cg->sums[cg->diagonal ? HS_LAYER_SUMS * depth : HS_ZZ];
    cg->stopped = !(cg->rr > cg->rr_goal) || cg->iterations >= cg->limit;
    if (!cg->stopped)
        hs_sstep_plan(cg, depth);
    HS_UNROLL for (int n = 0; n < hs_sstep_sums(depth); n++) {
        cg->sums[n] = 0;
    }
}
