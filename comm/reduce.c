// Reductions and barriers: among a rank's threads, then among the ranks by each one's first thread.
#include "comm/device/device.h"

#include <math.h>
#include <string.h>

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

static uint32_t add_check_term(hs_comm *comm, const double *values, int count, double *terms) {
    memcpy(terms, values, (size_t)count * sizeof *terms);
    terms[count] = hs_check_term(++comm->sums_begun, comm->worker);
    return comm->sums_begun;
}

static void take_checked(hs_comm *comm, uint32_t number, const double *totals, int count,
                         double *values) {
    const bool right = totals[count] == hs_check_total(number, comm->workers);
    if (!right)
        hs_note_fault(comm, HS_WRONG_REDUCTION, comm->worker);
    for (int n = 0; n < count; n++)
        values[n] = right ? totals[n] : NAN;
}

void hs_reduce(hs_comm *comm, hs_reduction reduction, double *values, int count) {
    // What MPI_MAX makes of NaN depends on the order, which differs from rank to rank.
    for (int n = 0; n < count; n++)
        if (reduction == HS_MAX && isnan(values[n]))
            values[n] = INFINITY;
    if (comm->workers == 1)
        return;
    hs_phase_enter(comm, HS_PHASE_REDUCTION);
    if (reduction == HS_SUM && count > 0) {
        double terms[HS_MAX_REDUCED + 1];
        const uint32_t number = add_check_term(comm, values, count, terms);
        hs_comm_reduce(comm, HS_JOB, HS_SUM, terms, count + 1);
        take_checked(comm, number, terms, count, values);
    } else {
        hs_comm_reduce(comm, HS_JOB, reduction, values, count);
    }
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
    comm->sum_number = add_check_term(comm, values, count, comm->terms);
    if (comm->job->ranks == 1) {
        hs_reducer_begin(&comm->deferred, comm->terms, count + 1);
    } else {
        if (comm->team_size > 1)
            hs_reducer_reduce(&comm->deferred, HS_SUM, comm->terms, count + 1);
        if (comm->member == 0)
            comm->job->net->sum_begin(comm->terms, count + 1);
    }
    hs_phase_enter(comm, HS_PHASE_COMPUTE);
}

void hs_reduce_end(hs_comm *comm) {
    if (comm->workers == 1)
        return;
    const hs_net *net = comm->job->net;
    while (comm->kernels->on_device && comm->job->ranks > 1 && comm->kernels->busy() &&
           !net->sum_done())
        continue; // hidden behind the device's work
    hs_phase_enter(comm, HS_PHASE_REDUCTION);
    if (comm->job->ranks == 1) {
        hs_reducer_end(&comm->deferred, HS_SUM, comm->terms, comm->sum_count + 1);
    } else {
        if (comm->member == 0)
            net->sum_wait();
        if (comm->team_size > 1)
            hs_reducer_broadcast(&comm->deferred, comm->terms, comm->sum_count + 1);
    }
    take_checked(comm, comm->sum_number, comm->terms, comm->sum_count, comm->sum);
    comm->sum = NULL;
    hs_phase_enter(comm, HS_PHASE_COMPUTE);
}

void hs_reduce_in_fields(hs_comm *comm, double *values, int count) {
    if (comm->workers == 1)
        return;
    if (comm->device && comm->device->path != HS_VIA_MPI) {
        hs_device_sum(comm, values, count);
        return;
    }
    double on_host[HS_MAX_REDUCED];
    comm->kernels->download(on_host, values, (size_t)count * sizeof *values);
    hs_reduce(comm, HS_SUM, on_host, count);
    comm->kernels->upload(values, on_host, (size_t)count * sizeof *values);
}
