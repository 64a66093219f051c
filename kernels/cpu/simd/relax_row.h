// What a relaxation does to one row of cells, in doubles or in floats.
#pragma once

#include "kernels/cpu/simd/vector.h"

// A job, and flags. A plain step has no momentum. The last layer of a relaxation also delivers its
// results.
enum {
    FIRST_STEP,
    PLAIN_STEP,
    STEP,
    RESIDUAL,
    JOB = 3,
    DIAGONAL = 4,
    DELIVERS = 8,
    IN_3D = 16,
    MASS = 32
};

// Each pointer is to the row's first cell.
typedef struct {
    const real *b, *mass, *face_lo[3], *face_hi[3];
    const real *x, *x_lo[3], *x_hi[3], *x_old; // the neighbours along y and z
    real *out;                                 // the next iterate, or the residual
    real *copy;                                // receives x on delivery, unless NULL
    real momentum, weight;
    int64_t width;
    int64_t delivered; // the cells of `width` that are delivered
} row;

HS_INLINE vec relax_cells(const row *it, int64_t i, int lanes, unsigned variant) {
    const unsigned job = variant & JOB;
    const vec mass = variant & MASS ? load_once(it->mass + i) : splat(1);
    const vec x = job == FIRST_STEP ? splat(0) : load_once(it->x + i), b = load(it->b + i);
    vec z = job == FIRST_STEP ? b : b - mass * x, diagonal = mass;
    const int dims = variant & IN_3D ? 3 : 2;
    UNROLLED for (int d = 0; d < dims; d++) {
        const vec lo =
            variant & DIAGONAL ? load_once(it->face_lo[d] + i) : load(it->face_lo[d] + i);
        const real *upper = d == 0 ? it->face_lo[0] + i + 1 : it->face_hi[d] + i;
        const vec hi = variant & DIAGONAL ? load_once(upper) : load(upper);
        diagonal += lo + hi;
        if (job != FIRST_STEP)
            z -= HS_OUTFLOW(lo, hi, load(d == 0 ? it->x + i - 1 : it->x_lo[d] + i), x,
                            load(d == 0 ? it->x + i + 1 : it->x_hi[d] + i));
    }
    if (variant & DIAGONAL)
        z /= diagonal;
    if (job == STEP)
        z = HS_RELAXED(x, load(it->x_old + i), z, it->momentum, it->weight);
    else if (job == PLAIN_STEP)
        z = x + it->weight * z;
    else if (job == FIRST_STEP)
        z *= it->weight;

    store(it->out + i, z, job == RESIDUAL ? LANES : lanes);
    if ((variant & DELIVERS) && it->copy)
        store(it->copy + i, x, lanes);
    return first_lanes(b * (job == RESIDUAL ? x : z), lanes);
}

// Writes whole vectors, but delivers exact cells. Returns b·x over those.
HS_INLINE double relax_row_as(const row *shared, unsigned variant) {
    const row it = *shared; // a local copy can stay in registers
    vec bx = splat(0);
    int64_t i = 0;
    for (; variant & DELIVERS ? i + LANES <= it.delivered : i < it.width; i += LANES)
        bx += relax_cells(&it, i, LANES, variant);
    if (!(variant & DELIVERS))
        return 0;
    for (; i < it.width; i += LANES)
        bx += relax_cells(&it, i, (int)hs_min(hs_max(it.delivered - i, 0), LANES - 1), variant);
    return sum_lanes(bx);
}

HS_INLINE double relax_row(const row *it, unsigned variant) {
    const bool may_be_coarse =
        sizeof(real) == sizeof(float) && ((variant & DIAGONAL) || (variant & JOB) == RESIDUAL);
    return may_be_coarse && it->mass ? relax_row_as(it, variant | MASS) : relax_row_as(it, variant);
}

typedef double row_kernel(const row *it);

#define ROW_VARIANTS(X)                                                                            \
    X(first, FIRST_STEP)                                                                           \
    X(first_diagonal, FIRST_STEP | DIAGONAL)                                                       \
    X(step, STEP)                                                                                  \
    X(step_diagonal, STEP | DIAGONAL)                                                              \
    X(plain_diagonal, PLAIN_STEP | DIAGONAL)                                                       \
    X(last_plain_diagonal, PLAIN_STEP | DIAGONAL | DELIVERS)                                       \
    X(only, FIRST_STEP | DELIVERS)                                                                 \
    X(only_diagonal, FIRST_STEP | DIAGONAL | DELIVERS)                                             \
    X(last, STEP | DELIVERS)                                                                       \
    X(last_diagonal, STEP | DIAGONAL | DELIVERS)                                                   \
    X(residual, RESIDUAL | DELIVERS)

#define DEFINE_ROW(name, variant)                                                                  \
    static double name##_2d(const row *it) {                                                       \
        return relax_row(it, variant);                                                             \
    }                                                                                              \
    static double name##_3d(const row *it) {                                                       \
        return relax_row(it, (variant) | IN_3D);                                                   \
    }
#define LIST_ROW(name, variant) [variant] = name##_2d, [(variant) | IN_3D] = name##_3d,

ROW_VARIANTS(DEFINE_ROW)
static row_kernel *const ROW_KERNELS[2 * IN_3D] = {ROW_VARIANTS(LIST_ROW)};

// x = from + coarse on `count` coarse cells, which have two fine ones each if `halved`.
HS_INLINE void prolong_cells(real *restrict x, const real *restrict from,
                             const float *restrict coarse, int64_t count, bool halved) {
    if (!halved)
        for (int64_t c = 0; c < count; c++)
            x[c] = from[c] + coarse[c];
    else
        for (int64_t c = 0; c < count; c++) {
            x[2 * c] = from[2 * c] + coarse[c];
            x[2 * c + 1] = from[2 * c + 1] + coarse[c];
        }
}

// coarse = so_far + the sum of r over each one's fine cells.
HS_INLINE void restrict_cells(float *restrict coarse, bool so_far, const real *restrict r,
                              int64_t count, bool halved) {
    if (!halved)
        for (int64_t c = 0; c < count; c++)
            coarse[c] = (so_far ? coarse[c] : 0) + (float)r[c];
    else
        for (int64_t c = 0; c < count; c++)
            coarse[c] = (so_far ? coarse[c] : 0) + (float)(r[2 * c] + r[2 * c + 1]);
}
