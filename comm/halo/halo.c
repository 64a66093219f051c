// A halo sorts the links of its plan by how far they go: within the worker, to a near worker
// through a mailbox, or to a far one through MPI.
#include "comm/halo/mailbox.h"
#include "comm/halo/shared.h"
#include "comm/halo/via_mpi.h"

#include <stdlib.h>

typedef enum { OWN, NEAR, FAR, DISTANCES } distance;

struct hs_halo {
    hs_comm *comm;
    hs_halo_shape shape;
    hs_links out[DISTANCES], in[DISTANCES];
    char *own_buffer;
    hs_mailbox *mailbox; // NULL if no other worker is near
    hs_funnel *funnel;   // NULL if none is far
    uint32_t round;
    double bytes_sent; // in one round
};

static void plan(hs_halo *halo, bool sends) {
    const hs_comm *comm = halo->comm;
    const hs_links all = hs_plan_links(&comm->layout, &halo->shape, comm->worker, sends);
    hs_links *sorted = sends ? halo->out : halo->in;
    for (int d = 0; d < DISTANCES; d++)
        sorted[d].at = hs_calloc((size_t)all.count, sizeof(hs_link));
    for (int n = 0; n < all.count; n++) {
        const int peer = sends ? all.at[n].receiver : all.at[n].sender;
        const distance d = peer == comm->worker ? OWN : hs_is_near(comm, peer) ? NEAR : FAR;
        sorted[d].at[sorted[d].count++] = all.at[n];
        if (sends && d != OWN)
            halo->bytes_sent += (double)all.at[n].bytes;
    }
    free(all.at);
}

static size_t own_bytes(const hs_halo *halo) {
    return halo->out[OWN].count ? halo->out[OWN].at[0].bytes : 0;
}

hs_halo *hs_halo_create(hs_comm *comm, const hs_halo_shape *shape) {
    hs_halo *halo = hs_calloc(1, sizeof *halo);
    halo->comm = comm;
    halo->shape = *shape;
    plan(halo, true);
    plan(halo, false);
    halo->shape.from = halo->shape.to = NULL; // they need not outlive this call
    halo->own_buffer = hs_comm_allocate(comm, own_bytes(halo));
    if (comm->workers == 1)
        return halo;

    hs_phase_enter(comm, HS_PHASE_HALO_WAIT);
    if (hs_any_near(comm))
        halo->mailbox = hs_mailbox_create(comm, &halo->shape, halo->out[NEAR], halo->in[NEAR]);
    if ((comm->model.halo == HS_HALO_SHM ? comm->job->nodes : comm->job->ranks) > 1)
        halo->funnel = hs_funnel_create(comm, halo->out[FAR], halo->in[FAR]);
    hs_phase_enter(comm, HS_PHASE_COMPUTE);
    return halo;
}

void hs_halo_destroy(hs_halo *halo) {
    if (!halo)
        return;
    halo->comm->kernels->wait(); // it may still be unpacking
    if (halo->funnel)
        hs_funnel_destroy(halo->comm, halo->funnel);
    if (halo->mailbox)
        hs_mailbox_destroy(halo->mailbox);
    hs_comm_release(halo->comm, halo->own_buffer, own_bytes(halo));
    for (int d = 0; d < DISTANCES; d++) {
        free(halo->out[d].at);
        free(halo->in[d].at);
    }
    free(halo);
}

static void pack(const hs_halo *halo, distance d, void *const from[], char *buffer) {
    for (int n = 0; n < halo->out[d].count; n++) {
        hs_phase_enter(halo->comm, d == OWN ? HS_PHASE_COMPUTE : HS_PHASE_PACK);
        hs_link_pack(&halo->out[d].at[n], halo->comm->kernels, &halo->shape, from, buffer);
    }
}

static void unpack(const hs_halo *halo, distance d, const char *buffer, void *const to[]) {
    for (int n = 0; n < halo->in[d].count; n++) {
        hs_phase_enter(halo->comm, d == OWN ? HS_PHASE_COMPUTE : HS_PHASE_PACK);
        hs_link_unpack(&halo->in[d].at[n], halo->comm->kernels, &halo->shape, buffer, to);
    }
}

void hs_halo_begin(hs_halo *halo, void *const from[]) {
    hs_comm *comm = halo->comm;
    halo->round++;
    if (halo->funnel) {
        if (comm->kernels->on_device && !hs_funnel_idle(halo->funnel))
            comm->kernels->wait(); // the kernels so far count as compute, not as packing
        pack(halo, FAR, from, hs_funnel_outgoing(halo->funnel));
    }
    if (halo->mailbox)
        hs_mailbox_send(halo->mailbox, halo->round, from);
    if (halo->funnel && comm->member == 0) {
        if (comm->team_size > 1 && !hs_funnel_idle(halo->funnel))
            hs_mailbox_await_team(halo->mailbox, halo->round);
        hs_funnel_start(comm, halo->funnel);
    }
    pack(halo, OWN, from, halo->own_buffer);
    if (comm->watch.running) {
        comm->watch.messages += halo->out[NEAR].count;
        comm->watch.bytes_sent += halo->bytes_sent;
    }
    hs_phase_enter(comm, HS_PHASE_COMPUTE);
}

void hs_halo_end(hs_halo *halo, void *const to[]) {
    hs_comm *comm = halo->comm;
    unpack(halo, OWN, halo->own_buffer, to);
    if (halo->funnel && comm->member == 0)
        hs_funnel_finish(comm, halo->funnel, halo->round);
    if (halo->mailbox)
        hs_mailbox_receive(halo->mailbox, halo->round, to);
    if (halo->out[FAR].count + halo->in[FAR].count > 0)
        unpack(halo, FAR, hs_funnel_incoming(comm, halo->funnel, halo->round), to);
    hs_phase_enter(comm, HS_PHASE_COMPUTE);
}
