#include "comm/net.h"

// NOLINTNEXTLINE(readability-non-const-parameter): MPI's version writes through argc.
const hs_net *hs_net_start(int *argc, char ***argv, bool threaded) {
    (void)argc, (void)argv, (void)threaded;
    return NULL;
}
