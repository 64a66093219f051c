// The device that a back end has opened. OpenCL and OpenMP may offer a CPU as one.
#pragma once

#include "kernels/kernels.h"

typedef struct {
    int index, count; // which of the node's visible devices
    char name[256];
    char bus_id[32]; // tells whether two ranks share a device, whatever each can see
    size_t free_bytes, cache_bytes;
} hs_gpu;
