// The fused operations, each put together from the required ones of the entered table.
#pragma once

#include "kernels/kernels.h"

// Only its fused operations are filled in.
extern const hs_kernels hs_unfused;

enum { HS_SSTEP_SCRATCH = 6 }; // fields that the passes of s-step CG take

// One of the calling thread's scratch fields on a tile, which lasts until hs_kernels_leave. It
// starts as zeros, and later holds what its last user left.
void *hs_scratch(const hs_tile *tile, size_t cell_bytes, int number);
