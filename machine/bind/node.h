// The part of a node that a job may use.
#pragma once

#include "machine/gpus.h"

#include <hwloc.h>
#include <stdbool.h>

typedef struct {
    const char *topology; // an XML file or a synthetic string; NULL for this computer
    const char *within;   // a list of CPUs to keep to, or NULL
    int cores;            // keep to the first so many; 0 for all
    bool gpus;            // whether to look for them
} hs_node_source;

typedef struct {
    hwloc_topology_t topology; // cut down to the CPUs that may be used
    int core_depth, cores;
    int gpus;                              // that were found
    hwloc_bitmap_t near_gpu[HS_MOST_GPUS]; // CPUs, also those that may not be used
} hs_node;

typedef enum { HS_SOCKET, HS_NUMA, HS_L3, HS_DOMAIN_KINDS } hs_domain;

extern const char *const hs_domain_names[HS_DOMAIN_KINDS];

// This computer is cut down to the calling process's CPU mask too. Dies on failure.
hs_node hs_node_open(const hs_node_source *source);
void hs_node_close(hs_node *node);

hwloc_obj_t hs_node_core(const hs_node *node, int index);

// The object that stands for the domain of this kind in which a core lies, or NULL if there is
// none.
hwloc_obj_t hs_node_domain(const hs_node *node, hwloc_obj_t core, hs_domain kind);
// Counts only domains that have cores: memory on a GPU or in a package is a NUMA node too.
int hs_node_count(const hs_node *node, hs_domain kind);

// The hardware threads that every core has.
int hs_node_smt(const hs_node *node);
