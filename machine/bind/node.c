#include "machine/bind/node.h"

#include "base/error.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

const char *const hs_domain_names[HS_DOMAIN_KINDS] = {"socket", "numa", "l3"};

// hwloc's plugins open every OpenCL and CUDA device, in each rank. Linux lists the PCI devices
// without them. The program that is started must not inherit the setting.
static void init_without_plugins(hwloc_topology_t *topology) {
    const bool ours = !getenv("HWLOC_PLUGINS_PATH");
    setenv("HWLOC_PLUGINS_PATH", "", false);
    if (hwloc_topology_init(topology))
        hs_die("hwloc cannot start: %s", strerror(errno));
    if (ours)
        unsetenv("HWLOC_PLUGINS_PATH");
}

static hwloc_topology_t load(const hs_node_source *source) {
    hwloc_topology_t topology;
    init_without_plugins(&topology);
    // The x86 back end would visit every CPU, also those outside the mask.
    hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
    if (source->gpus)
        hwloc_topology_set_type_filter(topology, HWLOC_OBJ_PCI_DEVICE,
                                       HWLOC_TYPE_FILTER_KEEP_IMPORTANT);
    const char *given = source->topology;
    const bool file = given && strchr(given, '/');
    if ((given &&
         (file ? hwloc_topology_set_xml : hwloc_topology_set_synthetic)(topology, given)) ||
        hwloc_topology_load(topology))
        hs_die("hwloc cannot read %s as %s", given ? given : "this computer",
               !given ? "a topology"
               : file ? "an XML topology"
                      : "a synthetic topology");
    return topology;
}

// By vendor and class, since a server's console has a display controller too.
static bool is_gpu(const struct hwloc_pcidev_attr_s *device) {
    enum { NVIDIA = 0x10de, AMD = 0x1002, INTEL = 0x8086 };
    enum { VGA = 0x0300, THREE_D = 0x0302, OTHER_DISPLAY = 0x0380, ACCELERATOR = 0x1200 };
    const int vendor = device->vendor_id, class = device->class_id;
    return (vendor == NVIDIA && (class == VGA || class == THREE_D)) ||
           (vendor == AMD && (class == OTHER_DISPLAY || class == ACCELERATOR)) ||
           (vendor == INTEL && class == OTHER_DISPLAY);
}

static void add_gpu(hs_node *node, hwloc_obj_t device) {
    hwloc_obj_t above = device ? hwloc_get_non_io_ancestor_obj(node->topology, device)
                               : hwloc_get_root_obj(node->topology);
    node->near_gpu[node->gpus++] = hwloc_bitmap_dup(above->cpuset);
}

static int64_t bus_order(hwloc_obj_t device) {
    const struct hwloc_pcidev_attr_s *pci = &device->attr->pcidev;
    return (int64_t)pci->domain << 16 | pci->bus << 8 | pci->dev << 3 | pci->func;
}

static int by_bus(const void *a, const void *b) {
    const int64_t first = bus_order(*(const hwloc_obj_t *)a),
                  second = bus_order(*(const hwloc_obj_t *)b);
    return (first > second) - (first < second);
}

// CUDA knows which GPUs a scheduler or a container has hidden. The bus shows them all.
static void find_gpus(hs_node *node, bool this_computer) {
    const hs_gpu_list visible = this_computer ? hs_gpus_visible() : (hs_gpu_list){0};
    for (int n = 0; n < visible.count; n++)
        add_gpu(node, hwloc_get_pcidev_by_busidstring(node->topology, visible.bus_id[n]));
    if (visible.count)
        return;
    hwloc_obj_t found[HS_MOST_GPUS];
    size_t count = 0;
    for (hwloc_obj_t at = NULL; (at = hwloc_get_next_pcidev(node->topology, at));)
        if (count < HS_MOST_GPUS && is_gpu(&at->attr->pcidev))
            found[count++] = at;
    qsort(found, count, sizeof(hwloc_obj_t), by_bus);
    for (size_t n = 0; n < count; n++)
        add_gpu(node, found[n]);
}

// Frees `cpus`.
static void keep_to(hs_node *node, hwloc_bitmap_t cpus, const char *what) {
    if (hwloc_topology_restrict(node->topology, cpus, 0))
        hs_die("none of the CPUs in %s may be used here", what);
    hwloc_bitmap_free(cpus);
    // Some virtual machines show no cores, only hardware threads.
    node->core_depth = hwloc_get_type_or_below_depth(node->topology, HWLOC_OBJ_CORE);
    node->cores = (int)hwloc_get_nbobjs_by_depth(node->topology, node->core_depth);
}

hs_node hs_node_open(const hs_node_source *source) {
    hs_node node = {.topology = load(source)};
    if (source->gpus)
        find_gpus(&node, !source->topology);

    hwloc_bitmap_t cpus = hwloc_bitmap_alloc_full();
    if (!source->topology)
        hwloc_get_cpubind(node.topology, cpus, HWLOC_CPUBIND_THREAD);
    keep_to(&node, cpus, "this process's mask");
    if (source->within) {
        cpus = hwloc_bitmap_alloc();
        hwloc_bitmap_list_sscanf(cpus, source->within);
        keep_to(&node, cpus, source->within);
    }
    if (source->cores && source->cores < node.cores) {
        cpus = hwloc_bitmap_alloc();
        for (int n = 0; n < source->cores; n++)
            hwloc_bitmap_or(cpus, cpus, hs_node_core(&node, n)->cpuset);
        keep_to(&node, cpus, "the first cores");
    }
    return node;
}

void hs_node_close(hs_node *node) {
    for (int n = 0; n < node->gpus; n++)
        hwloc_bitmap_free(node->near_gpu[n]);
    hwloc_topology_destroy(node->topology);
}

hwloc_obj_t hs_node_core(const hs_node *node, int index) {
    return hwloc_get_obj_by_depth(node->topology, node->core_depth, (unsigned)index);
}

hwloc_obj_t hs_node_domain(const hs_node *node, hwloc_obj_t core, hs_domain kind) {
    if (kind != HS_NUMA)
        return hwloc_get_ancestor_obj_by_type(
            node->topology, kind == HS_SOCKET ? HWLOC_OBJ_PACKAGE : HWLOC_OBJ_L3CACHE, core);
    while (core && !core->memory_arity)
        core = core->parent;
    return core ? core->memory_first_child : NULL;
}

// hwloc numbers the cores of a domain consecutively, however the kernel does.
int hs_node_count(const hs_node *node, hs_domain kind) {
    int count = 0;
    hwloc_obj_t previous = NULL;
    for (int n = 0; n < node->cores; n++) {
        hwloc_obj_t domain = hs_node_domain(node, hs_node_core(node, n), kind);
        count += domain && domain != previous;
        previous = domain;
    }
    return count;
}

int hs_node_smt(const hs_node *node) {
    int least = INT_MAX;
    for (int n = 0; n < node->cores; n++) {
        const int threads = hwloc_bitmap_weight(hs_node_core(node, n)->cpuset);
        least = threads < least ? threads : least;
    }
    return least;
}
