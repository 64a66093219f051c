#include "machine/placement.h"

#include "comm/worker.h"
#include "machine/cpus.h"
#include "machine/proc.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// ---- Gathering an item from each thread

typedef void fill_item(void *item, int thread, const void *context);

typedef struct {
    char *items; // the rank's
    size_t bytes;
    int first_thread;
    fill_item *fill;
    const void *context;
} filling;

static void fill_own(void *context, int thread) {
    const filling *all = context;
    all->fill(all->items + all->bytes * (size_t)(all->first_thread + thread), thread, all->context);
}

// Collective. Each of a worker's threads fills in its item. A rank's first worker gets them all,
// for free(), and the others NULL.
static void *gather_from_threads(hs_comm *comm, size_t bytes, fill_item *fill,
                                 const void *context) {
    void *items = comm->member == 0 ? hs_calloc((size_t)comm->job->threads, bytes) : NULL;
    filling all = {hs_team_share(comm, items)[0], bytes, comm->member, fill, context};
    hs_comm_fork(comm, fill_own, &all);
    hs_team_sync(comm);
    return items;
}

// Collective over the ranks. Rank 0 gets every rank's `items`, for free(). Frees `items`.
static void *gather_from_ranks(void *items, size_t item_bytes) {
    const hs_ranks *job = hs_job();
    if (job->ranks == 1)
        return items;
    const size_t bytes = item_bytes * (size_t)job->threads;
    void *all = job->rank == 0 ? hs_calloc((size_t)job->ranks, bytes) : NULL;
    job->net->gather(items, bytes, all);
    free(items);
    return all;
}

// ---- Before the solve

static hwloc_bitmap_t numa_nodes_of(const hs_cpus *cpus) {
    hwloc_bitmap_t set = hs_cpus_bitmap(cpus), nodes = hs_cpus_bitmap(cpus);
    hwloc_cpuset_to_nodeset(hs_topology(), set, nodes);
    hwloc_bitmap_free(set);
    return nodes;
}

static void note_cpus(void *cpus, int thread, const void *context) {
    (void)thread, (void)context;
    *(hs_cpus *)cpus = hs_cpus_allowed();
}

static void locate(void *item, int thread, const void *context) {
    const hs_location *worker = context;
    hs_location *location = item;
    *location = *worker;
    location->thread += thread;
    if (hs_job_simulated()) {
        memcpy(location->host, hs_job()->net->host, sizeof location->host);
        return;
    }
    const hs_cpus cpus = hs_cpus_allowed();
    hwloc_bitmap_t set = hs_cpus_bitmap(&cpus), nodes = numa_nodes_of(&cpus);
    hwloc_bitmap_list_snprintf(location->cpus, sizeof location->cpus, set);
    hwloc_bitmap_list_snprintf(location->numa, sizeof location->numa, nodes);
    hwloc_bitmap_free(set);
    hwloc_bitmap_free(nodes);
    gethostname(location->host, sizeof location->host - 1);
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
    machine->huge_page = hs_proc_huge_page();
}

// Collective. Only a rank's first worker fills anything in.
static void judge_cpus(hs_comm *comm, hs_placement *placement) {
    const hs_ranks *job = comm->job;
    hs_cpus *cpus = gather_from_threads(comm, sizeof *cpus, note_cpus, NULL);
    if (!cpus)
        return;
    const int count = job->node_ranks * job->threads;
    hs_cpus *node = hs_ranks_all_gather(HS_NODE, cpus, sizeof(hs_cpus) * (size_t)job->threads);
    const hs_cpus used = hs_cpus_union(node, count);
    double cache = 0;
    if (job->node_rank == 0)
        cache = all_caches(&used, HWLOC_OBJ_L2CACHE) + all_caches(&used, HWLOC_OBJ_L3CACHE);
    hs_ranks_reduce(HS_JOB, HS_SUM, &cache, 1);

    enum { SHARED, WIDEST, LOAD, FIGURES };
    double worst[FIGURES] = {[LOAD] = -1};
    worst[SHARED] = job->node_rank == 0 && hs_cpus_contended(node, count, HWLOC_OBJ_CORE);
    for (int thread = 0; thread < job->threads; thread++)
        worst[WIDEST] = fmax(worst[WIDEST], hs_cpus_count(&cpus[thread], HWLOC_OBJ_CORE));
    getloadavg(&worst[LOAD], 1);
    hs_ranks_reduce(HS_JOB, HS_MAX, worst, FIGURES);

    placement->shared_cores = worst[SHARED] > 0;
    placement->unbound = worst[WIDEST] > 1;
    placement->machine.load = worst[LOAD] < 0 ? NAN : worst[LOAD];
    placement->machine.cache_in_use = cache;
    describe_machine(&placement->machine, cpus);
    free(node);
    free(cpus);
}

typedef char gpu_id[sizeof(hs_location){0}.gpu];

static void note_gpu(void *id, int thread, const void *gpu) {
    if (thread == 0)
        snprintf(id, sizeof(gpu_id), "%s", (const char *)gpu);
}

