#include "machine/bind/print.h"

#include "base/error.h"

#include <stdio.h>
#include <stdlib.h>

void hs_print_shape(const hs_node *node) {
    printf("{\"cores\": %d, \"smt\": %d, \"gpus\": %d, \"domains\": {", node->cores,
           hs_node_smt(node), node->gpus);
    for (hs_domain kind = 0; kind < HS_DOMAIN_KINDS; kind++)
        printf("%s\"%s\": %d", kind ? ", " : "", hs_domain_names[kind], hs_node_count(node, kind));
    puts("}}");
}

// A NUMA node has the kernel's number, as in a run's record.
static void print_place(const hs_node *node, const hs_place *place) {
    char *cpus;
    hwloc_bitmap_list_asprintf(&cpus, place->cpus);
    printf("{\"cpus\": \"%s\", \"gpu\": %d, \"domains\": {", cpus, place->gpu);
    free(cpus);
    hwloc_obj_t core = hwloc_get_next_obj_covering_cpuset_by_depth(node->topology, place->cpus,
                                                                   node->core_depth, NULL);
    for (hs_domain kind = 0; kind < HS_DOMAIN_KINDS; kind++) {
        hwloc_obj_t domain = hs_node_domain(node, core, kind);
        printf("%s\"%s\": %u", kind ? ", " : "", hs_domain_names[kind],
               !domain           ? 0
               : kind == HS_NUMA ? domain->os_index
                                 : domain->logical_index);
    }
    printf("}}");
}

static double cache_above(const hs_node *node, hwloc_const_bitmap_t cpus, hwloc_obj_type_t level) {
    double bytes = 0;
    for (hwloc_obj_t at = NULL;
         (at = hwloc_get_next_obj_covering_cpuset_by_type(node->topology, cpus, level, at));)
        bytes += (double)at->attr->cache.size;
    return bytes;
}

void hs_print_map(const hs_node *node, const hs_place *map, int workers) {
    hwloc_bitmap_t used = hwloc_bitmap_alloc();
    puts("{\"workers\": [");
    for (int k = 0; k < workers; k++) {
        print_place(node, &map[k]);
        puts(k + 1 < workers ? "," : "");
        hwloc_bitmap_or(used, used, map[k].cpus);
    }
    printf("], \"cache\": %.0f}\n",
           cache_above(node, used, HWLOC_OBJ_L2CACHE) + cache_above(node, used, HWLOC_OBJ_L3CACHE));
    hwloc_bitmap_free(used);
}

void hs_print_xml(const hs_node *node) {
    if (hwloc_topology_export_xml(node->topology, "-", 0))
        hs_die("the topology cannot be written");
}

void hs_print_synthetic(const hs_node *node) {
    static char text[1 << 16];
    if (hwloc_topology_export_synthetic(node->topology, text, sizeof text, 0) < 0)
        hs_die("the node is not symmetric, so only XML can describe it");
    puts(text);
}
