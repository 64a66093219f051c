// Any of the CPU drivers, on a simulated cluster. The harness writes the file after --cluster.
#include "comm/simgrid/cluster.h"
#include "drivers/driver.h"
#include "kernels/modelled/modelled.h"

#include <jansson.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    hs_driver driver;
    int argc;
    char **argv;
} command;

// Removes the option and its value from the command. NULL if it has none.
static const char *take_cluster_path(command *line) {
    for (int n = 1; n + 1 < line->argc; n++)
        if (strcmp(line->argv[n], "--cluster") == 0) {
            const char *path = line->argv[n + 1];
            line->argc -= 2;
            memmove(&line->argv[n], &line->argv[n + 2],
                    (size_t)(line->argc - n + 1) * sizeof *line->argv);
            return path;
        }
    return NULL;
}

static bool read_prices(json_t *from, hs_prices *prices, json_error_t *fault) {
    return !json_unpack_ex(from, fault, 0, "{s:F, s:F, s:F, s:F}", "byte", &prices->byte,
                           "cached_cells", &prices->cached_cells, "stencil", &prices->stencil,
                           "row", &prices->row);
}

// The texts point into the file's JSON, which therefore stays.
static bool read_cluster(const char *path, hs_cluster *cluster, hs_modelled_core *core,
                         hs_driver *driver, hs_error *error) {
    json_error_t fault;
    json_t *root = json_load_file(path, 0, &fault), *usual, *kept;
    if (!root ||
        json_unpack_ex(root, &fault, 0, "{s:s, s:s, s:i, s:i, s:i, s:F, s:F, s:F, s:F, s:F}",
                       "driver", &driver->name, "platform", &cluster->platform, "nodes",
                       &cluster->nodes, "node_ranks", &cluster->node_ranks, "threads",
                       &cluster->threads, "latency", &cluster->latency, "bandwidth",
                       &cluster->bandwidth, "local_latency", &cluster->local_latency,
                       "local_bandwidth", &cluster->local_bandwidth, "thread_latency",
                       &cluster->thread_latency) ||
        json_unpack_ex(root, &fault, 0, "{s:o, s:o, s:F, s:F}", "usual", &usual, "kept", &kept,
                       "packed_byte", &core->packed_byte, "cache", &core->cache) ||
        !read_prices(usual, &core->usual, &fault) || !read_prices(kept, &core->kept, &fault))
        return hs_fail(error, HS_EXIT_INPUT, "%s describes no cluster: %s", path, fault.text);
    if (cluster->nodes < 1 || cluster->node_ranks < 1 || cluster->threads < 1 ||
        (double)cluster->nodes * cluster->node_ranks * cluster->threads > HS_MAX_SIMULATED_WORKERS)
        return hs_fail(error, HS_EXIT_INPUT, "a simulated job has 1 to %d workers",
                       HS_MAX_SIMULATED_WORKERS);
    driver->threaded = strcmp(driver->name, "mpi") != 0;
    driver->without_mpi = strcmp(driver->name, "omp") == 0;
    return access(cluster->platform, R_OK) == 0 ||
           hs_fail(error, HS_EXIT_INPUT, "%s names the platform %s, which cannot be read", path,
                   cluster->platform);
}

static int run_rank(void *context) {
    const command *line = context;
    return hs_driver_main(&line->driver, line->argc, line->argv);
}

int main(int argc, char **argv) {
    command line = {.argc = argc, .argv = argv};
    const char *path = take_cluster_path(&line);
    hs_cluster cluster = {0};
    hs_modelled_core core = {.spend = hs_cluster_spend};
    hs_error error = {HS_EXIT_INPUT, "heatscale-smpi is started by a sweep on a simulated machine; "
                                     "try: heatscale sweep simulated --dry-run"};
    if (path && read_cluster(path, &cluster, &core, &line.driver, &error))
        line.driver.modelled = hs_modelled_kernels(&core, &error);
    if (line.driver.modelled)
        return hs_cluster_run(&cluster, run_rank, &line);
    fprintf(stderr, "heatscale: %s\n", error.message);
    return (int)error.status;
}
