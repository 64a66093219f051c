#include "tests/c/faults.h"

#include "comm/device/device.h"
#include "comm/halo/halo.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

static enum { NONE, DEAD, STALE, SKIP, SHORT, SWAP, OMIT, OMIT_ONCE, OMIT_ON_DEVICE, KINDS } fault;
static uint32_t start;
static atomic_bool spent;
static atomic_uint sums;

void plant_fault(const char *text) {
    static const char *const names[KINDS] = {
        "none:", "dead:", "stale:",     "skip:",          "short:",
        "swap:", "omit:", "omit-once:", "omit-on-device:"};
    fault = NONE;
    spent = false;
    sums = 0;
    if (!text)
        return;
    while (strncmp(text, names[fault], strlen(names[fault])) != 0)
        if (++fault == KINDS)
            hs_die("unknown fault: %s", text);
    start = (uint32_t)strtoul(text + strlen(names[fault]), NULL, 10);
}

__attribute__((constructor)) static void plant_from_environment(void) {
    plant_fault(getenv("HEATSCALE_FAULT"));
}

static bool strikes_once(uint32_t round, int sender, int receiver) {
    return round == start && sender == 0 && receiver != 0 && !atomic_exchange(&spent, true);
}

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names.
__typeof__(hs_link_pack) __real_hs_link_pack, __wrap_hs_link_pack;
__typeof__(hs_link_unpack) __real_hs_link_unpack, __wrap_hs_link_unpack;
__typeof__(hs_reducer_begin) __real_hs_reducer_begin, __wrap_hs_reducer_begin;
__typeof__(hs_net_start) __real_hs_net_start, __wrap_hs_net_start;
__typeof__(hs_shipping_begin) __real_hs_shipping_begin, __wrap_hs_shipping_begin;
__typeof__(hs_shipping_end) __real_hs_shipping_end, __wrap_hs_shipping_end;

void __wrap_hs_link_pack(const hs_link *link, const hs_round *round, char *buffer) {
    static _Thread_local hs_link last;
    static _Thread_local const char *last_buffer;
    if (fault == STALE && strikes_once(round->number, link->sender, link->receiver))
        return;
    __real_hs_link_pack(link, round, buffer);
    if (fault == SWAP && round->number >= start && buffer == last_buffer &&
        link->offset > last.offset && link->bytes == last.bytes) {
        hs_link second = *link;
        second.offset = last.offset;
        last.offset = link->offset;
        __real_hs_link_pack(&last, round, buffer);
        __real_hs_link_pack(&second, round, buffer);
    }
    last = *link;
    last_buffer = buffer;
}

void __wrap_hs_link_unpack(const hs_link *link, const hs_round *round, const char *buffer) {
    hs_link unpacked = *link;
    if (fault == SHORT && round->number >= start)
        unpacked.box.hi[0]--;
    if (fault == DEAD ? round->number < start
                      : fault != SKIP || !strikes_once(round->number, link->sender, link->receiver))
        __real_hs_link_unpack(&unpacked, round, buffer);
}

// Of all that is reduced, only a sum ends in a check term, which in worker 1 is at least 2.
static bool is_left_out(const double *values, int count) {
    if ((fault != OMIT && fault != OMIT_ONCE) || count < 2 || values[count - 1] < 2)
        return false;
    const uint32_t number = ++sums;
    return fault == OMIT ? number >= start : number == start;
}

void __wrap_hs_reducer_begin(hs_reducer *me, const double *values, int count) {
    static const double zeros[HS_MAX_REDUCED + 1];
    const bool left_out = hs_job_rank() == 0 && me->member == 1 && is_left_out(values, count);
    __real_hs_reducer_begin(me, left_out ? zeros : values, count);
}

static const hs_net *real_net;

static void leave_rank_out(double *values, int count) {
    if (hs_job_rank() == 1 && hs_job_threads() == 1 && is_left_out(values, count))
        memset(values, 0, (size_t)count * sizeof *values);
}

static void reduce(hs_scope scope, hs_reduction reduction, double *values, int count) {
    if (reduction == HS_SUM)
        leave_rank_out(values, count);
    real_net->reduce(scope, reduction, values, count);
}

static void sum_begin(double *values, int count) {
    leave_rank_out(values, count);
    real_net->sum_begin(values, count);
}

const hs_net *__wrap_hs_net_start(int *argc, char ***argv, bool threaded) {
    static hs_net net;
    real_net = __real_hs_net_start(argc, argv, threaded);
    if (!real_net)
        return NULL;
    net = *real_net;
    net.reduce = reduce;
    net.sum_begin = sum_begin;
    return &net;
}

// ---- The same on a device with streams, where a recording repeats the fault in each replay

static _Thread_local struct {
    const hs_streams *real;
    hs_streams faulty;
    uint32_t round;
} device;

static void pack_all(const hs_shipment *given) {
    hs_shipment shipment = *given;
    hs_parcel *parcels = hs_calloc((size_t)given->count, sizeof *parcels);
    shipment.parcels = memcpy(parcels, given->parcels, (size_t)given->count * sizeof *parcels);
    for (hs_parcel *at = parcels; at < parcels + given->count; at++) {
        if (fault == STALE && strikes_once(device.round, at->sender, at->receiver)) {
            at->box = (hs_box){0};
            at->stamped = false;
        }
        if (fault == SWAP && device.round >= start && at > parcels &&
            at->stamp_at == at[-1].stamp_at) {
            const hs_parcel second = *at;
            memcpy(at->buffers, at[-1].buffers, sizeof at->buffers);
            memcpy(at[-1].buffers, second.buffers, sizeof at->buffers);
        }
    }
    device.real->pack(&shipment);
    free(parcels);
}

static void unpack_all(const hs_shipment *shipment) {
    bool lost = fault == DEAD && device.round >= start;
    for (const hs_parcel *at = shipment->parcels; at < shipment->parcels + shipment->count; at++)
        lost |= fault == SKIP && strikes_once(device.round, at->sender, at->receiver);
    if (!lost)
        device.real->unpack(shipment);
}

// The check term of worker -1 is zero.
static void add_up(const hs_shared_sum *given) {
    hs_shared_sum sum = *given;
    if (fault == OMIT_ON_DEVICE && sum.worker == 1 && sum.post && ++sums == start)
        sum.worker = -1;
    device.real->sum(&sum);
}

static void take_over_streams(const hs_halo *halo) {
    device.real = halo->comm->kernels->streams;
    device.faulty = *device.real;
    device.faulty.pack = pack_all;
    device.faulty.unpack = unpack_all;
    device.faulty.sum = add_up;
    device.round = halo->round;
    halo->comm->device->streams = &device.faulty;
}

void __wrap_hs_shipping_begin(hs_halo *halo, void *const from[]) {
    take_over_streams(halo);
    __real_hs_shipping_begin(halo, from);
}

void __wrap_hs_shipping_end(hs_halo *halo, void *const to[]) {
    take_over_streams(halo);
    __real_hs_shipping_end(halo, to);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
