// The portable kernels under OpenMP target offload.
#pragma once

#include "kernels/gpu.h"

// Opens OpenMP device `node_rank` modulo the count. With OMP_TARGET_OFFLOAD=DISABLED it is one
// thread of the host, and has no name. Otherwise, without a device, returns NULL with
// HS_EXIT_MACHINE: OpenMP's own fall-back would time the host in silence.
const hs_kernels *hs_target_kernels(int node_rank, hs_gpu *gpu, hs_error *error);

// Releases what hs_target_kernels took.
void hs_target_close(void);
