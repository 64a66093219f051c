// The electrical energy that a job takes, where the machine counts it.
#pragma once

#include "comm/comm.h"

typedef struct {
    double joules, seconds;
    const char *source; // "rapl", "nvml" or "rapl+nvml"; NULL if the energy is not known
} hs_energy;

typedef struct hs_energy_meter hs_energy_meter;

// Both are collective, and every worker gets the result. `gpu` is the bus id of this worker's GPU,
// or NULL. Stop frees the meter.
hs_energy_meter *hs_energy_start(hs_comm *comm, const char *gpu);
hs_energy hs_energy_stop(hs_comm *comm, hs_energy_meter *meter);
