#include "kernels/unfused.h"

// A portable relaxation takes a pass for each step, so a deep halo saves only messages.
#define PORTABLE                                                                                   \
    .portable = true, .best_steps = {4, 2}, .max_steps = {8, 8}, .mixed_pcg_bytes = 76,            \
    .relax_scratch = 3, .best_block = {4, 2}, .max_block = {HS_MAX_BLOCK, HS_MAX_BLOCK},           \
    .sstep_scratch = HS_SSTEP_SCRATCH

// With one ghost layer CG takes two passes, which costs scalar code less than recomputing does.
const hs_tuning hs_reference_tuning = {PORTABLE, .cg_ghosts = 1, .lanes = 1,
                                       .interior_per_layer = {128, 32, 32},
                                       .least_extent = {32, 8}};

const hs_tuning hs_portable_gpu_tuning = {PORTABLE, .cg_ghosts = 2, .lanes = 8,
                                          .interior_per_layer = {8, 8, 8},
                                          .least_extent = {256, 32}};
