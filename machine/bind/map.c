#include "machine/bind/map.h"

#include "base/error.h"

#include <stdlib.h>

static int cores_in(const hs_node *node, hwloc_const_bitmap_t cpus) {
    return (int)hwloc_get_nbobjs_inside_cpuset_by_depth(node->topology, cpus, node->core_depth);
}

// Appends `count` cores under `parent` to `chosen`. They are dealt to its children in turn, as far
// as each has room, and so on down: sockets get equal shares, then their domains, then their
// caches.
static hwloc_obj_t *spread_cores(const hs_node *node, hwloc_obj_t parent, int count,
                                 hwloc_obj_t *chosen) {
    if (count == 0)
        return chosen;
    if (parent->depth == node->core_depth || parent->arity == 0) {
        *chosen = parent;
        return chosen + 1;
    }
    struct {
        int room, share;
    } *children = hs_calloc(parent->arity, sizeof *children);
    for (unsigned n = 0; n < parent->arity; n++)
        children[n].room = cores_in(node, parent->children[n]->cpuset);
    for (unsigned n = 0; count > 0; n = (n + 1) % parent->arity)
        if (children[n].share < children[n].room) {
            children[n].share++;
            count--;
        }
    for (unsigned n = 0; n < parent->arity; n++)
        chosen = spread_cores(node, parent->children[n], children[n].share, chosen);
    free(children);
    return chosen;
}

static void check_room(const hs_node *node, int workers, int cores) {
    if (cores > node->cores)
        hs_die("%d workers need %d cores, and a rank may use only %d here; is it bound already?",
               workers, cores, node->cores);
}

static void place_on_cpus(const hs_node *node, const hs_map_request *request, hs_place *map) {
    const int smt = request->smt, cores = (request->workers + smt - 1) / smt;
    check_room(node, request->workers, cores);
    if (smt > hs_node_smt(node))
        hs_die("smt is %d, and a rank may use only %d of each core's hardware threads here", smt,
               hs_node_smt(node));
    hwloc_obj_t *chosen = hs_calloc((size_t)cores, sizeof(hwloc_obj_t));
    for (int n = 0; n < cores; n++)
        chosen[n] = hs_node_core(node, n);
    if (request->spread)
        spread_cores(node, hwloc_get_root_obj(node->topology), cores, chosen);
    for (int k = 0; k < request->workers; k++) {
        hwloc_obj_t thread = hwloc_get_obj_inside_cpuset_by_type(
            node->topology, chosen[k / smt]->cpuset, HWLOC_OBJ_PU, (unsigned)(k % smt));
        map[k] = (hs_place){hwloc_bitmap_dup(thread->cpuset), -1};
    }
    free(chosen);
}

// The cores of `cpus` in `parts` runs of near equal length, and of those the one at `index`.
static hwloc_bitmap_t share_of(const hs_node *node, hwloc_const_bitmap_t cpus, int index,
                               int parts) {
    hwloc_bitmap_t share = hwloc_bitmap_alloc();
    const int cores = cores_in(node, cpus);
    for (int n = index * cores / parts; n < (index + 1) * cores / parts; n++)
        hwloc_bitmap_or(share, share,
                        hwloc_get_obj_inside_cpuset_by_depth(node->topology, cpus, node->core_depth,
                                                             (unsigned)n)
                            ->cpuset);
    return share;
}

// Ranks whose GPUs have the same near cores share those out. Fails if that leaves a rank none, or
// if two GPUs have only some of their near cores in common.
static bool share_near_cores(const hs_node *node, int ranks, hs_place *map) {
    for (int rank = 0; rank < ranks; rank++) {
        hwloc_const_bitmap_t near = node->near_gpu[map[rank].gpu];
        int index = 0, sharers = 1;
        for (int other = 0; other < ranks; other++) {
            const bool same = hwloc_bitmap_isequal(near, node->near_gpu[map[other].gpu]);
            if (!same && hwloc_bitmap_intersects(near, node->near_gpu[map[other].gpu]))
                return false;
            sharers += same && other != rank;
            index += same && other < rank;
        }
        if (cores_in(node, near) < sharers)
            return false;
        map[rank].cpus = share_of(node, near, index, sharers);
    }
    return true;
}

// The GPUs are taken to lie evenly along the cores, or if cores are too few for that, the ranks.
static void share_all_cores(const hs_node *node, const hs_map_request *request, hs_place *map) {
    const int in_use = hs_map_gpus_in_use(request), turns = (request->workers - 1) / in_use + 1;
    const int parts = request->gpus * turns;
    hwloc_const_bitmap_t all = hwloc_topology_get_topology_cpuset(node->topology);
    for (int rank = 0; rank < request->workers; rank++) {
        hwloc_bitmap_free(map[rank].cpus);
        map[rank].cpus = parts <= node->cores
                             ? share_of(node, all, map[rank].gpu * turns + rank / in_use, parts)
                             : share_of(node, all, rank, request->workers);
    }
}

static void place_on_gpus(const hs_node *node, const hs_map_request *request, hs_place *map) {
    check_room(node, request->workers, request->workers);
    // An allocation may hold fewer GPUs than the node has.
    hs_map_request seen = *request;
    const int in_use = hs_map_gpus_in_use(request);
    if (node->gpus && node->gpus < in_use)
        hs_die("the ranks of a node need %d GPUs, and each sees only %d", in_use, node->gpus);
    if (node->gpus && node->gpus < seen.gpus)
        seen.gpus = node->gpus;
    for (int rank = 0; rank < seen.workers; rank++)
        map[rank].gpu = rank % in_use * (seen.spread ? seen.gpus : in_use) / in_use;
    if (!node->gpus || !share_near_cores(node, seen.workers, map))
        share_all_cores(node, &seen, map);
}

int hs_map_gpus_in_use(const hs_map_request *request) {
    return request->gpus < request->workers ? request->gpus : request->workers;
}

hs_place *hs_map_make(const hs_node *node, const hs_map_request *request) {
    hs_place *map = hs_calloc((size_t)request->workers, sizeof *map);
    (request->gpus ? place_on_gpus : place_on_cpus)(node, request, map);
    return map;
}

void hs_map_free(hs_place *map, int workers) {
    for (int k = 0; k < workers; k++)
        hwloc_bitmap_free(map[k].cpus);
    free(map);
}
