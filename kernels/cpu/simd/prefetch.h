// Fetches a wavefront's next rows at an even pace, while all of its layers compute. One stream from
// memory is slower than a layer, which would otherwise wait for it.
#pragma once

#include "kernels/cpu/simd/vector.h"

enum { MOST_STREAMS = 6 };

typedef struct {
    const real *streams[MOST_STREAMS];
    int count;
    int64_t fetched, cells; // of each stream
    int64_t period;         // the vectors that are computed for each line fetched
} prefetcher;

HS_INLINE void add_stream(prefetcher *next, const void *field, int64_t first) {
    if (field)
        next->streams[next->count++] = (const real *)field + first;
}

// Call once for each vector computed. The caller holds the countdown, to keep it in a register.
HS_INLINE void pace_prefetch(prefetcher *next, int64_t *countdown) {
    if (__builtin_expect(--*countdown > 0, true))
        return;
    for (int n = 0; n < next->count; n++)
        __builtin_prefetch(next->streams[n] + next->fetched);
    next->fetched += LINE_CELLS;
    *countdown = next->fetched < next->cells ? next->period : INT64_MAX;
}
