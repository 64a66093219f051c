// Copies to shared memory that go on behind a thread's other work. Before compute capability 8.0
// they are ordinary loads and stores.
#pragma once

#include "kernels/cuda/runtime.cuh"

namespace hs_cuda {

// Through the L1 cache. CUDA's own __pipeline_memcpy_async goes round it, and then rows that start
// inside a cache line are read more than once from L2. A miss there loads PREFETCH bytes.
template <int PREFETCH, typename T> DEVICE void start_copy(T *shared, const T *global) {
#if __CUDA_ARCH__ >= 800
    const unsigned address = (unsigned)__cvta_generic_to_shared(shared);
    asm volatile("cp.async.ca.shared.global.L2::%3B [%0], [%1], %2;" ::"r"(address), "l"(global),
                 "n"(sizeof(T)), "n"(PREFETCH)
                 : "memory");
#else
    *shared = *global;
#endif
}

DEVICE void end_batch(void) {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

// Waits until no more than so many of this thread's latest batches are under way.
template <int BATCHES> DEVICE void await_all_but(void) {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_group %0;" ::"n"(BATCHES) : "memory");
#endif
}

} // namespace hs_cuda
