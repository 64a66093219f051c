// The arithmetic of the problem, shared by the CPU and GPU kernels. Macros serve scalars and
// vectors of either precision alike.
#pragma once

#include "base/inline.h"

#include <stdint.h>

// A cell beyond a wall holds this as its c, so that max(c_P + c_Q, 0) closes the wall's face.
#define HS_WALL (-1e300)

// What flows out of a cell through its two faces along one axis. Differences come first, which
// keeps A x accurate however large the faces are next to the identity.
#define HS_OUTFLOW(face_lo, face_hi, x_lo, x, x_hi)                                                \
    ((face_lo) * ((x) - (x_lo)) + (face_hi) * ((x) - (x_hi)))

// One step of a three-term recurrence, where z is the preconditioned residual of x.
#define HS_RELAXED(x, x_old, z, momentum, weight)                                                  \
    ((x) + (momentum) * ((x) - (x_old)) + (weight) * (z))

// The share of `face` in a cell's two faces along an axis, or 0 beyond a wall, where both are 0.
#define HS_WEIGHT(face, lo, hi) ((face) * (1 / ((lo) + (hi) + 1e-30F)))

// A face is a gap if those before and after it are both so many times greater, and than the mass.
#define HS_GAP_RATIO 8.0F

enum { HS_RUN = 4 }; // cells along y in one block of jac_block

// Solves one block in place; face[n] joins cells n - 1 and n. The end cells are eliminated, which
// leaves two equations, so no division waits for another as in Thomas's algorithm.
#define HS_SOLVE_RUN(type, diagonal, face, z)                                                      \
    do {                                                                                           \
        const type a_ = (diagonal)[0] * (diagonal)[1] - (face)[1] * (face)[1];                     \
        const type b_ = (diagonal)[3] * (diagonal)[2] - (face)[3] * (face)[3];                     \
        const type s_ = (diagonal)[0] * (z)[1] + (face)[1] * (z)[0];                               \
        const type t_ = (diagonal)[3] * (z)[2] + (face)[3] * (z)[3];                               \
        const type g_ = (diagonal)[0] * (face)[2], h_ = (diagonal)[3] * (face)[2];                 \
        const type inverse_ = 1 / (a_ * b_ - g_ * h_);                                             \
        (z)[1] = (b_ * s_ + g_ * t_) * inverse_;                                                   \
        (z)[2] = (a_ * t_ + h_ * s_) * inverse_;                                                   \
        (z)[0] = ((z)[0] + (face)[1] * (z)[1]) * (1 / (diagonal)[0]);                              \
        (z)[3] = ((z)[3] + (face)[3] * (z)[2]) * (1 / (diagonal)[3]);                              \
    } while (0)

// The long-range exchange pairs cell i with (stride · i + shift) mod cells. The stride is
// at most `cells`.
typedef struct {
    int64_t stride, shift, cells;
} hs_pairing;

// Multiplies by 16 bits of i at a time, so nothing overflows below 2^47 cells.
HS_INLINE int64_t hs_partner(hs_pairing pairing, int64_t i) {
    const uint64_t cells = pairing.cells, stride = pairing.stride;
    uint64_t product = 0;
    for (int bit = 32; bit >= 0; bit -= 16)
        product = ((product << 16) + stride * (i >> bit & 0xffff)) % cells;
    return (int64_t)((product + pairing.shift) % cells);
}
