// Where each worker's time goes.
#pragma once

#include "comm/comm.h"

// All but HS_PHASE_IO add up to a worker's solve time.
typedef enum {
    HS_PHASE_COMPUTE,
    HS_PHASE_PACK,
    HS_PHASE_HALO_WAIT,
    HS_PHASE_REDUCTION,
    HS_PHASE_THREAD_SYNC,
    HS_PHASE_EXCHANGE,
    HS_PHASE_IO,
    HS_PHASE_COUNT
} hs_phase;

extern const char *const hs_phase_names[]; // as in the record

// Runs the clock in HS_PHASE_COMPUTE, from which comm/ switches to its own phases, or HS_PHASE_IO.
// Nothing is counted while it stands. Stop returns this worker's seconds since start.
void hs_timing_start(hs_comm *comm, hs_phase phase);
double hs_timing_stop(hs_comm *comm);

// What the clock has counted so far was set-up.
void hs_timing_end_setup(hs_comm *comm);

// The seconds that one of this worker's threads has computed since then.
double hs_timing_compute(const hs_comm *comm, int thread);

typedef struct {
    double min, mean, max;
} hs_spread;

typedef struct {
    double solve; // the slowest worker's
    hs_spread phases[HS_PHASE_COUNT];
    double load_balance, communication, parallel; // the POP efficiencies
    double messages, bytes_sent;                  // of all workers
    double exchange_bytes_per_node;               // held for the whole field, on the fullest node
} hs_timing;

// Collective; every worker gets the result.
hs_timing hs_timing_collect(hs_comm *comm, bool with_setup);
