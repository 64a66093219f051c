// One rank a worker, each with its fields on a GPU.
#include "drivers/driver.h"
#include "kernels/cuda/device.h"

int main(int argc, char **argv) {
    const hs_driver driver = {.name = "cuda",
                              .tuning = &hs_cuda_tuning,
                              .open_gpu = hs_cuda_kernels,
                              .close_gpu = hs_cuda_close};
    hs_cuda_load_eagerly();
    return hs_driver_main(&driver, argc, argv);
}
