// A halo as comm/ itself sees it. Its links are sorted by how far they go: within the worker, to a
// near worker through a mailbox, or to a far one through MPI.
#pragma once

#include "comm/device/shipping.h"
#include "comm/halo/mailbox.h"
#include "comm/halo/via_mpi.h"

typedef enum { HS_OWN, HS_NEAR, HS_FAR, HS_DISTANCES } hs_distance;

struct hs_halo {
    hs_comm *comm;
    hs_halo *older; // in the worker's list
    hs_halo_shape shape;
    hs_links out[HS_DISTANCES], in[HS_DISTANCES];
    char *own_buffer;
    hs_mailbox *mailbox;   // NULL if no other worker is near
    hs_funnel *funnel;     // NULL if none is far
    hs_shipping *shipping; // if the worker has an hs_device, in place of the mailbox and packing.h
    uint32_t round;
    double bytes_sent; // in one round
};
