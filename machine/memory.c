#include "comm/worker.h"
#include "machine/placement.h"
#include "machine/proc.h"

#include <math.h>

double hs_memory_available(void) {
    return hs_proc_memory_available("");
}

static double own_bytes(const char *file, const char *key) {
    return 1024 * hs_proc_number("/proc/self", file, key);
}

// A page that several ranks map, as in a shared window, is resident in each. The proportional size
// splits it between them, so that it counts once on the node.
static double own_peak(void) {
    const double counted_elsewhere =
        own_bytes("smaps_rollup", "Rss:") - own_bytes("smaps_rollup", "Pss:");
    return own_bytes("status", "VmHWM:") - fmax(counted_elsewhere, 0);
}

hs_memory_use hs_memory_collect(hs_comm *comm) {
    if (comm->job->simulated)
        return (hs_memory_use){NAN, NAN}; // all ranks are one process
    hs_memory_use use = {0};
    hs_comm_sync(comm, HS_NODE);
    if (comm->member == 0) {
        use.peak_per_node = own_peak();
        use.huge_bytes = own_bytes("smaps_rollup", "AnonHugePages:") +
                         own_bytes("smaps_rollup", "ShmemPmdMapped:") / comm->job->node_ranks;
    }
    hs_comm_reduce(comm, HS_NODE, HS_SUM, &use.peak_per_node, 1);
    hs_reduce(comm, HS_MAX, &use.peak_per_node, 1);
    hs_reduce(comm, HS_SUM, &use.huge_bytes, 1);
    return use;
}
