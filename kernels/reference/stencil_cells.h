// The portable kernels on a stored stencil: relaxation, and the moves between multigrid's levels.
#pragma once

#include "kernels/reference/cells.h"

// The inputs. The faces along the three axes come first.
enum { STENCIL_MASS = 3, STENCIL_B, STENCIL_X, STENCIL_X_OLD };

HS_INLINE double mass_of(hs_cell cell) {
    return given(cell, STENCIL_MASS) ? get_float(cell, STENCIL_MASS) : 1;
}

HS_INLINE double stencil_residual(hs_cell cell) {
    const double x = get_either(cell, STENCIL_X);
    double product = mass_of(cell) * x;
    EACH_AXIS (d, cell)
        product += HS_OUTFLOW(get_either(cell, d), get_either(beside(cell, d, 1), d),
                              get_either(beside(cell, d, -1), STENCIL_X), x,
                              get_either(beside(cell, d, 1), STENCIL_X));
    return get_either(cell, STENCIL_B) - product;
}

HS_INLINE void relax_step_cell(hs_cell cell) {
    const double momentum = cell.args->a[0], weight = cell.args->a[1];
    const double b = get_either(cell, STENCIL_B);
    const double x = given(cell, STENCIL_X) ? get_either(cell, STENCIL_X) : 0;
    const double x_old = given(cell, STENCIL_X_OLD) ? get_either(cell, STENCIL_X_OLD) : 0;
    double z = given(cell, STENCIL_X) ? stencil_residual(cell) : b;
    if (cell.flags & HS_BY_DIAGONAL) {
        double diagonal = mass_of(cell);
        EACH_AXIS (d, cell)
            diagonal += get_either(cell, d) + get_either(beside(cell, d, 1), d);
        z /= diagonal;
    }
    const double x_new = HS_RELAXED(x, x_old, z, momentum, weight);
    put_either(cell, 0, x_new);
    if (cell.fields->out[1])
        put_either(cell, 1, x);
    cell.sums[0] += b * x_new;
}

HS_INLINE void prolong_cell(hs_cell cell) {
    enum { FROM, COARSE_X };
    const float coarse = ((hs_floats)cell.fields->in[COARSE_X])[other_element(cell)];
    put_float(cell, 0, get_float(cell, FROM) + coarse);
}

// ---- Kernels on a coarse cell, whose inputs are on the fine tile

// Fine cell `number` of a coarse one, with a bit for each axis.
HS_INLINE hs_cell child_of(hs_cell cell, int number) {
    const int *shift = cell.args->shift;
    const hs_indexing *fine = &cell.args->other;
    const int64_t i = index_of(cell, 0) << shift[0], j = index_of(cell, 1) << shift[1];
    const int64_t k = index_of(cell, 2) << shift[2];
    const hs_cell child = {cell.args,
                           cell.fields,
                           cell.dims,
                           HS_SINGLE_CELLS,
                           {i, j, k},
                           element_at(fine, i, j, k),
                           {number & 1, number >> 1 & 1, number >> 2},
                           {1, fine->stride[1], fine->stride[2]},
                           cell.sums};
    return child;
}

HS_INLINE bool exists_along(hs_cell child, int axis) {
    return child.step[axis] <= child.args->shift[axis] &&
           index_of(child, axis) < child.args->mesh[axis];
}

HS_INLINE bool exists(hs_cell child) {
    return exists_along(child, 0) && exists_along(child, 1) && exists_along(child, 2);
}

HS_INLINE void restrict_residual_cell(hs_cell cell) {
    double sum = 0;
    for (int number = 0; number < 1 << cell.dims; number++)
        if (exists(child_of(cell, number)))
            sum += stencil_residual(child_of(cell, number));
    put_float(cell, 0, sum);
}

// The sum of the fine faces on the coarse cell's lower side along an axis, or of the masses.
HS_INLINE double sum_of_children(hs_cell cell, int input) {
    double sum = 0;
    for (int number = 0; number < 1 << cell.dims; number++) {
        const hs_cell child = child_of(cell, number);
        if (exists(child) && !(number >> input & 1))
            sum += input == STENCIL_MASS ? mass_of(child) : get_float(child, input);
    }
    return sum;
}

// The outputs are in the order of the inputs.
HS_INLINE void coarsen_cell(hs_cell cell) {
    put_float(cell, STENCIL_MASS, sum_of_children(cell, STENCIL_MASS));
    EACH_AXIS (d, cell)
        put_float(cell, d, sum_of_children(cell, d) / (1 + cell.args->shift[d]));
}
