// Who sends which cells to whom. Every halo variant carries out the same plan.
#pragma once

#include "comm/comm.h"
#include "comm/layout.h"

// The cells that go from one worker to another: each field's in turn, x fastest.
typedef struct {
    int sender, receiver;
    hs_box box;
    size_t bytes;  // of all fields, rounded up to a multiple of 8
    size_t offset; // in the buffer of whatever carries the link
} hs_link;

typedef struct {
    hs_link *at; // for free()
    int count;
} hs_links;

// What a worker sends, or receives. There is at most one link between two workers, and a link to
// itself only between different tiles.
hs_links hs_plan_links(const hs_layout *layout, const hs_halo_shape *shape, int worker, bool sends);

// Pack a link into `buffer` at its offset, or unpack it from there.
void hs_link_pack(const hs_link *link, const hs_kernels *kernels, const hs_halo_shape *shape,
                  void *const from[], char *buffer);
void hs_link_unpack(const hs_link *link, const hs_kernels *kernels, const hs_halo_shape *shape,
                    const char *buffer, void *const to[]);
