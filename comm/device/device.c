#include "comm/device/device.h"

#include "comm/device/nccl.h"

#include <math.h>
#include <stdlib.h>

_Static_assert(HS_MAX_REDUCED < (int)HS_MAX_TERMS, "a sum's values and its check term fit a slot");

// All that a worker keeps in field memory.
typedef struct {
    hs_ledger ledger;
    double scratch;
    uint32_t sums;
    hs_sum_slot board[];
} resident;

static size_t resident_bytes(const hs_comm *comm) {
    return sizeof(resident) + (size_t)comm->team_size * sizeof(hs_sum_slot);
}

void hs_device_open(hs_comm *comm) {
    const hs_kernels *kernels = comm->kernels;
    if (!kernels->streams || comm->workers == 1)
        return;
    hs_device *device = comm->device = hs_calloc(1, sizeof *device);
    device->streams = kernels->streams;
    device->path = comm->team_size > 1                ? HS_VIA_PEERS
                   : comm->model.halo == HS_HALO_NCCL ? HS_VIA_NCCL
                                                      : HS_VIA_MPI;
    device->can_record = device->path == HS_VIA_NCCL;
    if (device->path == HS_VIA_PEERS)
        device->can_record = device->streams->attach(comm->member, comm->team_size,
                                                     comm->model.same_gpu, &comm->gpu);

    resident *own = hs_comm_allocate(comm, resident_bytes(comm));
    device->ledger = &own->ledger;
    device->scratch = &own->scratch;
    device->sum = (hs_shared_sum){.worker = comm->worker,
                                  .workers = comm->workers,
                                  .peer = comm->member,
                                  .peers = comm->team_size,
                                  .rounds = &own->sums,
                                  .ledger = &own->ledger};
    kernels->wait(); // for the zeros, before a peer writes here
    void *const *boards = hs_team_share(comm, own->board);
    for (int peer = 0; peer < comm->team_size; peer++)
        device->sum.boards[peer] = boards[peer];
}

void hs_device_close(hs_comm *comm) {
    hs_device *device = comm->device;
    if (!device)
        return;
    comm->kernels->wait();
    hs_team_sync(comm);
    hs_comm_release(comm, device->ledger, resident_bytes(comm));
    if (device->path == HS_VIA_PEERS)
        device->streams->detach(comm->member);
    free(device);
}

const char *hs_comm_own_gpu(const hs_comm *comm) {
    return *comm->gpu.bus_id ? comm->gpu.bus_id : NULL;
}

bool hs_comm_hides_halos(const hs_comm *comm) {
    return !comm->device || comm->device->path != HS_VIA_PEERS;
}

// ---- Sums

// Outside a recording, no kernel may wait for one that is not launched yet: a call such as
// cudaFree could come between, and wait for the first.
void hs_device_sum(hs_comm *comm, double *values, int count) {
    const hs_device *device = comm->device;
    hs_shared_sum sum = device->sum;
    sum.values = values;
    sum.count = count;
    sum.post = true;
    sum.collect = device->path == HS_VIA_PEERS && device->recording;
    device->streams->join();
    device->streams->sum(&sum);
    if (sum.collect)
        return;
    if (device->path == HS_VIA_NCCL)
        hs_nccl_sum(sum.boards[0]->terms[0], count + 1, device->streams->handle());
    else
        hs_team_sync(comm);
    sum.post = false;
    sum.collect = true;
    device->streams->sum(&sum);
}

// ---- The ledger

static hs_ledger read_ledger(const hs_comm *comm) {
    hs_ledger ledger;
    comm->kernels->download(&ledger, comm->device->ledger, sizeof ledger);
    return ledger;
}

void hs_device_timing_start(hs_comm *comm) {
    comm->kernels->clear(comm->device->ledger, offsetof(hs_ledger, idle_since));
    comm->device->compute_before = comm->watch.seconds[HS_PHASE_COMPUTE];
}

static void move_time(hs_comm *comm, uint64_t nanoseconds, hs_phase to) {
    double *seconds = comm->watch.seconds;
    const double moved =
        fmin(1e-9 * (double)nanoseconds, seconds[HS_PHASE_COMPUTE] - comm->device->compute_before);
    seconds[HS_PHASE_COMPUTE] -= moved;
    seconds[to] += moved;
}

void hs_device_timing_stop(hs_comm *comm) {
    const hs_ledger ledger = read_ledger(comm);
    move_time(comm, ledger.reduction, HS_PHASE_REDUCTION);
    move_time(comm, ledger.halo_wait, HS_PHASE_HALO_WAIT);
    move_time(comm, ledger.pack, HS_PHASE_PACK);
}

void hs_device_note_faults(hs_comm *comm) {
    const hs_ledger ledger = read_ledger(comm);
    if (ledger.stale_from)
        hs_note_fault(comm, HS_STALE_MESSAGE, ledger.stale_from - 1);
    if (ledger.wrong_sums || ledger.gave_up)
        hs_note_fault(comm, HS_WRONG_REDUCTION, comm->worker);
}
