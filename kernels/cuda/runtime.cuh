// The one stream that all operations run on, and how kernels are launched into it.
#pragma once

#include <cuda_runtime.h>
#include <math.h>
#include <stdint.h>

extern "C" {
#include "kernels/kernels.h"
}

#define CHECK(call) hs_cuda::check(call, #call)
#define DEVICE __device__ __forceinline__

namespace hs_cuda {

enum { WARP = 32, MAX_WARPS = 32, MAX_BLOCKS = 8192 };
constexpr unsigned ALL_LANES = 0xffffffff;

// The memory through which the blocks of a kernel add up their sums.
struct sum_buffers {
    double *partial_sums; // [HS_MAX_SUMS][MAX_BLOCKS]
    unsigned *arrivals;   // 0 between kernels
};

struct device_context {
    cudaStream_t stream;
    sum_buffers tree;
    int multiprocessors;
    int shared_bytes;  // the most that a block can have
    bool early_launch; // a kernel can start while the one before it winds down
    bool recording;
    void (*held_back)(void); // a launch that the next operation may still add to
};

extern device_context context;

void check(cudaError_t status, const char *call);

void launch_held_back(void);

// The stream, with every earlier operation in it.
cudaStream_t stream(void);

// Every kernel calls this before it touches memory, since it may have been launched early.
DEVICE void await_turn(void) {
#if __CUDA_ARCH__ >= 900
    cudaGridDependencySynchronize();
#endif
}

template <typename... Arguments>
void launch(void (*kernel)(Arguments...), int64_t blocks, int threads, int shared_bytes,
            Arguments... arguments) {
    cudaLaunchAttribute early = {};
    early.id = cudaLaunchAttributeProgrammaticStreamSerialization;
    early.val.programmaticStreamSerializationAllowed = 1;

    cudaLaunchConfig_t config = {};
    config.gridDim = dim3((unsigned)hs_min(blocks, MAX_BLOCKS));
    config.blockDim = dim3(threads);
    config.dynamicSmemBytes = shared_bytes;
    config.stream = stream();
    config.attrs = &early;
    config.numAttrs = context.early_launch ? 1 : 0;
    CHECK(cudaLaunchKernelEx(&config, kernel, arguments...));
}

// How many blocks fit a multiprocessor. A kernel's shared memory must follow from its warps.
template <auto kernel> int blocks_that_fit(int warps, int shared_bytes) {
    static int per_multiprocessor[MAX_WARPS + 1], shared_bytes_allowed;
    if (shared_bytes > shared_bytes_allowed) {
        CHECK(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                   shared_bytes));
        shared_bytes_allowed = shared_bytes;
    }
    if (per_multiprocessor[warps] == 0)
        CHECK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&per_multiprocessor[warps], kernel,
                                                            warps * WARP, shared_bytes));
    return per_multiprocessor[warps];
}

// Each file of kernels fills its own slots of the table.
void add_vector_kernels(hs_kernels *table);
void add_stencil_kernels(hs_kernels *table);
void add_cg_kernels(hs_kernels *table);
void add_sstep_kernels(hs_kernels *table);
void add_pcg_kernels(hs_kernels *table);
void add_run_kernels(hs_kernels *table);
void add_level_kernels(hs_kernels *table);
void add_relax_kernels(hs_kernels *table);

} // namespace hs_cuda
