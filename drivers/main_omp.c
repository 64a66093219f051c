// One thread a worker, and no MPI.
#include "drivers/driver.h"

int main(int argc, char **argv) {
    const hs_driver driver = {.name = "omp", .threaded = true, .without_mpi = true};
    return hs_driver_main(&driver, argc, argv);
}
