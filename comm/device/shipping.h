// Carries a halo's links as two shipments (kernels/streams.h), on any path of comm/device/device.h.
#pragma once

#include "comm/comm.h"

typedef struct hs_shipping hs_shipping;

// Collective. The halo has its links, its own buffer and, between ranks, its funnel.
hs_shipping *hs_shipping_create(hs_halo *halo);
void hs_shipping_destroy(hs_halo *halo);

void hs_shipping_begin(hs_halo *halo, void *const from[]);
void hs_shipping_end(hs_halo *halo, void *const to[]);
