#include "comm/halo/via_mpi.h"

#include <stdlib.h>

struct hs_funnel {
    hs_traffic out, in;
    const hs_transport *transport;
    void *transfer;
    const char *landing;
    hs_counter finished;
};

typedef struct {
    int rank; // at the other end
    hs_link *link;
} parcel;

static int order(int a, int b) {
    return (a > b) - (a < b);
}

// Both ends of a message sort its links alike.
static int compare_parcels(const void *left, const void *right) {
    const parcel *a = left, *b = right;
    if (a->rank != b->rank)
        return order(a->rank, b->rank);
    if (a->link->sender != b->link->sender)
        return order(a->link->sender, b->link->sender);
    return order(a->link->receiver, b->link->receiver);
}

// Lays the team's links of one direction out in messages. team[member] points to {out, in}.
static hs_traffic bundle(const hs_comm *comm, void *const *team, bool out) {
    size_t count = 0;
    for (int member = 0; member < comm->team_size; member++)
        count += (size_t)((hs_links *)team[member])[!out].count;
    parcel *parcels = hs_calloc(count, sizeof *parcels), *next = parcels;
    for (int member = 0; member < comm->team_size; member++) {
        const hs_links links = ((hs_links *)team[member])[!out];
        for (hs_link *link = links.at; link < links.at + links.count; link++)
            *next++ = (parcel){(out ? link->receiver : link->sender) / comm->team_size, link};
    }
    qsort(parcels, count, sizeof *parcels, compare_parcels);

    hs_traffic traffic = {.messages = hs_calloc(count, sizeof(hs_message))};
    for (const parcel *at = parcels; at < next; at++) {
        if (at == parcels || at->rank != at[-1].rank)
            traffic.messages[traffic.count++] = (hs_message){at->rank, .offset = traffic.bytes};
        at->link->offset = traffic.bytes;
        traffic.messages[traffic.count - 1].bytes += at->link->bytes;
        traffic.messages[traffic.count - 1].absent += at->link->absent;
        traffic.bytes += at->link->bytes;
    }
    free(parcels);
    return traffic;
}

static bool device_buffers(const hs_comm *comm) {
    return comm->model.gpu_buffers == HS_BUFFERS_DEVICE;
}

static void allocate_buffer(hs_comm *comm, hs_traffic *traffic) {
    if (traffic->bytes == 0)
        return;
    traffic->buffer = device_buffers(comm) ? hs_comm_allocate(comm, traffic->bytes)
                                           : comm->kernels->allocate_staging(traffic->bytes);
    if (!traffic->buffer)
        hs_die("out of memory: %zu bytes for a halo", traffic->bytes);
}

static void release_traffic(hs_comm *comm, hs_traffic *traffic) {
    if (device_buffers(comm))
        hs_comm_release(comm, traffic->buffer, traffic->bytes);
    else if (traffic->buffer)
        comm->kernels->release_staging(traffic->buffer);
    free(traffic->messages);
}

hs_funnel *hs_funnel_create(hs_comm *comm, hs_links out, hs_links in) {
    hs_links own[] = {out, in};
    void *const *team = hs_team_share(comm, own);
    hs_funnel *funnel = NULL;
    if (comm->member == 0) {
        funnel = hs_calloc(1, sizeof *funnel);
        funnel->out = bundle(comm, team, true);
        funnel->in = bundle(comm, team, false);
        allocate_buffer(comm, &funnel->out);
        allocate_buffer(comm, &funnel->in);
        if (comm->model.halo != HS_HALO_NCCL) {
            funnel->transport = comm->job->net->transports[comm->model.halo];
            funnel->transfer = funnel->transport->create(&funnel->out, &funnel->in);
        }
    }
    return hs_team_share(comm, funnel)[0];
}

void hs_funnel_destroy(hs_comm *comm, hs_funnel *funnel) {
    hs_team_sync(comm);
    if (comm->member > 0)
        return;
    if (funnel->transport)
        funnel->transport->destroy(funnel->transfer);
    release_traffic(comm, &funnel->out);
    release_traffic(comm, &funnel->in);
    free(funnel);
}

bool hs_funnel_idle(const hs_funnel *funnel) {
    return funnel->out.count + funnel->in.count == 0;
}

const hs_traffic *hs_funnel_traffic(const hs_funnel *funnel, bool out) {
    return out ? &funnel->out : &funnel->in;
}

int hs_funnel_start(hs_comm *comm, hs_funnel *funnel) {
    hs_phase_enter(comm, HS_PHASE_HALO_WAIT);
    funnel->landing = funnel->transport->start(funnel->transfer);
    comm->transfers++;
    return funnel->out.count;
}

void hs_funnel_finish(hs_comm *comm, hs_funnel *funnel, uint32_t round) {
    const hs_kernels *kernels = comm->kernels;
    while (kernels->on_device && kernels->busy() && !funnel->transport->done(funnel->transfer))
        continue; // hidden behind the device's work
    hs_phase_enter(comm, HS_PHASE_HALO_WAIT);
    funnel->transport->wait(funnel->transfer);
    comm->transfers--;
    hs_counter_raise(&funnel->finished, round);
}

const char *hs_funnel_incoming(hs_comm *comm, hs_funnel *funnel, uint32_t round) {
    if (!hs_counter_reached(&funnel->finished, round)) {
        hs_phase_enter(comm, HS_PHASE_HALO_WAIT);
        hs_counter_await(&funnel->finished, round, NULL);
    }
    return funnel->landing;
}
