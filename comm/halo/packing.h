// A link's cells and stamp, into and out of a buffer.
#pragma once

#include "comm/halo/plan.h"
#include "comm/worker.h"

// One end of one exchange.
typedef struct {
    const hs_kernels *kernels;
    const hs_halo_shape *shape;
    uint32_t number;     // from 1
    void *const *fields; // NULL if only stamps travel
} hs_round;

// Makes room for a stamp.
void hs_link_add_stamp(hs_link *link);

// The link lies in `buffer` at its offset. If it is stamped, the host must be able to reach it.
void hs_link_pack(const hs_link *link, const hs_round *round, char *buffer);
void hs_link_unpack(const hs_link *link, const hs_round *round, const char *buffer);

// Before unpacking: makes the ghost cells that the stamp takes in NaN, so that their old values
// cannot pass for the message's.
void hs_link_spoil_sample(const hs_link *link, const hs_round *round);

// After unpacking: whether the stamp is the one that the sender makes for this round.
bool hs_link_is_fresh(const hs_link *link, const hs_round *round, const char *buffer);

// Unpacks, and notes a wrong stamp as a fault.
static inline void hs_link_receive(hs_comm *comm, const hs_link *link, const hs_round *round,
                                   const char *buffer) {
    hs_link_spoil_sample(link, round);
    hs_link_unpack(link, round, buffer);
    if (!hs_link_is_fresh(link, round, buffer))
        hs_note_fault(comm, HS_STALE_MESSAGE, link->sender);
}
