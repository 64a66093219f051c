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

// The first fine cell within a coarse one. `fine` receives the arguments that it refers to.
HS_INLINE hs_cell first_child(hs_cell cell, hs_arguments *fine) {
    hs_cell child = cell;
    fine->tile = cell.args->other;
    child.args = fine;
    child.flags = HS_SINGLE_CELLS;
    HS_UNROLLED for (int d = 0; d < 3; d++) {
        child.index[d] = index_of(cell, d) << cell.args->shift[d];
        child.step[d] = 0;
    }
    child.element = element_at(&fine->tile, child.index[0], child.index[1], child.index[2]);
    return child;
}

// Moves to child `number`, which has a bit for each axis. False if the coarse cell has no such one.
HS_INLINE bool find_child(hs_cell cell, int number, hs_cell *child) {
    bool exists = true;
    HS_UNROLLED for (int d = 0; d < 3; d++) {
        child->step[d] = number >> d & 1;
        exists &= child->step[d] <= cell.args->shift[d] && index_of(*child, d) < cell.args->mesh[d];
    }
    return exists;
}

HS_INLINE void restrict_residual_cell(hs_cell cell) {
    hs_arguments fine;
    hs_cell child = first_child(cell, &fine);
    double sum = 0;
    for (int number = 0; number < 1 << cell.dims; number++)
        if (find_child(cell, number, &child))
            sum += stencil_residual(child);
    put_float(cell, 0, sum);
}

// The outputs are in the order of the inputs.
HS_INLINE void coarsen_cell(hs_cell cell) {
    hs_arguments fine;
    hs_cell child = first_child(cell, &fine);
    double mass = 0, face[3] = {0, 0, 0};
    for (int number = 0; number < 1 << cell.dims; number++) {
        if (!find_child(cell, number, &child))
            continue;
        mass += mass_of(child);
        EACH_AXIS (d, cell)
            face[d] += child.step[d] == 0 ? get_float(child, d) : 0;
    }
    put_float(cell, STENCIL_MASS, mass);
    EACH_AXIS (d, cell)
        put_float(cell, d, cell.args->shift[d] ? face[d] / 2 : face[d]);
}
