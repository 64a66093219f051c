// What sets one driver apart. The rest is in the comm/ objects that it is linked with.
#pragma once

#include "kernels/cuda/device.h"

typedef struct {
    const char *name;
    bool threaded, without_mpi;

    // NULL for a driver that computes on the CPU.
    const hs_kernels *(*open_gpu)(int node_rank, hs_gpu *gpu, hs_error *error);
    void (*close_gpu)(void);
} hs_driver;

// Does what the command line asks, and returns the exit status.
int hs_driver_main(const hs_driver *driver, int argc, char **argv);
