// The CUDA kernel table, behind a C interface.
#pragma once

#include "kernels/gpu.h"

// By default CUDA loads a kernel at its first launch, which would fall into the timed solve. Call
// this before anything starts CUDA, as a CUDA-aware MPI_Init does.
void hs_cuda_load_eagerly(void);

// Asks for enough hardware queues that threads can share a GPU, and returns the number of visible
// GPUs, or 1 without any. This starts CUDA.
int hs_cuda_prepare_threads(void);

// Binds this process to GPU `node_rank` modulo the count, and describes it. Returns NULL, with
// HS_EXIT_MACHINE and a plain message, if there is no usable GPU.
const hs_kernels *hs_cuda_kernels(int node_rank, hs_gpu *gpu, hs_error *error);

// Releases what hs_cuda_kernels took.
void hs_cuda_close(void);
