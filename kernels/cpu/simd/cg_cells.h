// What CG's sweep does to one vector of cells, or to one in each of a few rows.
#pragma once

#include "kernels/cpu/simd/compact.h"

enum { DOTS = 0, UPDATE = 1, ADVANCES_U = 2, DIAGONAL = 4, KEPT = 8, TALL = 16 };

// Rows taken together share loads and faces. In 3D there are too few registers for that, and short
// rows from memory, read in turns, defeat the prefetcher.
enum { TALL_ROWS = 2, TALL_WIDTH = 512 };

typedef struct {
    compact A;
    const double *p;
    double *p_new, *u, *kept; // p_new holds the old direction until it is updated
    vec alpha, beta, alpha_old, beta_old;
    vec keep, pull[3];     // for M = I: 1 + beta - alpha, and alpha times the faces' scale
    vec inflow[TALL_ROWS]; // through the upper x faces of the last vector
    vec sums[HS_CG_SUMS];
} sweep_operands;

HS_INLINE int rows_of(spot here) {
    return here.variant & TALL ? TALL_ROWS : 1;
}

HS_INLINE spot row_above(const sweep_operands *it, spot here, int rows) {
    here.n += rows * it->A.stride[1];
    return here;
}

// After all of the rows' loads, which the compiler could otherwise not share.
HS_INLINE void store_rows(const sweep_operands *it, double *field, const vec values[], spot first) {
    UNROLLED for (int row = 0; row < rows_of(first); row++) {
        store(field + row_above(it, first, row).n, values[row], first.lanes);
    }
}

// Moves the stars of c and of a direction up to a row.
HS_INLINE void climb(const sweep_operands *it, spot here, int row, const double *direction, star *c,
                     star *p) {
    *c = row == 0 ? star_of(&it->A, it->A.c, here) : star_above(&it->A, it->A.c, here, *c);
    *p = row == 0 ? star_of(&it->A, direction, here) : star_above(&it->A, direction, here, *p);
}

HS_INLINE void dots_at(void *context, spot first) {
    sweep_operands *it = context;
    star c, p_new;
    vec kept[TALL_ROWS];
    UNROLLED for (int row = 0; row < rows_of(first); row++) {
        const spot here = row_above(it, first, row);
        climb(it, here, row, it->p_new, &c, &p_new);
        const star faces = faces_from(c, here);
        const vec w = product(&it->A, faces, p_new, here);
        const vec z = p_new.centre - it->beta * load(it->p + here.n);
        vec r = z, w_scaled = w;
        if (here.variant & DIAGONAL) {
            const vec diagonal = diagonal_of(&it->A, faces, here);
            r *= diagonal;
            w_scaled /= diagonal;
            it->sums[HS_CG_RR] += first_lanes(r * r, here.lanes);
        }
        it->sums[HS_CG_RZ] += first_lanes(r * z, here.lanes);
        it->sums[HS_CG_PW] += first_lanes(p_new.centre * w, here.lanes);
        it->sums[HS_CG_ZW] += first_lanes(z * w, here.lanes);
        it->sums[HS_CG_WW] += first_lanes(w * w_scaled, here.lanes);
        kept[row] = w_scaled;
    }
    if (first.variant & KEPT)
        store_rows(it, it->kept, kept, first);
}

// (1 + beta) p - alpha A p. A cell's lower x face is its neighbour's upper one, and shifting the
// flow through it over is cheaper than two more unaligned loads.
HS_INLINE vec pulled(sweep_operands *it, star faces, star p, spot here, int row) {
    const vec inflow = faces.hi[0] * (p.hi[0] - p.centre);
    const vec outflow =
        here.edge ? faces.lo[0] * (p.centre - p.lo[0]) : shift_in(it->inflow[row], inflow);
    it->inflow[row] = inflow;
    vec sum = it->keep * p.centre;
    UNROLLED for (int d = 1; d < here.dims; d++) {
        sum -= it->pull[d] * HS_OUTFLOW(faces.lo[d], faces.hi[d], p.lo[d], p.centre, p.hi[d]);
    }
    return sum - it->pull[0] * (outflow - inflow);
}

HS_INLINE void update_at(void *context, spot first) {
    sweep_operands *it = context;
    star c, p;
    vec p_new[TALL_ROWS], u[TALL_ROWS];
    UNROLLED for (int row = 0; row < rows_of(first); row++) {
        const spot here = row_above(it, first, row);
        climb(it, here, row, it->p, &c, &p);
        const star faces = faces_from(c, here);
        const vec p_old = load(it->p_new + here.n);
        if (here.variant & KEPT)
            p_new[row] = p.centre + it->beta * p.centre - it->alpha * load(it->kept + here.n);
        else if (here.variant & DIAGONAL)
            p_new[row] =
                p.centre + it->beta * p.centre -
                it->alpha * product(&it->A, faces, p, here) / diagonal_of(&it->A, faces, here);
        else
            p_new[row] = pulled(it, faces, p, here, row);
        p_new[row] -= it->beta_old * p_old;
        if (here.variant & ADVANCES_U)
            u[row] = load(it->u + here.n) + (it->alpha_old * p_old + it->alpha * p.centre);
    }
    store_rows(it, it->p_new, p_new, first);
    if (first.variant & ADVANCES_U)
        store_rows(it, it->u, u, first);
}
