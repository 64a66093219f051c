#include "comm/halo/halo.h"

#include "comm/halo/shared.h"

#include <stdlib.h>
#include <string.h>

static hs_distance distance_of(const hs_comm *comm, const hs_link *link) {
    const int peer = link->sender == comm->worker ? link->receiver : link->sender;
    return peer == comm->worker ? HS_OWN : hs_is_near(comm, peer) ? HS_NEAR : HS_FAR;
}

static void plan(hs_halo *halo, bool sends) {
    const hs_comm *comm = halo->comm;
    const hs_links all = hs_plan_links(&comm->layout, &halo->shape, comm->worker, sends);
    hs_links *sorted = sends ? halo->out : halo->in;
    size_t counts[HS_DISTANCES] = {0};
    for (int n = 0; n < all.count; n++)
        counts[distance_of(comm, &all.at[n])]++;
    for (int d = 0; d < HS_DISTANCES; d++)
        sorted[d].at = hs_calloc(counts[d], sizeof(hs_link));
    for (int n = 0; n < all.count; n++) {
        hs_link link = all.at[n];
        const hs_distance d = distance_of(comm, &link);
        if (sends && d != HS_OWN)
            halo->bytes_sent += (double)link.bytes;
        if (d != HS_OWN && !hs_comm_has_values(comm)) {
            link.absent = link.bytes;
            link.bytes = 0;
        }
        if (d != HS_OWN)
            hs_link_add_stamp(&link);
        sorted[d].at[sorted[d].count++] = link;
    }
    free(all.at);
}

static size_t own_bytes(const hs_halo *halo) {
    return halo->out[HS_OWN].count ? halo->out[HS_OWN].at[0].bytes : 0;
}

hs_halo *hs_halo_create(hs_comm *comm, const hs_halo_shape *shape) {
    hs_halo *halo = hs_calloc(1, sizeof *halo);
    halo->comm = comm;
    halo->older = comm->halos;
    comm->halos = halo;
    halo->shape = *shape;
    plan(halo, true);
    plan(halo, false);
    halo->shape.from = halo->shape.to = NULL; // they need not outlive this call
    halo->own_buffer = hs_comm_allocate(comm, own_bytes(halo));
    if (comm->workers == 1)
        return halo;

    hs_phase_enter(comm, HS_PHASE_HALO_WAIT);
    if (hs_any_near(comm) && !comm->device)
        halo->mailbox = hs_mailbox_create(comm, halo->out[HS_NEAR], halo->in[HS_NEAR]);
    if ((comm->model.halo == HS_HALO_SHM ? comm->job->nodes : comm->job->ranks) > 1)
        halo->funnel = hs_funnel_create(comm, halo->out[HS_FAR], halo->in[HS_FAR]);
    if (comm->device)
        halo->shipping = hs_shipping_create(halo);
    hs_phase_enter(comm, HS_PHASE_COMPUTE);
    return halo;
}

void hs_halo_destroy(hs_halo *halo) {
    if (!halo)
        return;
    halo->comm->kernels->wait(); // it may still be unpacking
    hs_halo **place = &halo->comm->halos;
    while (*place != halo)
        place = &(*place)->older;
    *place = halo->older;
    if (halo->shipping)
        hs_shipping_destroy(halo);
    if (halo->funnel)
        hs_funnel_destroy(halo->comm, halo->funnel);
    if (halo->mailbox)
        hs_mailbox_destroy(halo->mailbox);
    hs_comm_release(halo->comm, halo->own_buffer, own_bytes(halo));
    for (int d = 0; d < HS_DISTANCES; d++) {
        free(halo->out[d].at);
        free(halo->in[d].at);
    }
    free(halo);
}

