// Carries a halo's links through MPI, in one message per peer rank. Every worker packs and unpacks
// its own links, in buffers that its team shares; the first thread alone sends and receives.
#pragma once

#include "comm/halo/plan.h"
#include "comm/worker.h"

typedef struct hs_funnel hs_funnel;

// Collective. Sets the links' offsets, and returns one funnel for the whole team.
hs_funnel *hs_funnel_create(hs_comm *comm, hs_links out, hs_links in);
void hs_funnel_destroy(hs_comm *comm, hs_funnel *funnel);

bool hs_funnel_idle(const hs_funnel *funnel); // this rank has no messages
const hs_traffic *hs_funnel_traffic(const hs_funnel *funnel, bool out);

// For the first thread, once the whole team has packed this round and unpacked the last. Start
// returns the number of messages. With HS_HALO_NCCL a funnel only lays the messages out.
int hs_funnel_start(hs_comm *comm, hs_funnel *funnel);
void hs_funnel_finish(hs_comm *comm, hs_funnel *funnel, uint32_t round);

// Waits for the finish, after which the outgoing buffer is free again. Returns the incoming one.
const char *hs_funnel_incoming(hs_comm *comm, hs_funnel *funnel, uint32_t round);
