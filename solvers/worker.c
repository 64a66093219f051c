#include "solvers/worker.h"

#include <stdlib.h>

struct hs_resource {
    enum { HOST_MEMORY, FIELD_MEMORY, HALO, RECORDING } kind;
    void *handle;
    size_t bytes;
    hs_resource *earlier;
};

static void *keep(hs_worker *worker, hs_resource resource) {
    resource.earlier = worker->resources;
    worker->resources = hs_calloc(1, sizeof resource);
    *worker->resources = resource;
    return resource.handle;
}

void *hs_new_state(hs_worker *worker, size_t bytes) {
    return keep(worker, (hs_resource){.kind = HOST_MEMORY, .handle = hs_calloc(1, bytes)});
}

void *hs_new_scalars(hs_worker *worker, size_t bytes) {
    void *memory = hs_comm_allocate(worker->comm, bytes);
    return keep(worker, (hs_resource){.kind = FIELD_MEMORY, .handle = memory, .bytes = bytes});
}

void *hs_new_field(hs_worker *worker, const hs_tile *tile, size_t cell_bytes) {
    return hs_new_scalars(worker, (size_t)tile->size * cell_bytes);
}

double *hs_new_vector(hs_worker *worker) {
    return hs_new_field(worker, &worker->tile, sizeof(double));
}

hs_halo *hs_new_halo(hs_worker *worker, const hs_halo_shape *shape) {
    return keep(worker, (hs_resource){.kind = HALO, .handle = hs_halo_create(worker->comm, shape)});
}

hs_halo_shape hs_worker_halo_shape(const hs_worker *worker, size_t cell_bytes) {
    const hs_partition *partition = hs_comm_partition(worker->comm);
    return (hs_halo_shape){partition,  partition,   &worker->tile,           &worker->tile,
                           .depth = 1, .fields = 1, .cell_bytes = cell_bytes};
}

hs_tile hs_worker_tile(const hs_worker *worker, const hs_partition *partition, int ghosts) {
    const hs_box mesh = hs_box_coarsen(hs_box_of(partition->cells), partition->shift);
    const hs_box box = hs_partition_box(partition, hs_comm_position(worker->comm));
    return hs_tile_make(partition->dims, mesh.hi, box, ghosts);
}

void hs_worker_open(hs_worker *worker, hs_comm *comm, const hs_method *method, int ghosts) {
    const hs_partition *partition = hs_comm_partition(comm);
    *worker = (hs_worker){.comm = comm, .kernels = hs_comm_kernels(comm), .method = *method};
    const hs_tile *tile = &worker->tile;
    worker->tile = hs_worker_tile(worker, partition, ghosts);
    worker->all = (hs_region){tile, tile->box, hs_new_scalars(worker, sizeof(double[HS_MAX_SUMS]))};
    const hs_halo_shape shape = hs_worker_halo_shape(worker, sizeof(double));
    worker->halo = hs_new_halo(worker, &shape);
    worker->u = hs_new_vector(worker);
    worker->b = hs_new_vector(worker);
    worker->r = hs_new_vector(worker);
}

void hs_worker_close(hs_worker *worker) {
    worker->kernels->wait();
    while (worker->resources) {
        hs_resource *resource = worker->resources;
        switch (resource->kind) {
        case HOST_MEMORY:
            free(resource->handle);
            break;
        case FIELD_MEMORY:
            hs_comm_release(worker->comm, resource->handle, resource->bytes);
            break;
        case HALO:
            hs_halo_destroy(resource->handle);
            break;
        case RECORDING:
            worker->kernels->discard(resource->handle);
            break;
        }
        worker->resources = resource->earlier;
        free(resource);
    }
}

hs_region hs_summing(const hs_worker *worker, int first) {
    return (hs_region){&worker->tile, worker->tile.box, worker->all.sums + first};
}

hs_region hs_silent(const hs_worker *worker) {
    return (hs_region){&worker->tile, worker->tile.box, NULL};
}

void hs_take_sums(hs_worker *worker, double *values, int count) {
    const size_t bytes = (size_t)count * sizeof *values;
    worker->kernels->download(values, worker->all.sums, bytes);
    worker->kernels->clear(worker->all.sums, bytes);
}

void hs_total(hs_worker *worker, double *values, int count) {
    hs_take_sums(worker, values, count);
    hs_reduce(worker->comm, HS_SUM, values, count);
    worker->counts.reductions++;
}

double hs_total_one(hs_worker *worker) {
    double value;
    hs_total(worker, &value, 1);
    return value;
}

void hs_total_in_fields(hs_worker *worker, double *values, int count) {
    hs_reduce_in_fields(worker->comm, values, count);
    worker->counts.reductions++;
}

bool hs_can_replay(const hs_worker *worker) {
    return hs_comm_can_record(worker->comm);
}

void hs_routine_prepare(hs_worker *worker, hs_routine *routine) {
    if (!hs_can_replay(worker))
        return;
    const hs_counts before = worker->counts;
    hs_comm_record(worker->comm);
    routine->run(worker, routine->context);
    routine->replay = hs_comm_finish(worker->comm);
    keep(worker, (hs_resource){.kind = RECORDING, .handle = routine->replay.recording});
    routine->halo_exchanges = worker->counts.halo_exchanges - before.halo_exchanges;
    routine->reductions = worker->counts.reductions - before.reductions;
    worker->counts = before;
}

void hs_routine_run(hs_worker *worker, hs_routine *routine) {
    if (!routine->replay.recording) {
        routine->run(worker, routine->context);
        return;
    }
    hs_comm_replay(worker->comm, &routine->replay);
    worker->counts.halo_exchanges += routine->halo_exchanges;
    worker->counts.reductions += routine->reductions;
}
