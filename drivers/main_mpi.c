// One rank a worker, and no threads.
#include "drivers/driver.h"

int main(int argc, char **argv) {
    const hs_driver driver = {.name = "mpi"};
    return hs_driver_main(&driver, argc, argv);
}
