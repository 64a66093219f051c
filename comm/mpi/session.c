#include "comm/mpi/session.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#ifdef OPEN_MPI
#include <mpi-ext.h>
#endif

static MPI_Comm comms[HS_NODE + 1];
static MPI_Request sum;
static bool polite;

MPI_Comm hs_mpi_comm(hs_scope scope) {
    return comms[scope];
}

bool hs_mpi_polite(void) {
    return polite;
}

static void be_polite(void) {
    polite = true;
}

bool hs_mpi_test(int count, MPI_Request *requests) {
    int done = true;
    for (int n = 0; n < count && done; n++)
        MPI_Test(&requests[n], &done, MPI_STATUS_IGNORE);
    return done;
}

// Yielding is quickest among ranks that all wait, but a busy process keeps the CPU for a whole time
// slice. Once that has happened, short sleeps serve better for a while.
void hs_mpi_give_way(void) {
    static double sleep_until;
    const double now = hs_clock();
    if (now < sleep_until) {
        nanosleep(&(struct timespec){.tv_nsec = 1000}, NULL);
        return;
    }
    sched_yield();
    if (hs_clock() - now > 1e-3)
        sleep_until = now + 0.05;
}

// MPI's own waits spin, which on a crowded node keeps the awaited rank from running.
void hs_mpi_wait(int count, MPI_Request *requests) {
    while (polite && !hs_mpi_test(count, requests))
        hs_mpi_give_way();
    for (int n = 0; n < count; n++)
        MPI_Wait(&requests[n], MPI_STATUS_IGNORE);
}

int hs_mpi_words(size_t bytes) {
    if (bytes / 8 > INT_MAX)
        hs_die("a halo of %zu bytes is too large for MPI: use more ranks", bytes);
    return (int)(bytes / 8);
}

// NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it cannot follow hs_mpi_wait.

// The fences order loads and stores in shared windows, as MPI_Win_sync would.
void hs_mpi_barrier(hs_scope scope) {
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
    if (polite) {
        MPI_Request request;
        MPI_Ibarrier(comms[scope], &request);
        hs_mpi_wait(1, &request);
    } else {
        MPI_Barrier(comms[scope]);
    }
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
}

void hs_mpi_reduce(hs_scope scope, hs_reduction reduction, double *values, int count) {
    MPI_Op op = reduction == HS_SUM ? MPI_SUM : MPI_MAX;
    if (polite) {
        MPI_Request request;
        MPI_Iallreduce(MPI_IN_PLACE, values, count, MPI_DOUBLE, op, comms[scope], &request);
        hs_mpi_wait(1, &request);
    } else {
        MPI_Allreduce(MPI_IN_PLACE, values, count, MPI_DOUBLE, op, comms[scope]);
    }
}

static void sum_begin(double *values, int count) {
    MPI_Iallreduce(MPI_IN_PLACE, values, count, MPI_DOUBLE, MPI_SUM, comms[HS_JOB], &sum);
}

// NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker)

static bool sum_done(void) {
    return hs_mpi_test(1, &sum);
}

static void sum_wait(void) {
    hs_mpi_wait(1, &sum);
}

// A probe for a message that never comes runs the library's progress engine.
static void progress(void) {
    int found;
    MPI_Iprobe(MPI_ANY_SOURCE, HS_TAG_UNUSED, comms[HS_JOB], &found, MPI_STATUS_IGNORE);
}

static void broadcast(void *bytes, size_t count, int root) {
    for (size_t done = 0; done < count; done += INT_MAX)
        MPI_Bcast((char *)bytes + done, (int)hs_min((int64_t)(count - done), INT_MAX), MPI_BYTE,
                  root, comms[HS_JOB]);
}

static void all_gather(hs_scope scope, const void *mine, size_t bytes, void *all) {
    MPI_Allgather(mine, (int)bytes, MPI_BYTE, all, (int)bytes, MPI_BYTE, comms[scope]);
}

