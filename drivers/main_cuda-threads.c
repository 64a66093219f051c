// One process, and a thread a worker, each with its fields on a GPU.
#include "comm/threads/threads.h"
#include "drivers/driver.h"
#include "kernels/cuda/device.h"

int main(int argc, char **argv) {
    const hs_driver driver = {.name = "cuda-threads",
                              .threaded = true,
                              .without_mpi = true,
                              .tuning = &hs_cuda_tuning,
                              .open_gpu = hs_cuda_kernels,
                              .close_gpu = hs_cuda_close};
    hs_cuda_load_eagerly();
    hs_threads_set_default(hs_cuda_prepare_threads());
    return hs_driver_main(&driver, argc, argv);
}
