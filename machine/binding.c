#include "machine/binding.h"

#include "comm/threads/counter.h"
#include "comm/threads/threads.h"
#include "machine/cpus.h"
#include "machine/gpus.h"
#include "machine/proc.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { MOST_THREADS = 4096 };

static hs_cpus at_start;

typedef struct {
    bool bind;
    int first, count; // this rank's first thread, among those of all ranks that share its CPUs
    hs_cpus *bound;   // what each thread may use in the end
} thread_binding;

static bool is_set(const char *variable) {
    const char *value = getenv(variable);
    return value && *value;
}

static bool user_binds(void) {
    return is_set("OMP_PROC_BIND") || is_set("OMP_PLACES") || is_set("GOMP_CPU_AFFINITY") ||
           is_set("KMP_AFFINITY");
}

// How many ranks of this node have the same `value` as this one, and which of them it is.
static int count_alike(const hs_ranks *job, const void *value, size_t bytes, int *index) {
    char *values = hs_ranks_all_gather(HS_NODE, value, bytes);
    int alike = 1;
    *index = 0;
    for (int n = 0; n < job->node_ranks; n++)
        if (n != job->node_rank && memcmp(values + bytes * (size_t)n, value, bytes) == 0) {
            alike++;
            *index += n < job->node_rank;
        }
    free(values);
    return alike;
}

// Left to itself, OpenMP would start a thread per hardware thread in each of the ranks that share
// the same CPUs.
static void count_threads(hs_ranks *job, int sharers) {
    int64_t threads = hs_threads_wanted();
    if (!is_set("OMP_NUM_THREADS") && !user_binds())
        threads = hs_min(threads, hs_max(hs_cpus_count(&at_start, HWLOC_OBJ_CORE) / sharers, 1));
    double bounds[] = {(double)-threads, (double)threads};
    hs_ranks_reduce(HS_JOB, HS_MAX, bounds, 2);
    if (-bounds[0] > MOST_THREADS)
        hs_die("OMP_NUM_THREADS asks for %.0f threads; a rank runs at most %d", -bounds[0],
               MOST_THREADS);
    job->threads = (int)-bounds[0];
    job->most_threads = (int)bounds[1];
}

static void bind_thread(void *context, int thread) {
    const thread_binding *plan = context;
    if (plan->bind) {
        // A lone thread stays where it is, so that two such runs do not pile onto the first core.
        const hs_cpus cpus = plan->count == 1
                                 ? hs_cpus_current_core()
                                 : hs_cpus_spread(&at_start, plan->first + thread, plan->count);
        hs_cpus_bind(&cpus);
    }
    plan->bound[thread] = hs_cpus_allowed();
}

// `node` holds the CPUs of each thread of this node.
static bool crowded_anywhere(const hs_ranks *job, const hs_cpus *node) {
    double crowded = hs_cpus_contended(node, job->node_ranks * job->threads, HWLOC_OBJ_PU);
    hs_ranks_reduce(HS_JOB, HS_MAX, &crowded, 1);
    return crowded > 0;
}

static bool user_waits(const char *way) {
    const char *policy = getenv("OMP_WAIT_POLICY");
    return policy && strcasecmp(policy, way) == 0;
}

// Returns the policy in words.
static const char *choose_wait_policy(bool crowded) {
    if (crowded || user_waits("passive")) {
        hs_counter_set_patience(0);
        return crowded ? "passive (more workers than CPUs)" : "passive";
    }
    const bool active = user_waits("active");
    hs_counter_set_patience(active ? INFINITY : 1e-3);
    return active ? "active" : "spin, then sleep";
}

// The least over the job, so that all workers make the same choices from it.
static size_t cache_per_thread(const hs_ranks *job, const hs_cpus *node) {
    double negated = -INFINITY;
    for (int thread = 0; thread < job->threads; thread++)
        negated = fmax(negated, -hs_cpus_cache_share(node, job->node_ranks * job->threads,
                                                     job->node_rank * job->threads + thread));
    hs_ranks_reduce(HS_JOB, HS_MAX, &negated, 1);
    return (size_t)-negated;
}

void hs_binding_start(hs_ranks *job, bool threaded) {
    // hwloc's plugins find devices, and take longer to load than a small run. MPI may want them.
    if (!job->net)
        setenv("HWLOC_PLUGINS_PATH", "", false);
    hs_topology_open();
    at_start = hs_cpus_allowed();
    int index;
    const int sharers = count_alike(job, &at_start, sizeof at_start, &index);
    if (threaded)
        count_threads(job, sharers);
    const bool runtime_sees_room = job->threads <= hs_threads_cpus();

    thread_binding plan = {.bind = threaded && !user_binds(),
                           .first = index * job->threads,
                           .count = sharers * job->threads,
                           .bound = hs_calloc((size_t)job->threads, sizeof(hs_cpus))};
    hs_threads_run(job->threads, bind_thread, &plan);
    hs_cpus *node = hs_ranks_all_gather(HS_NODE, plan.bound, sizeof *node * (size_t)job->threads);
    job->crowded = crowded_anywhere(job, node);
    job->runtime_blind = job->crowded && runtime_sees_room;
    job->wait_policy = choose_wait_policy(job->crowded);
    if (job->crowded && job->net)
        job->net->be_polite();
    hs_cpu_set_cache(cache_per_thread(job, node));
    hs_cpu_set_huge_page((size_t)hs_proc_huge_page());
    free(node);
    free(plan.bound);
}

int hs_job_gpu_turn(void) {
    int turn = 0;
    if (hs_job()->node_ranks > 1) {
        const hs_gpu_list visible = hs_gpus_visible();
        count_alike(hs_job(), &visible, sizeof visible, &turn);
    }
    return turn;
}

void hs_job_approach_gpu(const char *bus_id) {
    hs_cpus near = hs_cpus_near(&at_start, "", bus_id);
    if (!hs_cpus_count(&near, HWLOC_OBJ_PU))
        near = at_start;
    hs_cpus *node = hs_ranks_all_gather(HS_NODE, &near, sizeof near);
    if (!crowded_anywhere(hs_job(), node))
        hs_cpus_bind(&near);
    free(node);
}

void hs_binding_end(void) {
    hs_cpus_bind(&at_start);
    hs_topology_close();
}
