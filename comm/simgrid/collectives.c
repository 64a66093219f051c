// Collective operations between simulated ranks. The last rank to arrive moves the data for all.
// They then take the time of recursive doubling, first within each node and then between nodes.
#include "comm/simgrid/actors.h"
#include "comm/threads/counter.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    int arrived;
    double latest;
} meeting;

// The ranks first, first + stride, ... that take part.
typedef struct {
    int first, count, stride;
    bool deferred;
    meeting *meeting;
} group;

static meeting of_job, of_deferred_sum, of_holders, *of_nodes;

static group group_of(hs_scope scope) {
    const hs_cluster *cluster = hs_simulated_cluster();
    if (scope == HS_JOB)
        return (group){0, cluster->nodes * cluster->node_ranks, 1, .meeting = &of_job};
    if (!of_nodes)
        of_nodes = hs_calloc((size_t)cluster->nodes, sizeof *of_nodes);
    const int node = hs_actor_self()->rank->node;
    return (group){node * cluster->node_ranks, cluster->node_ranks, 1, .meeting = &of_nodes[node]};
}

static hs_call *call_of(group all, int member) {
    hs_rank *rank = hs_rank_numbered(all.first + member * all.stride);
    return all.deferred ? &rank->deferred : &rank->blocking;
}

static hs_call *own_call(group all) {
    return call_of(all, (hs_actor_self()->rank->rank - all.first) / all.stride);
}

// True for the last to arrive, who is to move the data and then call `conclude`.
static bool arrive(group all, void *data, const void *contribution) {
    *own_call(all) = (hs_call){data, .contribution = contribution};
    all.meeting->latest = fmax(all.meeting->latest, hs_actor_self()->now);
    return ++all.meeting->arrived == all.count;
}

static void conclude(group all, double seconds) {
    for (int member = 0; member < all.count; member++) {
        hs_call *call = call_of(all, member);
        call->complete = true;
        call->end = all.meeting->latest + seconds;
        if (call->waiter)
            hs_actor_wake(call->waiter);
    }
    *all.meeting = (meeting){0};
}

static void leave(group all) {
    hs_call *call = own_call(all);
    if (!call->complete) {
        call->waiter = hs_actor_self();
        hs_actor_sleep(INFINITY);
    }
    hs_actor_reach(call->end);
}

// Each stage sends `bytes`, or if the data `grows`, all that the rank has so far.
static double doubling_seconds(group all, size_t bytes, bool grows) {
    const hs_cluster *cluster = hs_simulated_cluster();
    double seconds = 0;
    for (int span = 1; span < cluster->node_ranks; span *= 2)
        seconds +=
            cluster->local_latency + (double)bytes * (grows ? span : 1) / cluster->local_bandwidth;
    for (int span = cluster->node_ranks; span < all.count; span *= 2)
        seconds += cluster->latency + (double)bytes * (grows ? span : 1) / cluster->bandwidth;
    return seconds;
}

// ---- Reductions

static void begin_reduction(group all, hs_reduction reduction, double *values, int count) {
    if (!arrive(all, values, NULL))
        return;
    double *total = call_of(all, 0)->data;
    for (int member = 1; member < all.count; member++) {
        const double *terms = call_of(all, member)->data;
        for (int n = 0; n < count; n++)
            total[n] = reduction == HS_SUM ? total[n] + terms[n] : fmax(total[n], terms[n]);
    }
    const size_t bytes = (size_t)count * sizeof *total;
    for (int member = 1; member < all.count && count > 0; member++)
        memcpy(call_of(all, member)->data, total, bytes);
    conclude(all, doubling_seconds(all, bytes, false));
}

static void reduce(hs_scope scope, hs_reduction reduction, double *values, int count) {
    begin_reduction(group_of(scope), reduction, values, count);
    leave(group_of(scope));
}

static void barrier(hs_scope scope) {
    reduce(scope, HS_SUM, NULL, 0);
}

static group deferred_group(void) {
    return (group){0, group_of(HS_JOB).count, 1, true, &of_deferred_sum};
}

static void sum_begin(double *values, int count) {
    begin_reduction(deferred_group(), HS_SUM, values, count);
}

static void sum_wait(void) {
    leave(deferred_group());
}

// ---- Copies

static void broadcast(void *bytes, size_t count, int root) {
    const group all = group_of(HS_JOB);
    if (arrive(all, bytes, NULL)) {
        for (int member = 0; member < all.count; member++)
            memmove(call_of(all, member)->data, call_of(all, root)->data, count);
        conclude(all, doubling_seconds(all, count, false));
    }
    leave(all);
}

// A rank that gives NULL for `gathered` gets nothing.
static void all_gather(hs_scope scope, const void *mine, size_t bytes, void *gathered) {
    const group all = group_of(scope);
    if (arrive(all, gathered, mine)) {
        for (int receiver = 0; receiver < all.count; receiver++) {
            char *into = call_of(all, receiver)->data;
            for (int member = 0; into && member < all.count; member++)
                memcpy(into + bytes * (size_t)member, call_of(all, member)->contribution, bytes);
        }
        conclude(all, doubling_seconds(all, bytes, true));
    }
    leave(all);
}

static void gather(const void *mine, size_t bytes, void *gathered) {
    all_gather(HS_JOB, mine, bytes, gathered);
}

// Each step of the ring takes as long as its slowest hop. No cell moves, for there are none.
// NOLINTNEXTLINE(readability-non-const-parameter): the signature is the table's.
static void complete_mesh(double *mesh, const hs_mesh_shares *shares) {
    (void)mesh;
    const hs_cluster *cluster = hs_simulated_cluster();
    const int stride = shares->holder_of ? cluster->node_ranks : 1;
    const group all = {0, group_of(HS_JOB).count / stride, stride, .meeting = &of_holders};
    if (arrive(all, NULL, NULL)) {
        const double bytes =
            (double)hs_box_cells(hs_box_of(shares->partition->cells)) * sizeof *mesh / all.count;
        const double local = cluster->local_latency + bytes / cluster->local_bandwidth;
        const double far = cluster->latency + bytes / cluster->bandwidth;
        conclude(all, (all.count - 1) * fmax(all.count > cluster->nodes ? local : 0,
                                             cluster->nodes > 1 ? far : 0));
    }
    leave(all);
}

// ---- Shared windows. All ranks have one address space already.

struct hs_window {
    char *own, **parts;
};

static hs_window *window_create(size_t bytes) {
    hs_window *window = hs_calloc(1, sizeof *window);
    window->own = hs_allocate_lines(bytes);
    window->parts = hs_ranks_all_gather(HS_NODE, &window->own, sizeof window->own);
    return window;
}

static void window_destroy(hs_window *window) {
    barrier(HS_NODE);
    free(window->own);
    free(window->parts);
    free(window);
}

static char *window_part(hs_window *window, int node_rank) {
    return window->parts[node_rank];
}

void hs_collectives_install(hs_net *net) {
    net->barrier = barrier;
    net->broadcast = broadcast;
    net->all_gather = all_gather;
    net->gather = gather;
    net->reduce = reduce;
    net->sum_begin = sum_begin;
    net->sum_wait = sum_wait;
    net->window_create = window_create;
    net->window_destroy = window_destroy;
    net->window_part = window_part;
    net->complete_mesh = complete_mesh;
}
