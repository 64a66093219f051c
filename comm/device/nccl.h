// Halos and sums by NCCL. The library is loaded when a run asks for it, so a build needs none.
#pragma once

#include "comm/net.h"

// Collective over the ranks, each of which has opened its GPU. Once open, it stays so.
bool hs_nccl_open(hs_error *error);
void hs_nccl_close(void);

// Recordings have a communicator of their own. NCCL queues plain and recorded calls in different
// ways, and with both on one communicator a run over sockets once got its messages out of order.
void hs_nccl_for_recording(bool recording);

// Both only add to the stream. The buffers lie in field memory.
void hs_nccl_exchange(const hs_traffic *out, const hs_traffic *in, void *stream);
void hs_nccl_sum(double *values, int count, void *stream);
