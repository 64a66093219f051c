#include "comm/device/shipping.h"

#include "comm/device/device.h"
#include "comm/device/nccl.h"
#include "comm/halo/halo.h"

#include <stdlib.h>

_Static_assert(HS_MAX_HALO_FIELDS <= (int)HS_MAX_SHIPPED_FIELDS, "a shipment takes any halo");

enum { OUT, IN };

struct hs_shipping {
    hs_parcel *parcels[2];
    int counts[2];
    char *memory; // in field memory: the two counts of rounds, then each peer's signal and buffers
    size_t bytes;
    hs_halo *next_unsent;
    bool sent;           // this round, by MPI or NCCL
    hs_counter launched; // the last round whose packing is in the stream
    hs_shipping **team;
};

static hs_parcel *add_parcel(hs_shipping *shipping, int way, const hs_link *link, char *buffer) {
    hs_parcel *parcel = &shipping->parcels[way][shipping->counts[way]++];
    *parcel = (hs_parcel){.box = link->box,
                          .stamp_at = link->bytes - sizeof(uint64_t),
                          .stamped = link->stamped,
                          .sender = link->sender,
                          .receiver = link->receiver};
    parcel->buffers[0] = parcel->buffers[1] = buffer;
    return parcel;
}

// ---- Peers. Each parcel has two buffers with its receiver, which take turns. Parcels come in
// pairs, if need be with an empty one: whoever has sent round n - 1 has then unpacked round n - 2,
// whose buffer round n reuses.

static size_t whole_lines(size_t bytes) {
    return (size_t)hs_round_up((int64_t)bytes, HS_LINE);
}

// What `peer` sends to this worker; `bytes` is 0 if the two have nothing to do with each other.
static hs_link link_from(const hs_halo *halo, int peer) {
    hs_link link = {.sender = peer, .receiver = halo->comm->worker};
    for (int n = 0; n < halo->in[HS_NEAR].count; n++)
        if (halo->in[HS_NEAR].at[n].sender == peer)
            return halo->in[HS_NEAR].at[n];
    for (int n = 0; n < halo->out[HS_NEAR].count; n++)
        if (halo->out[HS_NEAR].at[n].receiver == peer)
            hs_link_add_stamp(&link);
    return link;
}

static size_t inbox_bytes(hs_link link) {
    return link.bytes ? HS_LINE + 2 * whole_lines(link.bytes) : 0;
}

static void meet_peers(const hs_halo *halo, hs_shipping *shipping) {
    hs_comm *comm = halo->comm;
    char *inbox = shipping->memory + HS_LINE;
    for (int peer = 0; peer < comm->team_size; peer++) {
        const hs_link link = link_from(halo, peer);
        if (link.bytes == 0)
            continue;
        hs_parcel *parcel = add_parcel(shipping, IN, &link, inbox + HS_LINE);
        parcel->buffers[1] += whole_lines(link.bytes);
        parcel->signal = (uint32_t *)inbox;
        inbox += inbox_bytes(link);
    }
    comm->kernels->wait(); // for the zeros, before a peer writes here
    void *const *team = hs_team_share(comm, shipping);
    shipping->team = hs_calloc((size_t)comm->team_size, sizeof(hs_shipping *));
    for (int peer = 0; peer < comm->team_size; peer++) {
        const hs_shipping *theirs = shipping->team[peer] = team[peer];
        for (int n = 0; n < theirs->counts[IN] && peer != comm->worker; n++)
            if (theirs->parcels[IN][n].sender == comm->worker)
                shipping->parcels[OUT][shipping->counts[OUT]++] = theirs->parcels[IN][n];
    }
}

// As for sums, no kernel waits for one that is not launched yet.
static void await_launches(const hs_halo *halo) {
    hs_comm *comm = halo->comm;
    const hs_shipping *shipping = halo->shipping;
    for (int n = 0; n < shipping->counts[IN]; n++) {
        hs_counter *launched = &shipping->team[shipping->parcels[IN][n].sender]->launched;
        while (!hs_counter_reached(launched, halo->round))
            if (comm->job->crowded || !comm->kernels->busy()) {
                hs_phase_enter(comm, HS_PHASE_HALO_WAIT);
                hs_counter_await(launched, halo->round, NULL);
            }
    }
}

// ---- Ranks. Messages leave only when a halo ends, by when the work that hides them is launched.

static void add_messages(const hs_halo *halo, hs_shipping *shipping, int way) {
    const hs_links links = (way == OUT ? halo->out : halo->in)[HS_FAR];
    char *buffer = hs_funnel_traffic(halo->funnel, way == OUT)->buffer;
    for (int n = 0; n < links.count; n++)
        add_parcel(shipping, way, &links.at[n], buffer + links.at[n].offset);
}

