#include "machine/binding.h"

#include "comm/threads/counter.h"
#include "comm/threads/threads.h"
#include "machine/cpus.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { MOST_THREADS = 4096 };

static hs_cpus at_start;

typedef struct {
    bool bind;
    int first, seats; // this rank's first seat, of those of all ranks that share its CPUs
    hs_cpus *taken;   // by thread
} seating;

static bool is_set(const char *variable) {
    const char *value = getenv(variable);
    return value && *value;
}

static bool user_binds(void) {
    return is_set("OMP_PROC_BIND") || is_set("OMP_PLACES") || is_set("GOMP_CPU_AFFINITY") ||
           is_set("KMP_AFFINITY");
}

// The ranks of this node that were given the same CPUs as this one, and which of them it is.
static int count_sharers(const hs_ranks *job, int *index) {
    hs_cpus *sets = hs_ranks_all_gather(HS_NODE, &at_start, sizeof at_start);
    int sharers = 1;
    *index = 0;
    for (int n = 0; n < job->node_ranks; n++)
        if (n != job->node_rank && memcmp(&sets[n], &at_start, sizeof at_start) == 0) {
            sharers++;
            *index += n < job->node_rank;
        }
    free(sets);
    return sharers;
}

// Left to itself, OpenMP would start a thread per hardware thread in each of the sharers.
static int count_threads(int sharers) {
    int64_t threads = hs_threads_wanted();
    if (!is_set("OMP_NUM_THREADS") && !user_binds())
        threads = hs_min(threads, hs_max(hs_cpus_count(&at_start, HWLOC_OBJ_CORE) / sharers, 1));
    double fewest = (double)-threads;
    hs_ranks_reduce(HS_JOB, HS_MAX, &fewest, 1);
    if (-fewest > MOST_THREADS)
        hs_die("OMP_NUM_THREADS asks for %.0f threads; a rank runs at most %d", -fewest,
               MOST_THREADS);
    return (int)-fewest;
}

static void take_seat(void *context, int thread) {
    const seating *plan = context;
    if (plan->bind) {
        // A lone thread stays where it is, so that two such runs do not pile onto the first core.
        const hs_cpus seat = plan->seats == 1
                                 ? hs_cpus_current_core()
                                 : hs_cpus_seat(&at_start, plan->first + thread, plan->seats);
        hs_cpus_bind(&seat);
    }
    plan->taken[thread] = hs_cpus_allowed();
}

static bool crowded_anywhere(const hs_ranks *job, const hs_cpus *taken) {
    hs_cpus *node = hs_ranks_all_gather(HS_NODE, taken, sizeof *taken * (size_t)job->threads);
    double crowded = hs_cpus_contended(node, job->node_ranks * job->threads, HWLOC_OBJ_PU);
    free(node);
    hs_ranks_reduce(HS_JOB, HS_MAX, &crowded, 1);
    return crowded > 0;
}

static bool user_waits(const char *way) {
    const char *policy = getenv("OMP_WAIT_POLICY");
    return policy && strcasecmp(policy, way) == 0;
}

// Returns the policy in words.
static const char *choose_patience(bool crowded) {
    if (crowded || user_waits("passive")) {
        hs_counter_set_patience(0);
        return crowded ? "passive (more workers than CPUs)" : "passive";
    }
    const bool active = user_waits("active");
    hs_counter_set_patience(active ? INFINITY : 1e-3);
    return active ? "active" : "spin, then sleep";
}

static size_t cache_per_core(const hs_cpus *cpus, hwloc_obj_type_t level) {
    const struct hwloc_obj *cache = hs_cpus_next(cpus, level, NULL);
    if (!cache)
        return 0;
    const int cores =
        hwloc_get_nbobjs_inside_cpuset_by_type(hs_topology(), cache->cpuset, HWLOC_OBJ_CORE);
    return cache->attr->cache.size / (size_t)hs_max(cores, 1);
}

static void tell_kernels_the_cache(const hs_cpus *cpus) {
    const size_t l2 = cache_per_core(cpus, HWLOC_OBJ_L2CACHE);
    const size_t l3 = cache_per_core(cpus, HWLOC_OBJ_L3CACHE);
    if (l2 || l3)
        hs_cpu_set_cache(l2 > l3 ? l2 : l3);
}

void hs_binding_start(hs_ranks *job, bool threaded) {
    // hwloc's plugins find devices, and take longer to load than a small run. MPI may want them.
    if (!job->net)
        setenv("HWLOC_PLUGINS_PATH", "", false);
    hs_topology_open();
    at_start = hs_cpus_allowed();
    int index;
    const int sharers = count_sharers(job, &index);
    job->threads = threaded ? count_threads(sharers) : 1;
    const bool runtime_sees_room = job->threads <= hs_threads_cpus();

    seating plan = {.bind = threaded && !user_binds(),
                    .first = index * job->threads,
                    .seats = sharers * job->threads,
                    .taken = hs_calloc((size_t)job->threads, sizeof(hs_cpus))};
    hs_threads_run(job->threads, take_seat, &plan);
    job->crowded = crowded_anywhere(job, plan.taken);
    job->runtime_blind = job->crowded && runtime_sees_room;
    job->wait_policy = choose_patience(job->crowded);
    if (job->crowded && job->net)
        job->net->be_polite();
    tell_kernels_the_cache(&plan.taken[0]);
    free(plan.taken);
}

void hs_job_approach_gpu(const char *bus_id) {
    hs_cpus near = hs_cpus_near(&at_start, "", bus_id);
    if (!hs_cpus_count(&near, HWLOC_OBJ_PU))
        near = at_start;
    if (!crowded_anywhere(hs_job(), &near))
        hs_cpus_bind(&near);
}

void hs_binding_end(void) {
    hs_cpus_bind(&at_start);
    hs_topology_close();
}
