// What sets one driver apart. The rest is in the comm/ objects that it is linked with.
#pragma once

#include "comm/job.h"
#include "kernels/gpu.h"

typedef struct {
    const char *name;
    bool threaded, without_mpi;

    // NULL for a driver that computes on the CPU.
    const hs_tuning *tuning;
    const hs_kernels *(*open_gpu)(int node_rank, hs_gpu *gpu, hs_error *error);
    void (*close_gpu)(void);
    bool host_buffers_only; // MPI cannot be given the device's memory
    bool device_may_be_cpu;

    const hs_kernels *modelled; // in a simulated job, in place of the CPU's kernels
} hs_driver;

// The figures of the table that a run will open, for use before it has.
const hs_tuning *hs_driver_tuning(const hs_driver *driver, bool reference_kernels);

// hs_model_settle, within what this driver's device allows.
bool hs_driver_settle(const hs_driver *driver, hs_model *model, hs_error *error);

// Does what the command line asks, and returns the exit status.
int hs_driver_main(const hs_driver *driver, int argc, char **argv);
