// Memory that near workers can all address. Near are the threads of a rank and, with HS_HALO_SHM,
// all workers of a node.
#pragma once

#include "comm/worker.h"

bool hs_is_near(const hs_comm *comm, int worker);
bool hs_any_near(const hs_comm *comm); // but itself
void hs_near_sync(hs_comm *comm);

typedef struct hs_shared hs_shared;

// Collective over the near workers. Each gets a part of at least `bytes`, with any contents.
hs_shared *hs_shared_create(hs_comm *comm, size_t bytes);
void hs_shared_destroy(hs_comm *comm, hs_shared *shared);

void *hs_shared_part(const hs_comm *comm, const hs_shared *shared, int worker);
