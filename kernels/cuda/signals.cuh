// How a kernel waits for one on another GPU, or in another stream: by spinning on a round's number.
#pragma once

#include "kernels/cuda/runtime.cuh"

namespace hs_cuda {

constexpr uint64_t PATIENCE = 20'000'000'000; // nanoseconds

DEVICE uint64_t nanoseconds(void) {
    uint64_t now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now)::"memory");
    return now;
}

// Whichever GPU sees this thread's next store also sees all that the thread has seen so far.
DEVICE void publish(void) {
    asm volatile("fence.acq_rel.sys;" ::: "memory");
}

DEVICE void raise_signal(uint32_t *signal, uint32_t round) {
    *(volatile uint32_t *)signal = round;
}

// After giving up, the stamp or the check term is found wrong, which fails the run.
DEVICE void await_signal(const uint32_t *signal, uint32_t round, hs_ledger *ledger) {
    volatile int *gave_up = &ledger->gave_up;
    const uint64_t start = nanoseconds();
    for (unsigned polls = 1;; polls++) {
        uint32_t seen;
        asm volatile("ld.acquire.sys.u32 %0, [%1];" : "=r"(seen) : "l"(signal) : "memory");
        if ((int32_t)(seen - round) >= 0)
            return;
        if (polls % 64 == 0 && (*gave_up || nanoseconds() - start > PATIENCE)) {
            *gave_up = true;
            return;
        }
    }
}

} // namespace hs_cuda
