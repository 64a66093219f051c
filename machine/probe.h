// The machine's ceilings, under the run's own placement and model.
#pragma once

#include "comm/comm.h"

// Seconds, and bytes a second. NaN where there is nothing to measure.
typedef struct {
    double bandwidth;      // to memory, all workers together
    double halo_latency;   // of one exchange with all neighbours, a few cells each
    double halo_bandwidth; // sent by the busiest worker, packing included
    double reduction_latency, barrier_latency;
    double launch_latency; // of a kernel on a GPU, or of a parallel region
} hs_ceilings;

// The partition to give hs_job_run for a probe, with hs_model_workers workers.
hs_partition hs_probe_partition(int workers);

// Collective, a few seconds; every worker gets the result. `cache_in_use` is hs_machine's, and only
// worker 0's counts.
hs_ceilings hs_probe(hs_comm *comm, double cache_in_use);
