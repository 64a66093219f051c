// What follows from a driver's back end, even before that is opened.
#include "drivers/driver.h"

const hs_tuning *hs_driver_tuning(const hs_driver *driver, bool reference_kernels) {
    if (driver->tuning)
        return driver->tuning;
    return reference_kernels ? &hs_reference_tuning : &hs_cpu_tuning;
}

bool hs_driver_settle(const hs_driver *driver, hs_model *model, hs_error *error) {
    if (driver->without_mpi) { // these two are then accepted, and have no effect
        model->halo = HS_HALO_P2P;
        model->gpu_buffers = HS_BUFFERS_AUTO;
    }
    if (driver->host_buffers_only && model->gpu_buffers == HS_BUFFERS_DEVICE)
        return hs_fail(error, HS_EXIT_INPUT,
                       "--gpu-buffers device does not work with heatscale-%s: use host",
                       driver->name);
    if (driver->host_buffers_only)
        model->gpu_buffers = HS_BUFFERS_HOST;
    return hs_model_settle(model, driver->open_gpu, error);
}
