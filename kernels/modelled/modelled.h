// A back end that does no arithmetic and holds no fields. Each operation counts what the CPU
// kernels would do, and spends the time that this takes at given prices.
#pragma once

#include "kernels/kernels.h"

// Seconds. scripts/heatscale/model.py works them out. An operation takes as long as its memory
// traffic or as its arithmetic, whichever is longer.
typedef struct {
    double byte;         // of traffic
    double cached_cells; // not a price: a tile with no more cells than this has no traffic
    double stencil, row; // of arithmetic: A applied to one cell, and the start of a row of those
} hs_prices;

typedef struct {
    hs_prices usual, kept; // the second are for cg's form `keep`
    double packed_byte;    // seconds to pack a byte of a halo, or to unpack it
    double cache;          // bytes of a worker
    void (*spend)(double seconds);
} hs_modelled_core;

// All its sums are zero, on which every solver does its fixed work in full.
const hs_kernels *hs_modelled_kernels(const hs_modelled_core *given, hs_error *error);
