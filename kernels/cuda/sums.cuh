// Sums over a whole kernel. Every block leaves its part, and the last to arrive adds the parts up
// in the order of the blocks, so the result has the same bits however they were scheduled.
#pragma once

#include "kernels/cuda/pack.cuh"

namespace hs_cuda {

struct sum_target {
    double *sums; // NULL drops them
    sum_buffers tree;
};

inline sum_target sums_of(const hs_region *at) {
    return {at->sums, context.tree};
}

// Returns the block's sum n in thread n.
template <int N, int WARPS> DEVICE double sum_over_block(double *values) {
    __shared__ double of_warp[WARPS][N];
    for (int distance = WARP / 2; distance > 0; distance /= 2)
        EACH (n, N)
            values[n] += __shfl_down_sync(ALL_LANES, values[n], distance);
    if (threadIdx.x % WARP == 0)
        EACH (n, N)
            of_warp[threadIdx.x / WARP][n] = values[n];
    __syncthreads();

    double sum = 0;
    if (threadIdx.x < N)
        for (unsigned warp = 0; warp < blockDim.x / WARP; warp++)
            sum += of_warp[warp][threadIdx.x];
    return sum;
}

// Adds every thread's N values to the target. All threads call it; it is true in the last block.
// A block has at most WARPS warps, and at least N threads.
template <int N, int WARPS = MAX_WARPS>
DEVICE bool add_to_sums(const sum_target &target, double *values) {
    if (!target.sums)
        return false;
    double *parts = target.tree.partial_sums;
    const double part = sum_over_block<N, WARPS>(values);
    if (threadIdx.x < N) {
        parts[threadIdx.x * MAX_BLOCKS + blockIdx.x] = part;
        __threadfence();
    }
    if constexpr (N > WARP)
        __syncthreads();
    else
        __syncwarp();
    const unsigned last = gridDim.x - 1;
    if (!__syncthreads_or(threadIdx.x == 0 && atomicInc(target.tree.arrivals, last) == last))
        return false;

    __threadfence();
    const double before = threadIdx.x < N ? target.sums[threadIdx.x] : 0;
    EACH (n, N)
        values[n] = 0;
#pragma unroll 4
    for (unsigned block = threadIdx.x; block <= last; block += blockDim.x)
        EACH (n, N)
            values[n] += __ldcg(&parts[n * MAX_BLOCKS + block]);
    const double total = sum_over_block<N, WARPS>(values);
    if (threadIdx.x < N)
        target.sums[threadIdx.x] = before + total;
    return true;
}

} // namespace hs_cuda
