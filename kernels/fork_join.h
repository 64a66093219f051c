// A table whose operations are parallel regions: each thread runs the serial operation on a slab
// of the box. This is OpenMP as it is usually written.
#pragma once

#include "kernels/kernels.h"

// Threads, as whoever owns them offers them. `context` is passed to each function.
typedef struct {
    int count;
    void *context;
    // Runs `body` on every thread, of which the caller is thread 0, and returns when all have.
    void (*fork)(void *context, void (*body)(void *argument, int thread), void *argument);
    void (*barrier)(void *context, int thread);
    double *(*sums)(void *context, int thread); // HS_MAX_SUMS doubles of the thread's own
} hs_thread_pool;

typedef struct {
    hs_kernels table; // first, so that an operation finds the rest from the entered table
    const hs_kernels *serial;
    hs_thread_pool threads;
} hs_fork_join;

// Fills in the table from `serial` and `threads`, and has every thread enter it.
void hs_fork_join_enter(hs_fork_join *fork_join);
