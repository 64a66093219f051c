// The portable kernels that fuse the passes of CG. Input 0 is c.
#pragma once

#include "kernels/reference/cells.h"

// ---- CG in one pass

enum { CG_STATE = 1, CG_P_OLD, CG_P, CG_P_NEW, CG_U }; // the inputs; the outputs are p_new and u

HS_INLINE hs_cg_scalars scalars_of(const hs_operands *fields) {
    return (hs_cg_scalars)fields->in[CG_STATE];
}

HS_INLINE double new_direction(hs_cell cell) {
    const hs_cg_scalars cg = scalars_of(cell.fields);
    const double p = get(cell, CG_P), w = product_of(cell, CG_P);
    const double scaled = cell.flags & HS_BY_DIAGONAL ? w / diagonal_of(cell) : w;
    return (p - cg->beta_old * get(cell, CG_P_OLD) - cg->alpha * scaled) + cg->beta * p;
}

HS_INLINE void put_update(hs_cell cell, double p_new) {
    const hs_cg_scalars cg = scalars_of(cell.fields);
    if (cell.flags & HS_WITH_U)
        put(cell, 1,
            get(cell, CG_U) + (cg->alpha_old * get(cell, CG_P_OLD) + cg->alpha * get(cell, CG_P)));
    put(cell, 0, p_new);
}

// w is A p_new.
HS_INLINE void add_cg_sums(hs_cell cell, double p_new, double w) {
    const double m = cell.flags & HS_BY_DIAGONAL ? diagonal_of(cell) : 1;
    const double z = p_new - scalars_of(cell.fields)->beta * get(cell, CG_P), r = m * z;
    cell.sums[HS_CG_RZ] += r * z;
    cell.sums[HS_CG_PW] += p_new * w;
    cell.sums[HS_CG_ZW] += z * w;
    cell.sums[HS_CG_WW] += w * (w / m);
    cell.sums[HS_CG_RR] += r * r;
}

HS_INLINE void cg_update_cell(hs_cell cell) {
    put_update(cell, new_direction(cell));
}

HS_INLINE void cg_dots_cell(hs_cell cell) {
    add_cg_sums(cell, get(cell, CG_P_NEW), product_of(cell, CG_P_NEW));
}

// Computes the neighbours' new directions again, since another thread may not have stored them yet.
// That moves 40 bytes a cell, where an update and then the dots would move 64. It reads two layers
// around the cell. Beyond a wall the direction comes out as zero.
HS_INLINE void cg_pass_cell(hs_cell cell) {
    const double p_new = new_direction(cell);
    double sum = 0;
    EACH_AXIS (d, cell)
        sum += outflow(cell, d, new_direction(beside(cell, d, -1)), p_new,
                       new_direction(beside(cell, d, 1)));
    add_cg_sums(cell, p_new, p_new + sum);
    put_update(cell, p_new);
}

HS_INLINE void cg_advance_cell(hs_cell cell) {
    HS_GLOBAL hs_cg_state *stored = (HS_GLOBAL hs_cg_state *)cell.fields->out[0];
    hs_cg_state state = *stored;
    hs_cg_advance(&state);
    *stored = state;
}

// ---- CG around a single-precision preconditioner

HS_INLINE void add_operator_terms(hs_cell cell, double weight, double z, double p) {
    cell.sums[0] += weight * z * z;
    cell.sums[1] += weight * z * p;
    cell.sums[2] += weight * p * p;
}

// x·Ay is the sum of x_P y_P over the cells and of face (x_P - x_Q) (y_P - y_Q) over the faces. A
// cell counts its lower faces.
HS_INLINE void operator_dots_cell(hs_cell cell) {
    enum { Z = 1, P };
    const bool with_p = cell.flags & HS_WITH_P;
    const double z = get_float(cell, Z), p = with_p ? get(cell, P) : 0;
    add_operator_terms(cell, 1, z, p);
    EACH_AXIS (d, cell)
        add_operator_terms(cell, face_of(cell, d), z - get_float(beside(cell, d, -1), Z),
                           with_p ? p - get(beside(cell, d, -1), P) : 0);
}

HS_INLINE void pcg_turn_cell(hs_cell cell) {
    enum { P, U, Z }; // the first two are outputs too
    const double *a = cell.args->a, alpha_old = a[2], alpha = a[3];
    const double p_old = get(cell, P), p = a[0] * get_float(cell, Z) + a[1] * p_old;
    if (cell.flags & HS_WITH_U)
        put(cell, U, get(cell, U) + (alpha_old * p_old + alpha * p));
    put(cell, P, p);
}

HS_INLINE void pcg_descend_cell(hs_cell cell) {
    enum { P = 1, R };
    const double alpha = cell.args->a[0], r = get(cell, R) - alpha * product_of(cell, P);
    put(cell, 0, r);
    put_float(cell, 1, cell.args->a[1] * r);
    cell.sums[0] += r * r;
}
