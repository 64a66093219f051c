// The portable kernels for multigrid's weighted transfers, and those that judge where it needs
// them. The arguments' `shift` is 1 along the one axis that they work on.
#pragma once

#include "kernels/reference/stencil_cells.h"

HS_INLINE hs_cell along(hs_cell cell, int steps) {
    const int *shift = cell.args->shift;
    cell = beside(beside(cell, 0, shift[0] * steps), 1, shift[1] * steps);
    return cell.dims == 3 ? beside(cell, 2, shift[2] * steps) : cell;
}

HS_INLINE bool is_odd(hs_cell cell) {
    const int *shift = cell.args->shift;
    return (index_of(cell, 0) & shift[0]) | (index_of(cell, 1) & shift[1]) |
           (index_of(cell, 2) & shift[2]);
}

// A cell's two faces along the axis.
typedef struct {
    float lo, hi;
} face_pair;

HS_INLINE face_pair faces_along(hs_cell cell) {
    const face_pair faces = {get_float(cell, HS_FACES_ALONG),
                             get_float(along(cell, 1), HS_FACES_ALONG)};
    return faces;
}

// Of an odd cell, for the even cell on one side: -1 or 1.
HS_INLINE float weight_of(face_pair faces, int side) {
    return HS_WEIGHT(side < 0 ? faces.lo : faces.hi, faces.lo, faces.hi);
}

// ---- Judging a level

HS_INLINE void count_gaps_cell(hs_cell cell) {
    EACH_AXIS (d, cell) {
        const float limit = HS_GAP_RATIO * (get_float(cell, d) + (float)mass_of(cell));
        cell.sums[0] +=
            get_float(beside(cell, d, -1), d) > limit && get_float(beside(cell, d, 1), d) > limit;
    }
}

// What ties an odd cell to the even ones and to its own past, and its diagonal.
typedef struct {
    float held, diagonal;
} ties;

HS_INLINE ties ties_of(hs_cell cell) {
    const face_pair faces = faces_along(cell);
    ties it = {(float)mass_of(cell) + faces.lo + faces.hi, (float)mass_of(cell)};
    EACH_AXIS (d, cell)
        it.diagonal += get_float(cell, d) + get_float(beside(cell, d, 1), d);
    return it;
}

HS_INLINE void stiffness_cell(hs_cell cell) {
    if (!is_odd(cell))
        return;
    const ties own = ties_of(cell);
    float held = own.held;
    EACH_AXIS (d, cell) {
        if (cell.args->shift[d])
            continue;
        const ties below = ties_of(beside(cell, d, -1)), above = ties_of(beside(cell, d, 1));
        held += get_float(cell, d) * (below.held / below.diagonal) +
                get_float(beside(cell, d, 1), d) * (above.held / above.diagonal);
    }
    const double s = 2 * own.diagonal / held;
    cell.sums[0] += s * s * s;
    cell.sums[1] += s * s * s * s;
}

// ---- Between a level and the one with half its cells

// The outputs are in the order of the inputs.
HS_INLINE void coarsen_along_cell(hs_cell cell) {
    const hs_cell even = child_of(cell, 0);
    const hs_cell below = along(even, -1), above = along(even, 1);
    const face_pair lower = faces_along(below), upper = faces_along(above);
    put_float(cell, STENCIL_MASS,
              mass_of(even) + weight_of(lower, 1) * mass_of(below) +
                  weight_of(upper, -1) * mass_of(above));
    EACH_AXIS (d, cell) {
        if (cell.args->shift[d]) {
            put_float(cell, d, lower.lo * weight_of(lower, 1));
            continue;
        }
        const face_pair l = faces_along(beside(below, d, -1));
        const face_pair u = faces_along(beside(above, d, -1));
        const face_pair both_lower = {weight_of(l, -1) * weight_of(lower, -1),
                                      weight_of(l, 1) * weight_of(lower, 1)};
        const face_pair both_upper = {weight_of(u, -1) * weight_of(upper, -1),
                                      weight_of(u, 1) * weight_of(upper, 1)};
        put_float(cell, d,
                  get_float(even, d) + weight_of(both_lower, 1) * get_float(below, d) +
                      weight_of(both_upper, -1) * get_float(above, d));
    }
}

HS_INLINE double remainder_of(hs_cell cell) {
    return given(cell, STENCIL_X) ? stencil_residual(cell) : get_float(cell, STENCIL_B);
}

HS_INLINE void restrict_along_cell(hs_cell cell) {
    const hs_cell even = child_of(cell, 0);
    const hs_cell below = along(even, -1), above = along(even, 1);
    put_float(cell, 0,
              remainder_of(even) + weight_of(faces_along(below), 1) * remainder_of(below) +
                  weight_of(faces_along(above), -1) * remainder_of(above));
}

HS_INLINE void prolong_along_cell(hs_cell cell) {
    enum { COARSE_X, X };
    const hs_floats coarse = (hs_floats)cell.fields->in[COARSE_X];
    float value = coarse[other_element(cell)];
    if (is_odd(cell)) {
        const face_pair faces = faces_along(cell);
        value = weight_of(faces, -1) * value +
                weight_of(faces, 1) * coarse[other_element(along(cell, 1))];
    }
    put_float(cell, 0, given(cell, X) ? get_float(cell, X) + value : value);
}
