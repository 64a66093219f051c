#include "machine/placement.h"

#include "comm/worker.h"
#include "machine/cpus.h"
#include "machine/proc.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// What a rank's threads report, by thread.
typedef struct {
    hs_seat *seats;
    hs_cpus *cpus;
    const char *gpu;
} roll;

typedef struct {
    const roll *rank;
    int first_thread;
} roll_call;

static void locate(hs_seat *seat, const hs_cpus *cpus) {
    hwloc_bitmap_t set = hs_cpus_bitmap(cpus), numa = hs_cpus_bitmap(cpus);
    hwloc_cpuset_to_nodeset(hs_topology(), set, numa);
    hwloc_bitmap_list_snprintf(seat->cpus, sizeof seat->cpus, set);
    hwloc_bitmap_list_snprintf(seat->numa, sizeof seat->numa, numa);
    hwloc_bitmap_free(set);
    hwloc_bitmap_free(numa);
    gethostname(seat->host, sizeof seat->host - 1);
}

static void answer(void *context, int thread) {
    const roll_call *call = context;
    thread += call->first_thread;
    hs_seat *seat = &call->rank->seats[thread];
    seat->rank = hs_job_rank();
    seat->thread = thread;
    snprintf(seat->gpu, sizeof seat->gpu, "%s", call->rank->gpu ? call->rank->gpu : "");
    if (hs_job_simulated()) {
        memcpy(seat->host, hs_job()->net->host, sizeof seat->host);
        return;
    }
    call->rank->cpus[thread] = hs_cpus_allowed();
    locate(seat, &call->rank->cpus[thread]);
}

static double first_cache(const hs_cpus *cpus, hwloc_obj_type_t level) {
    const struct hwloc_obj *cache = hs_cpus_next(cpus, level, NULL);
    return cache ? (double)cache->attr->cache.size : 0;
}

static double all_caches(const hs_cpus *cpus, hwloc_obj_type_t level) {
    double bytes = 0;
    for (hwloc_obj_t cache = NULL; (cache = hs_cpus_next(cpus, level, cache));)
        bytes += (double)cache->attr->cache.size;
    return bytes;
}

static void describe_machine(hs_machine *machine, const hs_cpus *cpus) {
    hwloc_obj_t package = hs_cpus_next(cpus, HWLOC_OBJ_PACKAGE, NULL);
    const char *model = package ? hwloc_obj_get_info_by_name(package, "CPUModel") : NULL;
    if (!model)
        model = hwloc_obj_get_info_by_name(hwloc_get_root_obj(hs_topology()), "Architecture");
    snprintf(machine->cpu, sizeof machine->cpu, "%s", model ? model : "unknown");
    for (size_t end = strlen(machine->cpu); end > 0 && machine->cpu[end - 1] == ' '; end--)
        machine->cpu[end - 1] = '\0';
    machine->l1 = first_cache(cpus, HWLOC_OBJ_L1CACHE);
    machine->l2 = first_cache(cpus, HWLOC_OBJ_L2CACHE);
    machine->l3 = first_cache(cpus, HWLOC_OBJ_L3CACHE);
    machine->base_page = (double)sysconf(_SC_PAGESIZE);
    machine->huge_page =
        fmax(hs_proc_number("/sys/kernel/mm/transparent_hugepage", "hpage_pmd_size", ""), 0);
}

static bool far_from_gpu(const roll *rank) {
    const hs_cpus near = hs_cpus_near(rank->cpus, "", rank->gpu);
    return !hs_cpus_count(&near, HWLOC_OBJ_PU);
}

// Collective over the ranks.
static void judge(hs_placement *placement, const roll *rank, size_t gpu_cache) {
    const hs_ranks *job = hs_job();
    const int count = job->node_ranks * job->threads;
    hs_cpus *node =
        hs_ranks_all_gather(HS_NODE, rank->cpus, sizeof(hs_cpus) * (size_t)job->threads);
    const hs_cpus used = hs_cpus_union(node, count);
    double cache = 0;
    if (rank->gpu)
        cache = (double)gpu_cache / hs_job_ranks_sharing(rank->gpu);
    else if (job->node_rank == 0)
        cache = all_caches(&used, HWLOC_OBJ_L2CACHE) + all_caches(&used, HWLOC_OBJ_L3CACHE);
    hs_ranks_reduce(HS_JOB, HS_SUM, &cache, 1);

    enum { SHARED, WIDEST, FAR, LOAD, FIGURES };
    double worst[FIGURES] = {[LOAD] = -1};
    worst[SHARED] = job->node_rank == 0 && hs_cpus_contended(node, count, HWLOC_OBJ_CORE);
    for (int thread = 0; thread < job->threads; thread++)
        worst[WIDEST] = fmax(worst[WIDEST], hs_cpus_count(&rank->cpus[thread], HWLOC_OBJ_CORE));
    worst[FAR] = rank->gpu && far_from_gpu(rank);
    getloadavg(&worst[LOAD], 1);
    hs_ranks_reduce(HS_JOB, HS_MAX, worst, FIGURES);
    free(node);

    placement->shared_cores = worst[SHARED] > 0;
    placement->unbound = worst[WIDEST] > 1;
    placement->far_from_gpu = worst[FAR] > 0;
    placement->machine.load = worst[LOAD] < 0 ? NAN : worst[LOAD];
    placement->machine.cache_in_use = cache;
    describe_machine(&placement->machine, rank->cpus);
}

static hs_placement summarise(const roll *rank, size_t gpu_cache) {
    const hs_ranks *job = hs_job();
    hs_placement placement = {.count = job->ranks * job->threads,
                              .nodes = job->nodes,
                              .machine = {.cpu = "simulated", .load = NAN}};
    snprintf(placement.machine.wait_policy, sizeof placement.machine.wait_policy, "%s",
             job->wait_policy);
    if (!job->simulated)
        judge(&placement, rank, gpu_cache);

    const size_t bytes = sizeof(hs_seat) * (size_t)job->threads;
    if (job->rank == 0)
        placement.seats = memcpy(hs_calloc((size_t)job->ranks, bytes), rank->seats, bytes);
    if (job->ranks > 1)
        job->net->gather(rank->seats, bytes, placement.seats);
    return job->rank == 0 ? placement : (hs_placement){0};
}

hs_placement hs_placement_collect(hs_comm *comm, const char *gpu, size_t gpu_cache) {
    roll own = {.gpu = gpu};
    if (comm->member == 0) {
        own.seats = hs_calloc((size_t)comm->job->threads, sizeof *own.seats);
        own.cpus = hs_calloc((size_t)comm->job->threads, sizeof *own.cpus);
    }
    roll_call call = {hs_team_share(comm, &own)[0], comm->member};
    hs_comm_fork(comm, answer, &call);
    hs_team_sync(comm);
    if (comm->member > 0)
        return (hs_placement){0};
    const hs_placement placement = summarise(&own, gpu_cache);
    free(own.seats);
    free(own.cpus);
    return placement;
}
