// Any number of Jacobi or Chebyshev steps on A x = b from x = 0, without a reduction. They go
// method.halo_depth to an exchange, on a box that starts so many layers larger and shrinks by one
// a step, and several to a pass over memory. jac_block takes one at a time, in double precision.
#pragma once

#include "solvers/preconditioners/spectrum.h"
#include "solvers/solver.h"

typedef struct {
    bool single;
    bool momentum; // Chebyshev's steps, not Jacobi's
    hs_preconditioner M;
} hs_polynomial_kind;

typedef struct hs_polynomial hs_polynomial;

// The halo depth that suits the kernels.
hs_method hs_polynomial_choose(hs_method method, const hs_conditions *given);

// Of one step, besides b.
hs_cost hs_polynomial_cost(hs_polynomial_kind kind, int halo_depth, const hs_conditions *given);

hs_polynomial *hs_polynomial_create(hs_worker *worker, hs_polynomial_kind kind);

// Returns x, and adds b·x to the sum of the region, which is the owned cells.
void *hs_polynomial_apply(hs_worker *worker, hs_polynomial *polynomial, hs_region region, void *b,
                          int64_t steps);
