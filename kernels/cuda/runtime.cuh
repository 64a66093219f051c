// A thread's GPU and streams, and how kernels are launched into them.
#pragma once

#include <cuda_runtime.h>
#include <math.h>
#include <mutex>
#include <stdint.h>

extern "C" {
#include "kernels/streams.h"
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

enum { MAX_GROUP = 6 }; // the sides of a box

// Regions that one launch may serve: see `group` in kernels/streams.h.
struct region_group {
    const hs_region *parts;
    int count;
};

struct device_context {
    cudaStream_t stream, second_stream;
    cudaEvent_t event;   // by which one stream follows the other
    bool aside, forked;  // operations go to the second stream; it holds some since the last join
    bool follows_kernel; // the last thing in the stream is a kernel of ours
    sum_buffers tree;
    int multiprocessors;
    int sharers;       // the threads on this GPU
    int shared_bytes;  // the most that a block can have
    bool early_launch; // a kernel can start while the one before it winds down
    bool copies_boxes; // the GPU, and the code that it runs, have tensor copies
    bool recording;
    void (*held_back)(void); // a launch that the next operation may still add to
    region_group group;
    hs_tally tally;
    int64_t recorded_kernels;
};

extern thread_local device_context context;
extern std::mutex attribute_lock;
extern hs_gpu first_gpu; // of the thread that opened the table

// For the calling thread. take_gpu selects gpu->index, and describes it.
bool take_gpu(hs_gpu *gpu, hs_error *error);
void start_stream(void);
void end_stream(void);

void check(cudaError_t status, const char *call);

void launch_held_back(void);

// The stream, with every earlier operation in it.
cudaStream_t stream(void);

void wait(void);

inline void count_launch(int64_t kernels) {
    (context.recording ? context.recorded_kernels : context.tally.kernels) += kernels;
    context.tally.launches += !context.recording;
}

// The multiprocessors that a launch on this region should fill.
int multiprocessors_for(const hs_region *at);

// The regions to launch an operation on: its own, all of a group, or none if the group is done.
inline region_group regions_for(const hs_region *at) {
    const region_group group = context.group;
    for (int n = 0; n < group.count && group.count <= MAX_GROUP; n++)
        if (at == &group.parts[n])
            return {group.parts, n == 0 ? group.count : 0};
    return {at, hs_box_empty(at->box) ? 0 : 1};
}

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
    config.numAttrs = context.early_launch && context.follows_kernel ? 1 : 0;
    CHECK(cudaLaunchKernelEx(&config, kernel, arguments...));
    context.follows_kernel = true;
    count_launch(1);
}

// How many blocks fit a multiprocessor. A kernel's shared memory must follow from its warps.
template <auto kernel> int blocks_that_fit(int warps, int shared_bytes) {
    static thread_local int per_multiprocessor[MAX_WARPS + 1], shared_bytes_allowed;
    if (shared_bytes > shared_bytes_allowed) {
        // Threads on one GPU share the kernel's limit, and must not lower it for each other.
        const std::lock_guard<std::mutex> lock(attribute_lock);
        cudaFuncAttributes now;
        CHECK(cudaFuncGetAttributes(&now, kernel));
        if (now.maxDynamicSharedSizeBytes < shared_bytes)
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
void add_order(hs_kernels *table, hs_streams *streams);
void add_peers(hs_streams *streams);
void add_shared_sums(hs_streams *streams);
void add_shipping_kernels(hs_streams *streams);
void add_vector_kernels(hs_kernels *table);
void add_stencil_kernels(hs_kernels *table);
void add_cg_kernels(hs_kernels *table);
void add_sstep_kernels(hs_kernels *table);
void add_pcg_kernels(hs_kernels *table);
void add_run_kernels(hs_kernels *table);
void add_level_kernels(hs_kernels *table);
void add_weighted_kernels(hs_kernels *table);
void add_relax_kernels(hs_kernels *table);

} // namespace hs_cuda
