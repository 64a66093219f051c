// What a relaxation does to one row of cells, in doubles or in floats.
#pragma once

#include "kernels/cpu/simd/bypass.h"
#include "kernels/cpu/simd/star.h"

// A variant is one kind of step plus flags. A plain step has no momentum. The last layer of a
// relaxation also "delivers": it writes the results to their fields and adds to the sum.
enum { FIRST_STEP, PLAIN_STEP, STEP, RESIDUAL, JOB = 3 };
enum { DIAGONAL = 4, DELIVERS = 8, IN_3D = 16, MASS = 32 };

// Whether a variant may serve multigrid, which relaxes in floats with M = D.
HS_INLINE bool smooths(unsigned variant) {
    return sizeof(real) == sizeof(float) && ((variant & DIAGONAL) || (variant & JOB) == RESIDUAL);
}

// Prefetching pays only for those in 2D. Others use more slices than the second-level cache holds.
HS_INLINE bool prefetches(unsigned variant) {
    return smooths(variant) && (variant & JOB) != RESIDUAL && !(variant & IN_3D);
}

typedef struct {
    const real *b, *mass, *face[3];
    int64_t stride[3], n; // of those fields, and the row's first element in them
    // These point to the row's first cell.
    const real *x, *x_lo[3], *x_hi[3], *x_old; // the neighbours along y and z
    real *out;                                 // the next iterate, or the residual
    real *copy;                                // receives x on delivery, unless NULL
    vec momentum, weight;
    int64_t width;
    int64_t delivered; // the cells of `width` that are delivered
    window x_window;
    vec bx;
    bool bypass;
    const real *next[2]; // rows that the front will soon need from memory
} row;

// (1 - weight) x + weight D⁻¹(b + Σ face x_Q) takes no differences, and errs by no more than
// rounding x does.
HS_INLINE vec jacobi_step(const row *it, vec b, vec diagonal, star faces, star x, int dims) {
    EACH_AXIS (d, dims) {
        b += faces.lo[d] * x.lo[d];
        b += faces.hi[d] * x.hi[d];
    }
    return (1 - it->weight) * x.centre + b * (it->weight / diagonal);
}

HS_INLINE void relax_cells(row *it, int64_t i, int lanes, unsigned variant) {
    const unsigned job = variant & JOB;
    const int dims = variant & IN_3D ? 3 : 2;
    const vec b = load(it->b + it->n + i);
    const vec mass = variant & MASS ? load(it->mass + it->n + i) : splat(1);
    star faces = stored_faces(it->face, it->n + i, it->stride, dims);
    star x = job == FIRST_STEP ? (star){0} : along_row(&it->x_window, it->x + i);
    EACH_AXIS (d, job == FIRST_STEP ? 0 : dims) {
        x.lo[d] = d == 0 ? x.lo[0] : load(it->x_lo[d] + i);
        x.hi[d] = d == 0 ? x.hi[0] : load(it->x_hi[d] + i);
        faces.lo[d] = variant & DIAGONAL ? in_register(faces.lo[d]) : faces.lo[d];
        faces.hi[d] = variant & DIAGONAL ? in_register(faces.hi[d]) : faces.hi[d];
    }
    const vec diagonal = variant & DIAGONAL ? plus_faces(mass, faces, dims) : splat(1);

    vec out;
    if (job == FIRST_STEP)
        out = it->weight * b / diagonal;
    else if (job == RESIDUAL)
        out = -plus_outflow(mass * x.centre - b, faces, x, dims);
    else if (variant & DIAGONAL)
        out = jacobi_step(it, b, diagonal, faces, x, dims);
    else
        out = x.centre - it->weight * plus_outflow(x.centre - b, faces, x, dims);
    if (job == STEP)
        out += it->momentum * (x.centre - load(it->x_old + i));

    if (job == RESIDUAL || !(variant & DELIVERS))
        store(it->out + i, out, LANES);
    else
        store_result(it->out + i, out, lanes, it->bypass);
    if (variant & DELIVERS) {
        if (it->copy)
            store_result(it->copy + i, x.centre, lanes, it->bypass);
        it->bx += first_lanes(b * (job == RESIDUAL ? x.centre : out), lanes);
    }
}

// Writes whole vectors to the ring, but only the box's own cells to the results.
HS_INLINE void relax_row(row *it, unsigned variant) {
    int64_t i = 0;
    if ((variant & JOB) != FIRST_STEP)
        it->x_window = window_at(it->x);
    for (; variant & DELIVERS ? i + LANES <= it->delivered : i < it->width; i += LANES) {
        if (prefetches(variant)) {
            __builtin_prefetch(it->next[0] + i);
            __builtin_prefetch(it->next[1] + i);
        }
        relax_cells(it, i, LANES, variant);
    }
    for (; variant & DELIVERS && i < it->width; i += LANES)
        relax_cells(it, i, (int)hs_min(hs_max(it->delivered - i, 0), LANES - 1), variant);
}
