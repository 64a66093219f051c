#include "tests/c/faults.h"

#include "comm/halo/packing.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

static enum { NONE, DEAD, STALE, SKIP, SWAP, OMIT, OMIT_ONCE, KINDS } fault;
static uint32_t start;
static atomic_bool spent;
static atomic_uint sums;

void plant_fault(const char *text) {
    static const char *const names[KINDS] = {
        "none:", "dead:", "stale:", "skip:", "swap:", "omit:", "omit-once:"};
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

static bool strikes_once(const hs_link *link, const hs_round *round) {
    return round->number == start && link->sender == 0 && link->receiver != 0 &&
           !atomic_exchange(&spent, true);
}

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names.
__typeof__(hs_link_pack) __real_hs_link_pack, __wrap_hs_link_pack;
__typeof__(hs_link_unpack) __real_hs_link_unpack, __wrap_hs_link_unpack;
__typeof__(hs_reducer_begin) __real_hs_reducer_begin, __wrap_hs_reducer_begin;
__typeof__(hs_net_start) __real_hs_net_start, __wrap_hs_net_start;

void __wrap_hs_link_pack(const hs_link *link, const hs_round *round, char *buffer) {
    static _Thread_local hs_link last;
    static _Thread_local const char *last_buffer;
    if (fault == STALE && strikes_once(link, round))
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
    if (fault == DEAD ? round->number < start : fault != SKIP || !strikes_once(link, round))
        __real_hs_link_unpack(link, round, buffer);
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
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
