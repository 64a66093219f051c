// Recordings of operations, halos and sums.
#include "comm/device/device.h"
#include "comm/device/nccl.h"
#include "comm/halo/halo.h"

bool hs_comm_can_record(const hs_comm *comm) {
    return comm->kernels->record &&
           (comm->workers == 1 || (comm->device && comm->device->can_record));
}

// NCCL connects two ranks at their first message, which must not be a recorded one.
static void connect_for_recording(hs_comm *comm) {
    comm->kernels->wait();
    hs_nccl_for_recording(true);
    for (hs_halo *halo = comm->halos; halo; halo = halo->older) {
        hs_halo_begin(halo, NULL);
        hs_halo_end(halo, NULL);
        comm->kernels->wait();
    }
    hs_device_sum(comm, comm->device->scratch, 1);
    comm->kernels->wait();
}

// Threads record together, since a call of one that waits for a whole GPU would spoil another's
// recording.
void hs_comm_record(hs_comm *comm) {
    hs_device *device = comm->device;
    if (device) {
        if (device->path == HS_VIA_NCCL)
            connect_for_recording(comm);
        hs_team_sync(comm);
        device->recording = true;
        device->recorded = (hs_replay){0};
    }
    comm->kernels->record();
}

hs_replay hs_comm_finish(hs_comm *comm) {
    hs_replay replay = comm->device ? comm->device->recorded : (hs_replay){0};
    replay.recording = comm->kernels->finish();
    if (comm->device) {
        comm->device->recording = false;
        if (comm->device->path == HS_VIA_NCCL)
            hs_nccl_for_recording(false);
        hs_team_sync(comm);
    }
    return replay;
}

// Peers' recordings wait for each other on the devices, so nothing may come between their launches.
void hs_comm_replay(hs_comm *comm, const hs_replay *replay) {
    if (comm->team_size > 1)
        hs_team_barrier(comm);
    comm->kernels->replay(replay->recording);
    hs_team_sync(comm);
    hs_count_traffic(comm, replay->messages, replay->bytes_sent);
}
