// One rank a worker, each with its fields on an OpenMP offload device.
#include "drivers/driver.h"
#include "kernels/target/device.h"

int main(int argc, char **argv) {
    const hs_driver driver = {.name = "target",
                              .tuning = &hs_portable_gpu_tuning,
                              .open_gpu = hs_target_kernels,
                              .close_gpu = hs_target_close,
                              .host_buffers_only = true,
                              .device_may_be_cpu = true};
    return hs_driver_main(&driver, argc, argv);
}
