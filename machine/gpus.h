// The NVIDIA GPUs that this process may use. The driver's library is loaded at run time, so that
// this needs no CUDA to build.
#pragma once

enum { HS_MOST_GPUS = 64 };

// PCI bus ids, in the order in which CUDA numbers the devices.
typedef struct {
    int count;
    char bus_id[HS_MOST_GPUS][32];
} hs_gpu_list;

// Empty where there is no driver.
hs_gpu_list hs_gpus_visible(void);