static void pack(const hs_halo *halo, hs_distance d, const hs_round *round, char *buffer) {
    for (int n = 0; n < halo->out[d].count; n++) {
        hs_phase_enter(halo->comm, d == HS_OWN ? HS_PHASE_COMPUTE : HS_PHASE_PACK);
        hs_link_pack(&halo->out[d].at[n], round, buffer);
    }
}

static void unpack(const hs_halo *halo, hs_distance d, const hs_round *round, const char *buffer) {
    for (int n = 0; n < halo->in[d].count; n++) {
        hs_phase_enter(halo->comm, d == HS_OWN ? HS_PHASE_COMPUTE : HS_PHASE_PACK);
        hs_link_receive(halo->comm, &halo->in[d].at[n], round, buffer);
    }
}

#ifdef HS_DEBUG
static const bool DEBUGGING = true;
#else
static const bool DEBUGGING = false;
#endif

// A kernel that reads a ghost cell while its exchange is under way then spoils the answer, rather
// than finding a value that is nearly right. Bytes of all ones are a NaN in either precision.
static void poison_ghosts(const hs_halo *halo, void *const fields[]) {
    const hs_halo_shape *shape = &halo->shape;
    for (hs_distance d = HS_NEAR; d <= HS_FAR && shape->from_tile == shape->to_tile; d++)
        for (const hs_link *link = halo->in[d].at; link < halo->in[d].at + halo->in[d].count;
             link++) {
            void *nans = memset(hs_calloc(link->bytes, 1), 0xff, link->bytes);
            for (int n = 0; n < shape->fields; n++)
                halo->comm->kernels->unpack(&(hs_region){shape->to_tile, link->box, NULL},
                                            shape->cell_bytes, nans, fields[n]);
            free(nans);
        }
}

void hs_halo_begin(hs_halo *halo, void *const from[]) {
    hs_comm *comm = halo->comm;
    const hs_round round = {comm->kernels, &halo->shape, ++halo->round, from};
    if (halo->shipping) {
        hs_shipping_begin(halo, from);
        return;
    }
    if (DEBUGGING && from && comm->kernels->tuning.portable && !comm->kernels->on_device)
        poison_ghosts(halo, from);
    const bool waits = comm->kernels->on_device && halo->funnel && !hs_funnel_idle(halo->funnel);
    if (waits)
        comm->kernels->wait(); // the kernels so far count as compute, not as packing
    if (halo->funnel)
        pack(halo, HS_FAR, &round, hs_funnel_traffic(halo->funnel, true)->buffer);
    if (waits)
        comm->kernels->wait();
    if (halo->mailbox)
        hs_mailbox_send(halo->mailbox, &round);
    int messages = halo->out[HS_NEAR].count;
    if (halo->funnel && comm->member == 0) {
        if (comm->team_size > 1 && !hs_funnel_idle(halo->funnel))
            hs_mailbox_await_team(halo->mailbox, halo->round);
        messages += hs_funnel_start(comm, halo->funnel);
    }
    pack(halo, HS_OWN, &round, halo->own_buffer);
    if (from)
        hs_count_traffic(comm, messages, halo->bytes_sent);
    hs_phase_enter(comm, HS_PHASE_COMPUTE);
}

void hs_halo_end(hs_halo *halo, void *const to[]) {
    hs_comm *comm = halo->comm;
    const hs_round round = {comm->kernels, &halo->shape, halo->round, to};
    if (halo->shipping) {
        hs_shipping_end(halo, to);
        return;
    }
    unpack(halo, HS_OWN, &round, halo->own_buffer);
    if (halo->funnel && comm->member == 0)
        hs_funnel_finish(comm, halo->funnel, halo->round);
    if (halo->mailbox)
        hs_mailbox_receive(halo->mailbox, &round);
    if (halo->out[HS_FAR].count + halo->in[HS_FAR].count > 0)
        unpack(halo, HS_FAR, &round, hs_funnel_incoming(comm, halo->funnel, halo->round));
    hs_phase_enter(comm, HS_PHASE_COMPUTE);
}
