#include "comm/timing.h"

#include "comm/device/device.h"
#include "comm/threads/loop.h"

#include <math.h>
#include <string.h>

const char *const hs_phase_names[] = {"compute",     "pack",     "halo_wait", "reduction",
                                      "thread_sync", "exchange", "io",        NULL};

void hs_timing_start(hs_comm *comm, hs_phase phase) {
    hs_stopwatch *watch = &comm->watch;
    if (comm->device)
        hs_device_timing_start(comm);
    watch->running = true;
    watch->base = watch->phase = phase;
    watch->profiled = hs_ranges_wanted();
    if (watch->profiled)
        hs_range_begin(hs_phase_names[phase]);
    watch->started = watch->since = hs_clock();
}

double hs_timing_stop(hs_comm *comm) {
    hs_stopwatch *watch = &comm->watch;
    const double now = hs_clock();
    watch->seconds[watch->phase] += now - watch->since;
    watch->running = false;
    if (watch->profiled)
        hs_range_end();
    if (comm->device)
        hs_device_timing_stop(comm);
    return now - watch->started;
}

void hs_phase_hold(hs_comm *comm, hs_phase phase) {
    comm->watch.base = HS_PHASE_COMPUTE;
    hs_phase_enter(comm, phase);
    comm->watch.base = phase;
}

static double solve_time(const double seconds[HS_PHASE_COUNT]) {
    double sum = 0;
    for (int phase = 0; phase < HS_PHASE_IO; phase++)
        sum += seconds[phase];
    return sum;
}

// A loop's other threads share the first one's waits for other ranks. When they neither do that nor
// work, they wait for the first thread.
static void thread_seconds(const hs_comm *comm, int thread, double seconds[HS_PHASE_COUNT]) {
    memcpy(seconds, comm->watch.seconds, sizeof comm->watch.seconds);
    if (thread == 0)
        return;
    seconds[HS_PHASE_COMPUTE] = hs_loop_seconds(thread, HS_PHASE_COMPUTE);
    seconds[HS_PHASE_PACK] = hs_loop_seconds(thread, HS_PHASE_PACK);
    seconds[HS_PHASE_THREAD_SYNC] += solve_time(comm->watch.seconds) - solve_time(seconds);
}

void hs_timing_end_setup(hs_comm *comm) {
    comm->watch.setup = hs_calloc((size_t)comm->threads, sizeof *comm->watch.setup);
    for (int thread = 0; thread < comm->threads; thread++)
        thread_seconds(comm, thread, comm->watch.setup[thread]);
}

static void counted_seconds(const hs_comm *comm, int thread, bool with_setup,
                            double seconds[HS_PHASE_COUNT]) {
    thread_seconds(comm, thread, seconds);
    for (int phase = 0; phase < HS_PHASE_IO && !with_setup && comm->watch.setup; phase++)
        seconds[phase] -= comm->watch.setup[thread][phase];
}

double hs_timing_compute(const hs_comm *comm, int thread) {
    double seconds[HS_PHASE_COUNT];
    counted_seconds(comm, thread, false, seconds);
    return seconds[HS_PHASE_COMPUTE];
}

static void collect_phases(hs_comm *comm, bool with_setup, hs_spread phases[HS_PHASE_COUNT]) {
    double sum[HS_PHASE_COUNT] = {0}, max[HS_PHASE_COUNT], negated_min[HS_PHASE_COUNT];
    for (int thread = 0; thread < comm->threads; thread++) {
        double seconds[HS_PHASE_COUNT];
        counted_seconds(comm, thread, with_setup, seconds);
        for (int n = 0; n < HS_PHASE_COUNT; n++) {
            sum[n] += seconds[n];
            max[n] = thread ? fmax(max[n], seconds[n]) : seconds[n];
            negated_min[n] = thread ? fmax(negated_min[n], -seconds[n]) : -seconds[n];
        }
    }
    hs_comm_reduce(comm, HS_JOB, HS_SUM, sum, HS_PHASE_COUNT);
    hs_comm_reduce(comm, HS_JOB, HS_MAX, max, HS_PHASE_COUNT);
    hs_comm_reduce(comm, HS_JOB, HS_MAX, negated_min, HS_PHASE_COUNT);
    for (int n = 0; n < HS_PHASE_COUNT; n++)
        phases[n] = (hs_spread){-negated_min[n], sum[n] / (comm->workers * comm->threads), max[n]};
}

hs_timing hs_timing_collect(hs_comm *comm, bool with_setup) {
    double seconds[HS_PHASE_COUNT];
    counted_seconds(comm, 0, with_setup, seconds);
    double sums[] = {comm->watch.messages, comm->watch.bytes_sent};
    double maxima[] = {solve_time(seconds), comm->allgather_bytes};
    hs_comm_reduce(comm, HS_JOB, HS_SUM, sums, 2);
    hs_comm_reduce(comm, HS_NODE, HS_SUM, &maxima[1], 1);
    hs_comm_reduce(comm, HS_JOB, HS_MAX, maxima, 2);

    hs_timing timing = {.solve = maxima[0],
                        .messages = sums[0],
                        .bytes_sent = sums[1],
                        .exchange_bytes_per_node = maxima[1]};
    collect_phases(comm, with_setup, timing.phases);
    const hs_spread compute = timing.phases[HS_PHASE_COMPUTE];
    timing.load_balance = compute.mean / compute.max;
    timing.communication = compute.max / timing.solve;
    timing.parallel = compute.mean / timing.solve;
    return timing;
}
