#include "solvers/preconditioners/stencil.h"

#include "solvers/overlap.h"

static size_t cell_bytes(const hs_stencil *stencil) {
    return stencil->single ? sizeof(float) : sizeof(double);
}

hs_stencil hs_new_stencil(hs_worker *worker, const hs_tile *tile, bool single) {
    hs_stencil stencil = {.single = single};
    for (int d = 0; d < tile->dims; d++)
        stencil.face[d] = hs_new_field(worker, tile, cell_bytes(&stencil));
    return stencil;
}

float *hs_new_mass(hs_worker *worker, const hs_tile *tile) {
    // Rows may share ghost cells, which two threads must not both write.
    const hs_box all = hs_box_grow(tile->box, tile->dims, tile->halo);
    const hs_region everywhere = {
        tile, hs_box_slice(all, 0, all.lo[0], all.lo[0] + tile->stride[1]), NULL};
    float *mass = hs_new_field(worker, tile, sizeof(float));
    worker->kernels->fill(&everywhere, 1, mass);
    return mass;
}

hs_stencil hs_assemble_stencil(hs_worker *worker, bool single) {
    const hs_stencil stencil = hs_new_stencil(worker, &worker->tile, single);
    hs_region region = hs_silent(worker);
    for (int d = 0; d < worker->tile.dims && !hs_box_empty(worker->tile.box); d++)
        region.box.hi[d]++;
    worker->kernels->assemble(&region, &worker->A, &stencil);
    return stencil;
}

static int list_fields(const hs_stencil *stencil, int dims, void *fields[HS_MAX_HALO_FIELDS]) {
    for (int d = 0; d < dims; d++)
        fields[d] = stencil->face[d];
    fields[dims] = stencil->mass;
    return stencil->mass ? dims + 1 : dims;
}

void hs_spread_stencil(hs_worker *worker, hs_halo_shape shape, const hs_stencil *from,
                       const hs_stencil *to) {
    void *sources[HS_MAX_HALO_FIELDS], *targets[HS_MAX_HALO_FIELDS];
    list_fields(from, shape.to->dims, sources);
    shape.fields = list_fields(to, shape.to->dims, targets);
    shape.depth = shape.to_tile->halo;
    shape.corners = true;
    shape.cell_bytes = cell_bytes(to);

    hs_halo *halo = hs_halo_create(worker->comm, &shape);
    hs_exchange_begin(worker, halo, sources);
    hs_halo_end(halo, targets);
    hs_halo_destroy(halo);
}
