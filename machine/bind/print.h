// What the harness asks of heatscale-bind, on standard output.
#pragma once

#include "machine/bind/map.h"

// JSON: the node's cores, hardware threads, domains and GPUs.
void hs_print_shape(const hs_node *node);

// JSON: each worker's CPUs, domains and GPU, and the bytes of the L2 and L3 caches above them all.
void hs_print_map(const hs_node *node, const hs_place *map, int workers);

// The two forms of a machine file's `topology`. The second has no GPUs, and needs a symmetric node.
void hs_print_xml(const hs_node *node);
void hs_print_synthetic(const hs_node *node);
