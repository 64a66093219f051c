#include "machine/cpus.h"

#include "base/error.h"

#include <ctype.h>
#include <errno.h>
#include <hwloc/linux.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static hwloc_topology_t topology;

// The whole machine, since other ranks may be allowed CPUs that this one is not.
void hs_topology_open(void) {
    if (hwloc_topology_init(&topology) ||
        hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED) ||
        hwloc_topology_load(topology))
        hs_die("hwloc cannot describe this machine: %s", strerror(errno));
}

void hs_topology_close(void) {
    hwloc_topology_destroy(topology);
    topology = NULL;
}

hwloc_topology_t hs_topology(void) {
    return topology;
}

static hs_cpus from_bitmap(hwloc_const_bitmap_t bitmap) {
    hs_cpus cpus;
    hwloc_bitmap_to_ulongs(bitmap, HS_CPU_WORDS, cpus.words);
    return cpus;
}

hwloc_bitmap_t hs_cpus_bitmap(const hs_cpus *cpus) {
    hwloc_bitmap_t bitmap = hwloc_bitmap_alloc();
    if (!bitmap || hwloc_bitmap_from_ulongs(bitmap, HS_CPU_WORDS, cpus->words))
        hs_die("out of memory: a set of CPUs");
    return bitmap;
}

static hs_cpus intersection(hs_cpus a, const hs_cpus *b) {
    for (int n = 0; n < HS_CPU_WORDS; n++)
        a.words[n] &= b->words[n];
    return a;
}

static bool within(const hs_cpus *part, const hs_cpus *whole) {
    const hs_cpus common = intersection(*part, whole);
    return memcmp(&common, part, sizeof common) == 0;
}

static bool overlap(const hs_cpus *a, const hs_cpus *b) {
    const hs_cpus common = intersection(*a, b), none = {0};
    return memcmp(&common, &none, sizeof common) != 0;
}

hs_cpus hs_cpus_union(const hs_cpus *sets, int count) {
    hs_cpus all = {0};
    for (int set = 0; set < count; set++)
        for (int n = 0; n < HS_CPU_WORDS; n++)
            all.words[n] |= sets[set].words[n];
    return all;
}

// The whole machine where the system does not say.
static hs_cpus ask(int (*question)(hwloc_topology_t, hwloc_cpuset_t, int)) {
    const hs_cpus machine = from_bitmap(hwloc_topology_get_topology_cpuset(topology));
    hwloc_bitmap_t bitmap = hs_cpus_bitmap(&machine);
    const bool answered = question(topology, bitmap, HWLOC_CPUBIND_THREAD) == 0;
    const hs_cpus cpus = answered ? intersection(from_bitmap(bitmap), &machine) : machine;
    hwloc_bitmap_free(bitmap);
    return cpus;
}

hs_cpus hs_cpus_allowed(void) {
    return ask(hwloc_get_cpubind);
}

void hs_cpus_bind(const hs_cpus *cpus) {
    hwloc_bitmap_t bitmap = hs_cpus_bitmap(cpus);
    hwloc_set_cpubind(topology, bitmap, HWLOC_CPUBIND_THREAD);
    hwloc_bitmap_free(bitmap);
}

hs_cpus hs_cpus_near(const hs_cpus *cpus, const char *root, const char *bus_id) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/sys/bus/pci/devices/%s/local_cpus", root, bus_id);
    for (char *c = path + strlen(root); *c; c++) // CUDA writes a bus id in capitals
        *c = (char)tolower((unsigned char)*c);
    hwloc_bitmap_t local = hs_cpus_bitmap(cpus);
    const bool known =
        !hwloc_linux_read_path_as_cpumask(path, local) && !hwloc_bitmap_iszero(local);
    const hs_cpus near = known ? intersection(from_bitmap(local), cpus) : *cpus;
    hwloc_bitmap_free(local);
    return near;
}

hwloc_obj_t hs_cpus_next(const hs_cpus *cpus, hwloc_obj_type_t type, hwloc_obj_t previous) {
    // Some virtual machines show no cores, only hardware threads.
    const int depth = type == HWLOC_OBJ_CORE ? hwloc_get_type_or_below_depth(topology, type)
                                             : hwloc_get_type_depth(topology, type);
    hwloc_bitmap_t bitmap = hs_cpus_bitmap(cpus);
    hwloc_obj_t next =
        hwloc_get_next_obj_covering_cpuset_by_depth(topology, bitmap, depth, previous);
    hwloc_bitmap_free(bitmap);
    return next;
}

int hs_cpus_count(const hs_cpus *cpus, hwloc_obj_type_t unit) {
    int count = 0;
    for (hwloc_obj_t at = NULL; (at = hs_cpus_next(cpus, unit, at));)
        count++;
    return count;
}

static hs_cpus whole_units(const hs_cpus *cpus, hwloc_obj_type_t unit) {
    hs_cpus pair[2] = {*cpus};
    for (hwloc_obj_t at = NULL; (at = hs_cpus_next(cpus, unit, at));) {
        pair[1] = from_bitmap(at->cpuset);
        pair[0] = hs_cpus_union(pair, 2);
    }
    return pair[0];
}

hs_cpus hs_cpus_current_core(void) {
    const hs_cpus cpu = ask(hwloc_get_last_cpu_location), allowed = hs_cpus_allowed();
    return intersection(whole_units(&cpu, HWLOC_OBJ_CORE), &allowed);
}

// Counts the workers that are confined to each worker's set, and to the union of all sets.
bool hs_cpus_contended(const hs_cpus *sets, int count, hwloc_obj_type_t unit) {
    bool contended = false;
    for (int n = 0; n <= count && !contended; n++) {
        if (n > 0 && n < count && memcmp(&sets[n], &sets[n - 1], sizeof *sets) == 0)
            continue;
        const hs_cpus place = n < count ? whole_units(&sets[n], unit) : hs_cpus_union(sets, count);
        int confined = 0;
        for (int other = 0; other < count; other++)
            confined += within(&sets[other], &place);
        contended = confined > hs_cpus_count(&place, unit);
    }
    return contended;
}

// A worker that is not bound lies under several caches, but uses one at a time.
static double share_of_level(const hs_cpus *sets, int count, int index, hwloc_obj_type_t level) {
    const struct hwloc_obj *first = hs_cpus_next(&sets[index], level, NULL);
    if (!first)
        return 0;
    const hs_cpus under = whole_units(&sets[index], level);
    int sharers = 0;
    for (int other = 0; other < count; other++)
        sharers += overlap(&sets[other], &under);
    return (double)first->attr->cache.size *
           fmin((double)hs_cpus_count(&under, level) / sharers, 1);
}

double hs_cpus_cache_share(const hs_cpus *sets, int count, int index) {
    return fmax(share_of_level(sets, count, index, HWLOC_OBJ_L2CACHE),
                share_of_level(sets, count, index, HWLOC_OBJ_L3CACHE));
}

hs_cpus hs_cpus_spread(const hs_cpus *cpus, int index, int count) {
    const hwloc_obj_type_t unit =
        count <= hs_cpus_count(cpus, HWLOC_OBJ_CORE) ? HWLOC_OBJ_CORE : HWLOC_OBJ_PU;
    const int units = hs_cpus_count(cpus, unit);
    if (count > units)
        return *cpus;
    hwloc_obj_t at = hs_cpus_next(cpus, unit, NULL);
    for (int n = 0; n < index * units / count; n++)
        at = hs_cpus_next(cpus, unit, at);
    return intersection(from_bitmap(at->cpuset), cpus);
}
