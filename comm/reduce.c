// Reductions and barriers: among a rank's threads, then among the ranks by each one's first thread.
#include "comm/worker.h"

#include <math.h>

static bool spans_ranks(const hs_comm *comm, hs_scope scope) {
    return (scope == HS_JOB ? comm->job->ranks : comm->job->node_ranks) > 1;
}

void hs_comm_reduce(hs_comm *comm, hs_scope scope, hs_reduction reduction, double *values,
                    int count) {
    if (comm->team_size > 1)
        hs_reducer_reduce(&comm->blocking, reduction, values, count);
    if (!spans_ranks(comm, scope))
        return;
    if (comm->member == 0 && count == 0)
        comm->job->net->barrier(scope);
    else if (comm->member == 0)
        comm->job->net->reduce(scope, reduction, values, count);
    if (comm->team_size > 1)
        hs_reducer_broadcast(&comm->blocking, values, count);
}

void hs_comm_sync(hs_comm *comm, hs_scope scope) {
    hs_comm_reduce(comm, scope, HS_SUM, NULL, 0);
}

void hs_team_sync(hs_comm *comm) {
    if (comm->team_size > 1)
        hs_reducer_reduce(&comm->blocking, HS_SUM, NULL, 0);
}

void hs_team_barrier(hs_comm *comm) {
    hs_phase_enter(comm, HS_PHASE_THREAD_SYNC);
    hs_team_sync(comm);
    hs_phase_enter(comm, HS_PHASE_COMPUTE);
}

void hs_comm_barrier(hs_comm *comm) {
    hs_reduce(comm, HS_SUM, NULL, 0);
}

void hs_reduce(hs_comm *comm, hs_reduction reduction, double *values, int count) {
    // What MPI_MAX makes of NaN depends on the order, which differs from rank to rank.
    for (int n = 0; n < count; n++)
        if (reduction == HS_MAX && isnan(values[n]))
            values[n] = INFINITY;
    if (comm->workers == 1)
        return;
    hs_phase_enter(comm, HS_PHASE_REDUCTION);
    hs_comm_reduce(comm, HS_JOB, reduction, values, count);
    hs_phase_enter(comm, HS_PHASE_COMPUTE);
}

// With several ranks the threads add up at once, so that MPI can start. Alone they do so at the
// end.
void hs_reduce_begin(hs_comm *comm, double *values, int count) {
    if (comm->workers == 1)
        return;
    hs_phase_enter(comm, HS_PHASE_REDUCTION);
    comm->sum = values;
    comm->sum_count = count;
    if (comm->job->ranks == 1) {
        hs_reducer_begin(&comm->deferred, values, count);
    } else {
        if (comm->team_size > 1)
            hs_reducer_reduce(&comm->deferred, HS_SUM, values, count);
        if (comm->member == 0)
            comm->job->net->sum_begin(values, count);
    }
    hs_phase_enter(comm, HS_PHASE_COMPUTE);
}

void hs_reduce_end(hs_comm *comm) {
    if (comm->workers == 1)
        return;
    const hs_net *net = comm->job->net;
    while (comm->kernels->on_device && comm->kernels->busy() && !net->sum_done())
        continue; // hidden behind the device's work
    hs_phase_enter(comm, HS_PHASE_REDUCTION);
    if (comm->job->ranks == 1) {
        hs_reducer_end(&comm->deferred, HS_SUM, comm->sum, comm->sum_count);
    } else {
        if (comm->member == 0)
            net->sum_wait();
        if (comm->team_size > 1)
            hs_reducer_broadcast(&comm->deferred, comm->sum, comm->sum_count);
    }
    comm->sum = NULL;
    hs_phase_enter(comm, HS_PHASE_COMPUTE);
}
