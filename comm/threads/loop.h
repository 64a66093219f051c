// HS_THREADING_LOOP: the rank is the worker, and each kernel is a parallel region over its box.
// A process runs one loop at a time.
#pragma once

#include "comm/worker.h"

// Calls `main` on this thread, with the worker's kernels replaced by kernels/fork_join.h's.
void hs_loop_run(hs_comm *comm, hs_worker_main *main, void *context);

// Forks, runs `body` on every thread and joins. The time in `body` goes to the caller's phase, the
// rest and that in the barrier to thread synchronisation.
void hs_loop_region(hs_thread_main *body, void *context);

// The time that a thread other than the first has spent in bodies.
double hs_loop_seconds(int thread, hs_phase phase);
