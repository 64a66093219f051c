#include "solvers/overlap.h"

#include "kernels/streams.h"

// The interior starts and ends on whole vectors along x, and cuts no run of jac_block along y.
static int64_t grain_of(const hs_worker *worker, int axis, int reach) {
    if (axis == 0)
        return (int64_t)worker->kernels->tuning.lanes * (reach > 1 ? 2 : 1);
    return axis == 1 ? HS_RUN : 1;
}

static hs_box interior_of(const hs_worker *worker, const hs_tile *tile, int reach) {
    hs_box interior = tile->box;
    for (int d = 0; d < tile->dims; d++) {
        const int64_t lo = tile->box.lo[d], extent = hs_box_extent(tile->box, d);
        const int64_t grain = grain_of(worker, d, reach);
        if (lo > 0)
            interior.lo[d] = lo + hs_round_up(reach, grain);
        if (tile->box.hi[d] < tile->mesh[d])
            interior.hi[d] = lo + hs_max(extent - reach, 0) / grain * grain;
    }
    return interior;
}

// Whether a deep halo is worth hiding. All workers go by the same, typical tile. A rank's first
// thread takes in its messages only after its own interior, so if it alone had one, as a tile at a
// wall may, the others would stand idle for that long.
static bool is_worth_hiding(const hs_worker *worker, const hs_tile *tile, int reach) {
    const int *grid = hs_comm_partition(worker->comm)->grid;
    for (int d = 0; d < tile->dims && reach > 1; d++) {
        const int64_t rims =
            hs_min(grid[d] - 1, 2) * hs_round_up(reach, grain_of(worker, d, reach));
        if (hs_box_extent(tile->box, d) < tile->mesh[d] &&
            tile->mesh[d] / grid[d] - rims <
                (int64_t)worker->kernels->tuning.interior_per_layer[d] * (reach - 1))
            return false;
    }
    return true;
}

static void add_part(hs_split *split, hs_region region, hs_box box) {
    region.box = box;
    if (split->count == 0 || !hs_box_empty(box))
        split->parts[split->count++] = region;
}

hs_split hs_split_region(const hs_worker *worker, hs_region region, int reach) {
    const bool hides =
        hs_comm_hides_halos(worker->comm) && is_worth_hiding(worker, region.tile, reach);
    const hs_box interior = hides ? interior_of(worker, region.tile, reach) : (hs_box){0};
    hs_split split = {0};
    add_part(&split, region, interior);
    if (hs_box_empty(interior)) {
        add_part(&split, region, region.box);
        return split;
    }
    hs_box rest = region.box;
    for (int d = region.tile->dims - 1; d >= 0; d--) {
        add_part(&split, region, hs_box_slice(rest, d, rest.lo[d], interior.lo[d]));
        add_part(&split, region, hs_box_slice(rest, d, interior.hi[d], rest.hi[d]));
        rest = hs_box_slice(rest, d, interior.lo[d], interior.hi[d]);
    }
    return split;
}

hs_split hs_split_ghosts(const hs_tile *tile) {
    hs_split split = {0};
    for (int d = 0; d < tile->dims && !hs_box_empty(tile->box); d++) {
        const int64_t layers[] = {tile->box.lo[d] - 1, tile->box.hi[d]};
        for (int side = 0; side < 2; side++) {
            hs_region ghosts = {tile, tile->box, NULL};
            ghosts.box.lo[d] = layers[side];
            ghosts.box.hi[d] = layers[side] + 1;
            if (layers[side] >= 0 && layers[side] < tile->mesh[d])
                split.parts[split.count++] = ghosts;
        }
    }
    return split;
}

void hs_group(const hs_kernels *kernels, const hs_region *parts, int count) {
    if (kernels->streams)
        kernels->streams->group(parts, count);
}

void hs_exchange_begin(hs_worker *worker, hs_halo *halo, void *const from[]) {
    hs_halo_begin(halo, from);
    worker->counts.halo_exchanges++;
}

hs_overlap hs_overlap_begin(hs_worker *worker, hs_halo *halo, void *first, void *second,
                            hs_region region, int reach) {
    const hs_overlap overlap = {
        worker->kernels, halo, {first, second}, hs_split_region(worker, region, reach), 0};
    hs_exchange_begin(worker, halo, overlap.fields);
    return overlap;
}

const hs_region *hs_overlap_next(hs_overlap *overlap) {
    const hs_split *split = &overlap->split;
    if (overlap->done == 1) {
        hs_halo_end(overlap->halo, overlap->fields);
        hs_group(overlap->kernels, split->parts + 1, split->count - 1);
    }
    if (overlap->done < split->count)
        return &split->parts[overlap->done++];
    hs_group(overlap->kernels, NULL, 0);
    return NULL;
}

void hs_apply(hs_worker *worker, hs_region region, double *x, double *y) {
    hs_overlap overlap = hs_overlap_begin(worker, worker->halo, x, NULL, region, 1);
    for (const hs_region *at; (at = hs_overlap_next(&overlap));)
        worker->kernels->apply(at, &worker->A, x, y);
}
