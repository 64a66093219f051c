// The GPU's kernel table, behind a C interface.
#pragma once

#include "kernels/kernels.h"

typedef struct {
    int index, count; // which of the node's visible GPUs
    char name[256];
    char bus_id[32]; // tells whether two ranks share a GPU, whatever each can see
    size_t free_bytes, cache_bytes;
} hs_gpu;

// Binds this process to GPU `node_rank` modulo the count, and describes it. Returns NULL, with
// HS_EXIT_MACHINE and a plain message, if there is no usable GPU.
const hs_kernels *hs_cuda_kernels(int node_rank, hs_gpu *gpu, hs_error *error);

// Releases what hs_cuda_kernels took.
void hs_cuda_close(void);
