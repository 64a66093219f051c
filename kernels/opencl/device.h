// The portable kernels on an OpenCL device.
#pragma once

#include "kernels/gpu.h"

// Opens device `node_rank`, modulo the count, of the first platform that has GPUs with doubles; or
// without one, of the first that has other devices with doubles. Returns NULL, with HS_EXIT_MACHINE
// and a plain message, if there is none or its compiler fails.
const hs_kernels *hs_opencl_kernels(int node_rank, hs_gpu *gpu, hs_error *error);

// Releases what hs_opencl_kernels took.
void hs_opencl_close(void);
