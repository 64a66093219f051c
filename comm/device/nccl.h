// Halos and sums by NCCL. The library is loaded when a run asks for it, so a build needs none.
#pragma once

#include "comm/net.h"

// Collective over the ranks, each of which has opened its GPU. Once open, it stays so.
bool hs_nccl_open(hs_error *error);
void hs_nccl_close(void);

// Recordings have a communicator of their own. On one that has been in a graph, NCCL 2.28 mixed up
// the messages of plain calls that followed each other without a wait.
void hs_nccl_for_recording(bool recording);

// Both only add to the stream. The buffers lie in field memory.
void hs_nccl_exchange(const hs_traffic *out, const hs_traffic *in, void *stream);
void hs_nccl_sum(double *values, int count, void *stream);