int hs_workers_sharing_gpu(hs_comm *comm, const char *gpu) {
    const hs_ranks *job = comm->job;
    gpu_id *rank = gather_from_threads(comm, sizeof *rank, note_gpu, gpu);
    gpu_id *own =
        rank ? hs_ranks_all_gather(HS_NODE, rank, sizeof *rank * (size_t)job->threads) : NULL;
    gpu_id *node = hs_team_share(comm, own)[0];
    int sharers = 0;
    for (int n = 0; n < job->node_ranks * job->threads; n++)
        sharers += strcmp(node[n], gpu) == 0;
    hs_team_sync(comm);
    free(own);
    free(rank);
    return sharers;
}

// Collective. A worker that only drives a GPU may move among cores, and its cache is the GPU's.
static void judge_gpus(hs_comm *comm, hs_placement *placement, const char *gpu, size_t gpu_cache) {
    const int sharers = hs_workers_sharing_gpu(comm, gpu);
    const bool on_bus = strchr(gpu, ':'); // other devices have only a number
    const hs_cpus cpus = hs_cpus_allowed(), near = hs_cpus_near(&cpus, "", gpu);
    enum { CACHE, FAR, SHARED, FIGURES };
    double sums[FIGURES] = {[CACHE] = (double)gpu_cache / sharers,
                            [FAR] = !hs_cpus_count(&near, HWLOC_OBJ_PU),
                            [SHARED] = on_bus && sharers > 1};
    hs_comm_reduce(comm, HS_JOB, HS_SUM, sums, FIGURES);
    placement->machine.cache_in_use = sums[CACHE];
    placement->far_from_gpu = sums[FAR] > 0;
    placement->shared_gpu = sums[SHARED] > 0;
    placement->unbound = false;
}

hs_placement hs_placement_collect(hs_comm *comm, const char *gpu, size_t gpu_cache) {
    const hs_ranks *job = comm->job;
    hs_placement placement = {.count = job->ranks * job->threads,
                              .nodes = job->nodes,
                              .machine = {.cpu = "simulated", .load = NAN},
                              .remote_share = NAN};
    snprintf(placement.machine.wait_policy, sizeof placement.machine.wait_policy, "%s",
             job->wait_policy);
    if (job->simulated)
        placement.machine.cache_in_use = (double)comm->kernels->cache_bytes() * comm->workers;
    else
        judge_cpus(comm, &placement);
    if (gpu)
        judge_gpus(comm, &placement, gpu, gpu_cache);

    hs_location worker = {.rank = job->rank, .thread = comm->member};
    snprintf(worker.gpu, sizeof worker.gpu, "%s", gpu ? gpu : "");
    hs_location *own = gather_from_threads(comm, sizeof *own, locate, &worker);
    placement.locations = own ? gather_from_ranks(own, sizeof *own) : NULL;
    return placement.locations ? placement : (hs_placement){0};
}

// ---- After it

enum { SAMPLED_PAGES = 64 }; // of each thread

// Asks the kernel where pages lie. One that was never touched lies nowhere.
static void sample_pages(hs_usage *usage, const char *memory, size_t bytes) {
    const hs_cpus cpus = hs_cpus_allowed();
    hwloc_bitmap_t local = numa_nodes_of(&cpus), all = hwloc_bitmap_alloc(),
                   node = hwloc_bitmap_alloc();
    for (size_t n = 0; n < SAMPLED_PAGES; n++) {
        const char *sample = memory + bytes * (2 * n + 1) / 2 / SAMPLED_PAGES;
        if (hwloc_get_area_memlocation(hs_topology(), sample, 1, node, HWLOC_MEMBIND_BYNODESET) ||
            hwloc_bitmap_iszero(node))
            continue;
        usage->pages++;
        usage->remote_pages += !hwloc_bitmap_intersects(node, local);
        hwloc_bitmap_or(all, all, node);
    }
    hwloc_bitmap_list_snprintf(usage->memory_numa, sizeof usage->memory_numa, all);
    hwloc_bitmap_free(local);
    hwloc_bitmap_free(all);
    hwloc_bitmap_free(node);
}

typedef struct {
    const hs_comm *comm;
    const char *field;
    size_t bytes; // 0 if it is not in this node's memory
} worker_field;

// The threads of a loop work on equal parts of the field.
static void note_usage(void *item, int thread, const void *context) {
    const worker_field *own = context;
    hs_usage *usage = item;
    const size_t part = own->bytes / (size_t)own->comm->threads;
    if (part > 0)
        sample_pages(usage, own->field + part * (size_t)thread, part);
    usage->compute = hs_timing_compute(own->comm, thread);
}

void hs_placement_conclude(hs_comm *comm, hs_placement *placement, const void *field,
                           size_t bytes) {
    const bool on_host = !comm->kernels->on_device && !comm->job->simulated;
    const worker_field own = {comm, field, on_host ? bytes : 0};
    hs_usage *usages = gather_from_threads(comm, sizeof *usages, note_usage, &own);
    if (!usages || !(usages = gather_from_ranks(usages, sizeof *usages)))
        return;
    double pages = 0, remote = 0;
    for (int n = 0; n < placement->count; n++) {
        pages += usages[n].pages;
        remote += usages[n].remote_pages;
        placement->remote_memory |= 4 * usages[n].remote_pages > usages[n].pages;
        if (usages[n].compute > usages[placement->slowest].compute)
            placement->slowest = n;
    }
    placement->remote_share = pages > 0 ? remote / pages : NAN;
    placement->usages = usages;
}

void hs_placement_free(hs_placement *placement) {
    free(placement->locations);
    free(placement->usages);
}
