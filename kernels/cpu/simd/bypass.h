// Stores that bypass the cache. An ordinary store first reads its cache line from memory, which is
// wasted on a field that is only written and will be evicted before it is used.
#pragma once

#include "kernels/cpu/simd/vector.h"

#if defined(IN_X86_REGISTERS) && HS_VECTOR_BYTES > 16
#define CAN_BYPASS true
#define BYPASS(to, value) __asm__("vmovntps %1, %0" : "=m"(to) : "v"(value))
#else
#define CAN_BYPASS false
#define BYPASS(to, value) ((to) = (value))
#endif

// Such stores must be aligned, and are slow unless they fill whole cache lines.
HS_INLINE bool should_bypass(const hs_tile *tile, hs_box box) {
    enum { LONG_ROW = 256, BYTES_A_CELL = 16 };
    return CAN_BYPASS && hs_cpu_overflows(tile, BYTES_A_CELL) &&
           hs_box_extent(box, 0) >= LONG_ROW && tile->stride[1] % HS_ROW_ALIGN == 0 &&
           (box.lo[0] - tile->box.lo[0]) % HS_ROW_ALIGN == 0;
}

HS_INLINE void store_result(real *to, vec value, int lanes, bool bypass) {
    if (bypass && lanes == LANES)
        BYPASS(*(vec *)to, value);
    else
        store(to, value, lanes);
}

HS_INLINE void store_single_result(float *to, vec value, int lanes, bool bypass) {
    if (bypass && lanes == LANES)
        BYPASS(*(vec_single *)to, __builtin_convertvector(value, vec_single));
    else
        store_single(to, value, lanes);
}

// Until this, other threads may see later stores before those that bypassed the cache.
HS_INLINE void finish_bypass(void) {
#if CAN_BYPASS
    __asm__ volatile("sfence" : : : "memory");
#endif
}
