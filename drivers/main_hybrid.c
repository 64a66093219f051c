// Ranks of threads.
#include "drivers/driver.h"

int main(int argc, char **argv) {
    const hs_driver driver = {.name = "hybrid", .threaded = true};
    return hs_driver_main(&driver, argc, argv);
}
