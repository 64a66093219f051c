// What the solvers need to know of a back end to use it well. These are plain figures, so a plan
// can read them on a machine that lacks the device.
#pragma once

#include <stdbool.h>

typedef struct {
    bool portable;     // the operations are those of kernels/reference/
    int lanes;         // rows are best cut at multiples of so many doubles, or twice as many floats
    int best_steps[2]; // of one relaxation, in 2D and in 3D
    int max_steps[2];
    int best_block[2], max_block[2]; // iterations in a block of s-step CG

    // A halo that is several layers deep is hidden behind a tile's interior only if that has so
    // many cells for each layer, along each axis. The rim repeats some of the interior's work.
    int interior_per_layer[3];
    // In 2D and in 3D: a coarse tile thinner than this costs more in messages than in cells.
    int least_extent[2];

    bool cg_in_place; // cg_pass writes p_new over p_old; otherwise it needs a third direction
    bool cg_can_keep; // cg_pass takes `kept`
    // A cg_pass that updates and sums always computes the layer of p_new around its box itself.
    bool cg_recomputes_rim;
    int cg_ghosts;       // ghost layers that cg_pass wants in its tile; one is exchanged
    int mixed_pcg_bytes; // that `operator_dots` and `pcg_step` together move for a cell
    int relax_scratch;   // fields that `relax` allocates for itself, in the stencil's precision
    int sstep_scratch;   // the same for s-step CG, whose stand-ins also wait for its state
} hs_tuning;

extern const hs_tuning hs_cpu_tuning, hs_cuda_tuning, hs_reference_tuning, hs_portable_gpu_tuning;
