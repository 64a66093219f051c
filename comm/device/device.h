// Communication among workers whose back end has kernels/streams.h. There are three paths:
//   MPI    the host waits for the packing, and then moves the messages
//   NCCL   the library moves them, in the stream
//   peers  the workers are threads of one process, and pack straight into each other's memory
#pragma once

#include "comm/worker.h"
#include "kernels/streams.h"

typedef enum { HS_VIA_MPI, HS_VIA_NCCL, HS_VIA_PEERS } hs_path;

struct hs_device {
    const hs_streams *streams;
    hs_path path;
    bool can_record, recording;
    hs_replay recorded; // its traffic so far
    hs_ledger *ledger;
    hs_shared_sum sum;     // all but the values and the phases
    double *scratch;       // one value in field memory
    hs_halo *unsent;       // the oldest halo that is packed, but not yet given to MPI or NCCL
    double compute_before; // on the stopwatch, when it last started
};

// Collective. They set and free comm->device, which a lone worker and other back ends lack.
void hs_device_open(hs_comm *comm);
void hs_device_close(hs_comm *comm);

// Not for HS_VIA_MPI.
void hs_device_sum(hs_comm *comm, double *values, int count);

// The host counts all the time that a device is busy as compute. These move what the device's own
// clock has counted as communication to the other phases.
void hs_device_timing_start(hs_comm *comm);
void hs_device_timing_stop(hs_comm *comm);

// Notes the faults that the device has found. Waits for it.
void hs_device_note_faults(hs_comm *comm);
