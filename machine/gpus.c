#include "machine/gpus.h"

#include "machine/library.h"

#include <stddef.h>

// Each of CUDA's calls returns 0 on success.
hs_gpu_list hs_gpus_visible(void) {
    int (*init)(unsigned flags), (*get)(int *device, int index);
    int (*get_bus_id)(char *id, int length, int device);
    hs_gpu_list list = {0};
    void *cuda = dlopen("libcuda.so.1", RTLD_NOW);
    if (!cuda || !HS_LOAD(init, cuda, "cuInit") || !HS_LOAD(get, cuda, "cuDeviceGet") ||
        !HS_LOAD(get_bus_id, cuda, "cuDeviceGetPCIBusId") || init(0))
        return list;
    for (int device; list.count < HS_MOST_GPUS && !get(&device, list.count); list.count++)
        get_bus_id(list.bus_id[list.count], sizeof *list.bus_id, device);
    return list;
}
