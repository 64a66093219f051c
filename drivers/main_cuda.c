// One rank a worker, each with its fields on a GPU.
#include "drivers/driver.h"

int main(int argc, char **argv) {
    const hs_driver driver = {
        .name = "cuda", .open_gpu = hs_cuda_kernels, .close_gpu = hs_cuda_close};
    return hs_driver_main(&driver, argc, argv);
}
