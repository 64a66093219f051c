#include "comm/threads/loop.h"

#include "kernels/fork_join.h"

#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    alignas(HS_LINE) double sums[HS_MAX_SUMS];
    alignas(HS_LINE) double seconds[HS_PHASE_COUNT];
    double since;
    hs_reducer reducer;
} lane;

// When the CPUs are crowded but OpenMP cannot know it, because the other threads belong to other
// ranks, its forks and barriers spin for milliseconds on a CPU that the awaited thread needs. The
// threads then stay in one region as a standing crew, and fork and join by sleeping waits.
static struct {
    hs_comm *comm;
    lane *lanes;
    hs_reduction_tree *crew;
    hs_worker_main *main;
    void *main_context;

    alignas(HS_LINE) hs_thread_main *body; // NULL sends the crew home
    void *context;
    hs_phase phase;
    bool timed;
} loop;

static void start_work(int thread) {
    if (thread == 0)
        hs_phase_enter(loop.comm, loop.phase);
    else if (loop.timed)
        loop.lanes[thread].since = hs_clock();
}

static void stop_work(int thread) {
    if (thread == 0)
        hs_phase_enter(loop.comm, HS_PHASE_THREAD_SYNC);
    else if (loop.timed)
        loop.lanes[thread].seconds[loop.phase] += hs_clock() - loop.lanes[thread].since;
}

static void run_body(void *context, int thread) {
    start_work(thread);
    loop.body(context, thread);
    stop_work(thread);
}

static void meet_crew(int thread) {
    hs_reducer_reduce(&loop.lanes[thread].reducer, HS_SUM, NULL, 0);
}

void hs_loop_region(hs_thread_main *body, void *context) {
    loop.body = body;
    loop.context = context;
    loop.phase = loop.comm->watch.phase;
    loop.timed = loop.comm->watch.running;
    hs_phase_enter(loop.comm, HS_PHASE_THREAD_SYNC);
    if (loop.crew) {
        meet_crew(0);
        run_body(context, 0);
        meet_crew(0);
    } else {
        hs_threads_run(loop.comm->threads, run_body, context);
    }
    hs_phase_enter(loop.comm, loop.phase);
}

static void fork_threads(void *context, hs_thread_main *body, void *argument) {
    (void)context;
    hs_loop_region(body, argument);
}

static void barrier(void *context, int thread) {
    (void)context;
    stop_work(thread);
    if (loop.crew)
        meet_crew(thread);
    else
        hs_threads_barrier();
    start_work(thread);
}

static double *sums_of(void *lanes, int thread) {
    return ((lane *)lanes)[thread].sums;
}

double hs_loop_seconds(int thread, hs_phase phase) {
    return loop.lanes[thread].seconds[phase];
}

static void lead(void) {
    hs_comm *comm = loop.comm;
    hs_fork_join kernels = {.serial = comm->kernels,
                            .threads = {comm->threads, loop.lanes, fork_threads, barrier, sums_of}};
    hs_fork_join_enter(&kernels);
    comm->kernels = &kernels.table;
    loop.main(comm, loop.main_context);
    comm->kernels = kernels.serial;
    hs_kernels_enter(comm->kernels);
}

static void serve_in_crew(void *context, int thread) {
    (void)context;
    loop.lanes[thread].reducer = (hs_reducer){.tree = loop.crew, .member = thread};
    if (thread == 0) {
        lead();
        loop.body = NULL;
    }
    for (meet_crew(thread); loop.body; meet_crew(thread)) {
        run_body(loop.context, thread);
        meet_crew(thread);
    }
}

void hs_loop_run(hs_comm *comm, hs_worker_main *main, void *context) {
    const size_t bytes = sizeof(lane) * (size_t)comm->threads;
    loop.comm = comm;
    loop.lanes = memset(hs_allocate_lines(bytes), 0, bytes);
    loop.crew = comm->job->runtime_blind ? hs_reduction_tree_create(comm->threads) : NULL;
    loop.main = main;
    loop.main_context = context;
    if (loop.crew)
        hs_threads_run(comm->threads, serve_in_crew, NULL);
    else
        lead();
    hs_reduction_tree_destroy(loop.crew);
    free(loop.lanes);
    loop.comm = NULL;
}
