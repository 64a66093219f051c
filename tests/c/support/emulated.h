// A host table dressed as a device, to test the paths of comm/ for GPUs without one. It also stands
// in for NCCL, by way of MPI.
#pragma once

#include "kernels/kernels.h"

enum {
    // Has kernels/streams.h.
    EMULATE_STREAMS = 1,
    // Runs as late as the order allows, which shows a lost wait, and can record. Only the runtime,
    // `pack` and `unpack` do so, which is enough for comm/ but not for a solver.
    EMULATE_DELAY = 2,
};

// Valid until the next call.
const hs_kernels *emulated_device(const hs_kernels *plain, int features);
