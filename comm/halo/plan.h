// Who sends which cells to whom. Every halo variant carries out the same plan.
#pragma once

#include "comm/comm.h"
#include "comm/layout.h"

// The cells that go from one worker to another: each field's in turn, x fastest. A stamp may
// follow, by which the receiver knows that they are this round's and meant for it.
typedef struct {
    int sender, receiver;
    hs_box box;
    size_t bytes;  // of all fields and the stamp, a multiple of 8
    size_t absent; // of the cells, where a simulated job has none; `bytes` leaves them out
    size_t offset; // in the buffer of whatever carries the link
    bool stamped;
} hs_link;

typedef struct {
    hs_link *at; // for free()
    int count;
} hs_links;

// What a worker sends, or receives. There is at most one link between two workers, and a link to
// itself only between different tiles.
hs_links hs_plan_links(const hs_layout *layout, const hs_halo_shape *shape, int worker, bool sends);
