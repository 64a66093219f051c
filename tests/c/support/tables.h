// The kernel tables that a test program can run on.
#pragma once

#include "kernels/gpu.h"

// A program that is built as a device's driver is gets HS_OPEN_DEVICE and HS_CLOSE_DEVICE.
#ifdef HS_OPEN_DEVICE
const hs_kernels *HS_OPEN_DEVICE(int node_rank, hs_gpu *gpu, hs_error *error);
void HS_CLOSE_DEVICE(void);
#endif

// The table without any of its fused operations, as a new back end would start. Valid until the
// next call.
const hs_kernels *required_only(const hs_kernels *kernels);
