// The memory that a run needs: one estimate, for --plan and for refusing a run that cannot fit.
#include "drivers/run.h"

#include <sys/resource.h>

// In bytes.
typedef struct {
    double worker;        // its fields and, on a device, its copy of the whole field
    double process, node; // in host memory
} demand;

static demand demand_of(const hs_run *run, bool on_device, int workers, int ranks, int node_ranks) {
    const hs_config *config = &run->config;
    // The long-range exchange gathers the whole field.
    const double gathered = config->deck.problem.exchange_fraction > 0
                                ? (double)hs_box_cells(hs_box_of(config->partition.cells))
                                : 0;
    const double process = on_device ? 0 : config->estimate.fields / ranks;
    return (demand){
        config->estimate.fields / workers + (on_device ? gathered * sizeof(double) : 0), process,
        process * node_ranks + hs_model_allgather_bytes(&config->model, gathered, node_ranks)};
}

double hs_run_planned_memory(const hs_run *run, int workers) {
    const hs_driver *driver = run->driver;
    const bool ranked = !driver->threaded || run->config.model.threading == HS_THREADING_LOOP;
    const int ranks = ranked && !driver->without_mpi ? workers : 1;
    const demand need = demand_of(run, driver->open_gpu, workers, ranks, ranks);
    return driver->open_gpu ? need.worker * workers : need.node;
}

static bool fits(double needed, double available, const char *where, hs_error *error) {
    return needed <= available ||
           hs_fail(error, HS_EXIT_MACHINE,
                   "this run needs %.2f GB of memory %s, but only %.2f GB is available",
                   needed / 1e9, where, available / 1e9);
}

// Collective over ranks. A rank's threads take its devices in turn, unless --device names one.
static int workers_on_device(const hs_run *run) {
    const int devices = run->options.device ? 1 : run->gpu.count;
    return hs_job_ranks_sharing(run->gpu.bus_id) * (int)hs_ceil_div(hs_job_threads(), devices);
}

bool hs_run_check_memory(const hs_run *run, hs_error *error) {
    const hs_config *config = &run->config;
    if (hs_job_simulated()) // it holds no fields
        return true;
    const demand need = demand_of(run, config->gpu, hs_model_workers(&config->model),
                                  hs_job_ranks(), hs_job_node_ranks());
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(RLIMIT_AS, &limit);
    return (!config->gpu || fits(need.worker * workers_on_device(run), (double)run->gpu.free_bytes,
                                 "on a GPU", error)) &&
           fits(need.node, hs_memory_available(), "on a node", error) &&
           fits(need.process, (double)limit.rlim_cur, "in a process (see ulimit -v)", error);
}
