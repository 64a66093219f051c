#include "machine/energy.h"

#include "comm/worker.h"
#include "machine/library.h"
#include "machine/placement.h"
#include "machine/rapl.h"

#include <math.h>
#include <stdlib.h>

// Seconds. The shortest counters hold 65 kJ, which a package takes in about two minutes.
enum { RAPL_PERIOD = 10 };

// Each worker reads its GPU's counter, and a node's first worker the CPUs'.
struct hs_energy_meter {
    double started;
    bool reads_cpus;
    hs_rapl *rapl;
    double gpu_share; // of its GPU's energy; 0 for a worker that reads none
    double gpu_start;
    void *device;
    int (*read_gpu)(void *device, unsigned long long *millijoules);
};

// Each of NVML's calls returns 0 on success.
static void open_nvml(hs_energy_meter *meter, const char *gpu) {
    int (*init)(void), (*find)(const char *bus_id, void **device);
    void *nvml = dlopen("libnvidia-ml.so.1", RTLD_NOW);
    if (!nvml || !HS_LOAD(init, nvml, "nvmlInit_v2") ||
        !HS_LOAD(find, nvml, "nvmlDeviceGetHandleByPciBusId_v2") ||
        !HS_LOAD(meter->read_gpu, nvml, "nvmlDeviceGetTotalEnergyConsumption") || init() ||
        find(gpu, &meter->device))
        meter->read_gpu = NULL;
}

static double gpu_joules(const hs_energy_meter *meter) {
    unsigned long long millijoules;
    const bool read = meter->read_gpu && !meter->read_gpu(meter->device, &millijoules);
    return read ? (double)millijoules / 1e3 : NAN;
}

hs_energy_meter *hs_energy_start(hs_comm *comm, const char *gpu) {
    hs_energy_meter *meter = hs_calloc(1, sizeof *meter);
    if (gpu) {
        meter->gpu_share = 1.0 / hs_workers_sharing_gpu(comm, gpu);
        open_nvml(meter, gpu);
    }
    hs_comm_sync(comm, HS_JOB); // NVML is slow to start
    meter->reads_cpus = comm->member == 0 && comm->job->node_rank == 0 && !comm->job->simulated;
    meter->rapl = meter->reads_cpus ? hs_rapl_start("", RAPL_PERIOD) : NULL;
    meter->gpu_start = gpu_joules(meter);
    meter->started = hs_clock();
    return meter;
}

// A counter that stood still is no measurement. One reader's NaN spoils the sum, as it should.
static double if_moved(double joules) {
    return joules > 0 ? joules : NAN;
}

hs_energy hs_energy_stop(hs_comm *comm, hs_energy_meter *meter) {
    double seconds = hs_clock() - meter->started;
    enum { CPUS, GPUS, SOURCES };
    double joules[SOURCES] = {0};
    if (meter->reads_cpus)
        joules[CPUS] = if_moved(meter->rapl ? hs_rapl_joules(meter->rapl) : NAN);
    if (meter->gpu_share > 0)
        joules[GPUS] = if_moved(gpu_joules(meter) - meter->gpu_start) * meter->gpu_share;
    hs_rapl_free(meter->rapl);
    free(meter);
    hs_comm_reduce(comm, HS_JOB, HS_SUM, joules, SOURCES);
    hs_comm_reduce(comm, HS_JOB, HS_MAX, &seconds, 1);

    // Without its GPUs' part, a job's energy would be far too low to compare.
    const bool cpus = joules[CPUS] > 0, gpus = joules[GPUS] > 0;
    if (isnan(joules[GPUS]) || !(cpus || gpus))
        return (hs_energy){0};
    return (hs_energy){joules[GPUS] + (cpus ? joules[CPUS] : 0), seconds,
                       !gpus  ? "rapl"
                       : cpus ? "rapl+nvml"
                              : "nvml"};
}