// Oldest first, which is the same order on every rank. One wait serves all.
static void send_what_is_packed(hs_comm *comm) {
    hs_device *device = comm->device;
    bool waited = false;
    for (; device->unsent; device->unsent = device->unsent->shipping->next_unsent) {
        hs_funnel *funnel = device->unsent->funnel;
        const bool idle = hs_funnel_idle(funnel);
        device->unsent->shipping->sent = true;
        if (device->path == HS_VIA_MPI) {
            if (!idle && !waited)
                comm->kernels->wait();
            waited |= !idle;
            hs_funnel_start(comm, funnel);
            hs_phase_enter(comm, HS_PHASE_COMPUTE);
        } else if (!idle) {
            hs_nccl_exchange(hs_funnel_traffic(funnel, true), hs_funnel_traffic(funnel, false),
                             device->streams->handle());
        }
    }
}

// ---- All paths

hs_shipping *hs_shipping_create(hs_halo *halo) {
    hs_comm *comm = halo->comm;
    hs_shipping *shipping = hs_calloc(1, sizeof *shipping);
    shipping->bytes = HS_LINE;
    for (int peer = 0; peer < comm->team_size; peer++)
        shipping->bytes += inbox_bytes(link_from(halo, peer));
    shipping->memory = hs_comm_allocate(comm, shipping->bytes);
    for (int way = OUT; way <= IN; way++) {
        const hs_links *links = way == OUT ? halo->out : halo->in;
        shipping->parcels[way] =
            hs_calloc((size_t)links[HS_FAR].count + (size_t)comm->team_size, sizeof(hs_parcel));
        if (links[HS_OWN].count)
            add_parcel(shipping, way, links[HS_OWN].at, halo->own_buffer);
        if (halo->funnel)
            add_messages(halo, shipping, way);
    }
    if (comm->device->path == HS_VIA_PEERS)
        meet_peers(halo, shipping);
    return shipping;
}

void hs_shipping_destroy(hs_halo *halo) {
    hs_shipping *shipping = halo->shipping;
    hs_team_sync(halo->comm);
    hs_comm_release(halo->comm, shipping->memory, shipping->bytes);
    free(shipping->parcels[OUT]);
    free(shipping->parcels[IN]);
    free(shipping->team);
    free(shipping);
}

static hs_shipment shipment_of(const hs_halo *halo, int way, void *const fields[]) {
    const hs_shipping *shipping = halo->shipping;
    return (hs_shipment){.tile = way == OUT ? halo->shape.from_tile : halo->shape.to_tile,
                         .cell_bytes = halo->shape.cell_bytes,
                         .field_count = fields ? halo->shape.fields : 0,
                         .fields = fields,
                         .parcels = shipping->parcels[way],
                         .count = shipping->counts[way],
                         .rounds = (uint32_t *)shipping->memory + way,
                         .ledger = halo->comm->device->ledger};
}

void hs_shipping_begin(hs_halo *halo, void *const from[]) {
    hs_comm *comm = halo->comm;
    hs_device *device = comm->device;
    hs_shipping *shipping = halo->shipping;
    const hs_shipment shipment = shipment_of(halo, OUT, from);
    device->streams->join();
    device->streams->pack(&shipment);

    const int messages = halo->out[HS_NEAR].count + halo->out[HS_FAR].count;
    if (device->recording) {
        device->recorded.messages += messages;
        device->recorded.bytes_sent += halo->bytes_sent;
    } else if (from) {
        hs_count_traffic(comm, messages, halo->bytes_sent);
    }
    if (device->path == HS_VIA_PEERS) {
        hs_counter_raise(&shipping->launched, halo->round);
        return;
    }
    hs_halo **last = &device->unsent;
    while (*last)
        last = &(*last)->shipping->next_unsent;
    *last = halo;
    shipping->next_unsent = NULL;
    shipping->sent = false;
    device->streams->fork();
}

void hs_shipping_end(hs_halo *halo, void *const to[]) {
    hs_comm *comm = halo->comm;
    const hs_device *device = comm->device;
    hs_shipment shipment = shipment_of(halo, IN, to);
    if (device->path == HS_VIA_PEERS) {
        if (!device->recording)
            await_launches(halo);
    } else {
        shipment.marked = device->path == HS_VIA_NCCL && !halo->shipping->sent && shipment.count;
        if (shipment.marked)
            device->streams->mark(device->ledger); // behind the work that hides the messages
        device->streams->resume();
        send_what_is_packed(comm);
    }
    if (device->path == HS_VIA_MPI)
        hs_funnel_finish(comm, halo->funnel, halo->round);
    hs_phase_enter(comm, HS_PHASE_COMPUTE);
    device->streams->unpack(&shipment);
    device->streams->join();
}