static void gather(const void *mine, size_t bytes, void *all) {
    MPI_Gather(mine, (int)bytes, MPI_BYTE, all, (int)bytes, MPI_BYTE, 0, comms[HS_JOB]);
}

static bool takes_device_buffers(void) {
#if defined(MPIX_CUDA_AWARE_SUPPORT)
    return MPIX_Query_cuda_support();
#elif defined(MPIX_GPU_SUPPORT_CUDA)
    int takes = false;
    return MPIX_GPU_query_support(MPIX_GPU_SUPPORT_CUDA, &takes) == MPI_SUCCESS && takes;
#else
    return false;
#endif
}

// Another thread may not call MPI. Its exit makes the launcher end the other ranks.
static void abort_job(hs_exit status) {
    int first;
    MPI_Is_thread_main(&first);
    if (first)
        MPI_Abort(MPI_COMM_WORLD, (int)status);
}

// NOLINTNEXTLINE(readability-non-const-parameter): the signature is MPI's.
static void report_failure(MPI_Comm *comm, int *code, ...) {
    (void)comm;
    char text[MPI_MAX_ERROR_STRING];
    int length;
    MPI_Error_string(*code, text, &length);
    hs_die("MPI failed: %s", text);
}

static void end(void) {
    hs_on_death(NULL);
    MPI_Comm_free(&comms[HS_NODE]);
    MPI_Comm_free(&comms[HS_JOB]);
    MPI_Finalize();
}

static void describe(hs_net *net) {
    char text[MPI_MAX_LIBRARY_VERSION_STRING], host[MPI_MAX_PROCESSOR_NAME];
    int length;
    MPI_Get_library_version(text, &length);
    text[strcspn(text, ",\n")] = '\0';
    for (char *tab; (tab = strchr(text, '\t'));)
        *tab = ' ';
    snprintf(net->library, sizeof net->library, "%.*s", (int)sizeof net->library - 1, text);
    MPI_Get_processor_name(host, &length);
    snprintf(net->host, sizeof net->host, "%.*s", (int)sizeof net->host - 1, host);
}

const hs_net *hs_net_start(int *argc, char ***argv, bool threaded) {
    static hs_net net = {.end = end,
                         .be_polite = be_polite,
                         .progress = progress,
                         .takes_device_buffers = takes_device_buffers,
                         .barrier = hs_mpi_barrier,
                         .broadcast = broadcast,
                         .all_gather = all_gather,
                         .gather = gather,
                         .reduce = hs_mpi_reduce,
                         .sum_begin = sum_begin,
                         .sum_done = sum_done,
                         .sum_wait = sum_wait,
                         .transports = {&hs_p2p, &hs_neighbor, &hs_rma, &hs_p2p},
                         .window_create = hs_window_create,
                         .window_destroy = hs_window_destroy,
                         .window_part = hs_window_part,
                         .complete_mesh = hs_ring_complete_mesh};
    int level;
    MPI_Init_thread(argc, argv, threaded ? MPI_THREAD_FUNNELED : MPI_THREAD_SINGLE, &level);
    hs_on_death(abort_job);
    if (threaded && level < MPI_THREAD_FUNNELED)
        hs_die("this MPI does not allow threads (MPI_THREAD_FUNNELED)");

    MPI_Errhandler handler;
    MPI_Comm_dup(MPI_COMM_WORLD, &comms[HS_JOB]);
    MPI_Comm_create_errhandler(report_failure, &handler);
    MPI_Comm_set_errhandler(comms[HS_JOB], handler);
    MPI_Errhandler_free(&handler);
    MPI_Comm_rank(comms[HS_JOB], &net.rank);
    MPI_Comm_size(comms[HS_JOB], &net.ranks);
    MPI_Comm_split_type(comms[HS_JOB], MPI_COMM_TYPE_SHARED, net.rank, MPI_INFO_NULL,
                        &comms[HS_NODE]);
    MPI_Comm_rank(comms[HS_NODE], &net.node_rank);
    MPI_Comm_size(comms[HS_NODE], &net.node_ranks);
    describe(&net);
    return &net;
}
