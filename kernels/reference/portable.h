// What a back end needs in order to take its operations from the portable kernels.
#pragma once

#include "kernels/kernels.h"
#include "kernels/reference/launch.h"

// A kernel on a box that is not empty. A back end's `launch` chooses `args.threads`, starts them on
// walk.h, and adds each of their first `sum_count` sums to `sums` in a fixed order.
struct hs_launch {
    hs_arguments args;
    hs_operands fields;
    double *sums;
    int sum_count; // 0 if there are none, or if they are to be dropped
};

// Shares out the launch's box among at most so many groups of threads: for a GPU, eight for
// each of its compute units.
hs_arguments hs_share_out(const hs_launch *launch, bool on_gpu, int most_groups);

// Fills in the required operations and the fused ones that have a portable kernel. Each calls the
// table's `launch`.
void hs_install_portable(hs_kernels *table);
// Only HS_WEIGHTED_OPERATIONS, for a tuned table whose `launch` runs at least HS_WEIGHTED_KERNELS.
void hs_install_portable_weighted(hs_kernels *table);

// The `launch` that runs a kernel on the calling thread.
void hs_launch_on_host(const hs_launch *it);

// The same for a device, with all of the runtime that the portable kernels can provide. The table
// needs only its name and tuning, and allocate, release, upload, download, wait, busy and launch.
// Returns as hs_kernels_complete does. A process has one such device.
const hs_kernels *hs_complete_portable_device(hs_kernels *table, hs_error *error);
