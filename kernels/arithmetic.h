// The arithmetic of the problem, shared by the CPU and GPU kernels. Macros serve scalars and
// vectors of either precision alike.
#pragma once

#include "base/box.h"

// A cell beyond a wall holds this as its c, so that max(c_P + c_Q, 0) closes the wall's face.
#define HS_WALL (-1e300)

// What flows out of a cell through its two faces along one axis. Differences come first, which
// keeps A x accurate however large the faces are next to the identity.
#define HS_OUTFLOW(face_lo, face_hi, x_lo, x, x_hi)                                                \
    ((face_lo) * ((x) - (x_lo)) + (face_hi) * ((x) - (x_hi)))

// One step of a three-term recurrence, where z is the preconditioned residual of x.
#define HS_RELAXED(x, x_old, z, momentum, weight)                                                  \
    ((x) + (momentum) * ((x) - (x_old)) + (weight) * (z))

enum { HS_RUN = 4 }; // cells along y in one block of jac_block

// Solves one block in place (Thomas). diagonal[n] is overwritten; face[n] joins cells n - 1 and n.
#define HS_SOLVE_RUN(length, diagonal, face, z)                                                    \
    do {                                                                                           \
        (diagonal)[0] = 1 / (diagonal)[0];                                                         \
        for (int n_ = 1; n_ < (length); n_++) {                                                    \
            (z)[n_] += (face)[n_] * (diagonal)[n_ - 1] * (z)[n_ - 1];                              \
            (diagonal)[n_] = 1 / ((diagonal)[n_] - (face)[n_] * (diagonal)[n_ - 1] * (face)[n_]);  \
        }                                                                                          \
        (z)[(length)-1] *= (diagonal)[(length)-1];                                                 \
        for (int n_ = (length)-2; n_ >= 0; n_--)                                                   \
            (z)[n_] = ((z)[n_] + (face)[n_ + 1] * (z)[n_ + 1]) * (diagonal)[n_];                   \
    } while (0)

// The long-range exchange pairs cell i with (stride · i + shift) mod cells.
typedef struct {
    int64_t stride, shift, cells;
} hs_pairing;

HS_INLINE int64_t hs_partner(hs_pairing pairing, int64_t i) {
    __extension__ typedef unsigned __int128 wide;
    return (int64_t)(((wide)pairing.stride * (wide)i + (wide)pairing.shift) % (wide)pairing.cells);
}
