// Sets of CPUs, as plain values that ranks can send each other, and what hwloc knows of them.
#pragma once

#include <hwloc.h>
#include <stdbool.h>

enum { HS_CPU_WORDS = 64 };

typedef struct {
    unsigned long words[HS_CPU_WORDS];
} hs_cpus;

// The machine, between open and close. Any thread may use it.
void hs_topology_open(void);
void hs_topology_close(void);
hwloc_topology_t hs_topology(void);

hs_cpus hs_cpus_allowed(void);          // to the calling thread
hs_cpus hs_cpus_current_core(void);     // where the calling thread happens to be
void hs_cpus_bind(const hs_cpus *cpus); // the calling thread, if the system lets it

hwloc_bitmap_t hs_cpus_bitmap(const hs_cpus *cpus); // for hwloc_bitmap_free
hs_cpus hs_cpus_union(const hs_cpus *sets, int count);

// Those of `cpus` that are near a PCI device, or all of them if Linux does not say. Its /sys lies
// under `root`.
hs_cpus hs_cpus_near(const hs_cpus *cpus, const char *root, const char *bus_id);

// The first object of a type that `cpus` touch after `previous`, which may be NULL.
hwloc_obj_t hs_cpus_next(const hs_cpus *cpus, hwloc_obj_type_t type, hwloc_obj_t previous);

// In these, a unit is HWLOC_OBJ_CORE or HWLOC_OBJ_PU, a hardware thread.
int hs_cpus_count(const hs_cpus *cpus, hwloc_obj_type_t unit);

// Whether some of the workers with these sets have fewer units between them than their number.
bool hs_cpus_contended(const hs_cpus *sets, int count, hwloc_obj_type_t unit);

// The bytes of cache that worker `index` has to itself, among the workers of a node with these
// sets: its L2 or its L3, each divided by the workers under it, whichever is more. 0 if not known.
double hs_cpus_cache_share(const hs_cpus *sets, int count, int index);

// Place `index` of `count`, spread evenly over `cpus`: a core each if there are enough, else a
// hardware thread each, else all of `cpus`, for the system to share out.
hs_cpus hs_cpus_spread(const hs_cpus *cpus, int index, int count);
