// Several relaxation steps in one pass over memory, compiled for doubles and for floats.
//
// A wavefront marches through a block along the last axis. At each position, iterate s is computed
// s slices behind the front, on a cross-section that shrinks by a cell an iterate. Iterates live in
// two small rings of slices, each overwriting the last but one, so only the inputs come from memory
// and only the results go back. Blocks overlap, and compute their shared margins twice.
#include "kernels/cpu/simd/relax_row.h"

#include <stdlib.h>
#include <string.h>

// One slice of a field or ring, by the cell at the block's lowest corner.
typedef struct {
    real *corner;
    int64_t row_stride;
} slice;

typedef struct {
    const hs_tile *tile;
    const hs_stencil *A;
    const hs_relaxation *how;
    int axis;       // of the march
    bool from_zero; // then iterate 0 is the first step's result; otherwise it is the input
    int layers;     // the iterates after 0, and the residual if it is restricted
    hs_box block;
    hs_box target; // the block, with the fine cells of its coarse cells
    real *rings, *zeros, *residuals;
    int64_t row_stride, slice_size, corner;
    int slots;
    int64_t lap; // the last slice that the front put into slot 0
    double bx;
} wavefront;

// A row's place: by y and z in the mesh, and by its number in a slice, from the block's lowest.
typedef struct {
    int64_t j, k, number;
} row_place;

static row_place place_of(const wavefront *wave, int64_t number, int64_t m) {
    return wave->axis == 1 ? (row_place){m, 0, 0}
                           : (row_place){wave->block.lo[1] + number, m, number};
}

HS_INLINE slice field_slice(const wavefront *wave, const void *field, int64_t m) {
    const row_place at = place_of(wave, 0, m);
    return (slice){(real *)field + hs_tile_index(wave->tile, wave->block.lo[0], at.j, at.k),
                   wave->tile->stride[1]};
}

HS_INLINE slice iterate_slice(const wavefront *wave, int iterate, int64_t m) {
    const hs_relaxation *how = wave->how;
    if (iterate < 0 && how->from_old)
        return field_slice(wave, how->from_old, m);
    if (iterate < 0)
        return (slice){wave->zeros, 0};
    if (iterate == 0 && how->from && !how->coarse_x)
        return field_slice(wave, how->from, m);
    const int64_t slot = m - wave->lap + (m < wave->lap ? wave->slots : 0);
    const int64_t position = (int64_t)(iterate % 2) * wave->slots + slot;
    return (slice){wave->rings + position * wave->slice_size + wave->corner, wave->row_stride};
}

static real *cell_of(slice of, row_place at, int64_t i) {
    return of.corner + at.number * of.row_stride + i;
}

// Iterate 0 on the box, from the coarse level. Beyond the walls it is zero.
static void prolong_row(const wavefront *wave, hs_box box, row_place at, real *x) {
    const hs_relaxation *how = wave->how;
    const int64_t *mesh = wave->tile->mesh, origin = wave->block.lo[0];
    const bool inside = at.j >= 0 && at.j < mesh[1] && at.k >= 0 && at.k < mesh[2];
    const int64_t lo = hs_max(box.lo[0], 0), hi = inside ? hs_min(box.hi[0], mesh[0]) : lo;
    if (inside) {
        const int64_t first = lo >> how->shift[0], fine = first << how->shift[0];
        prolong_cells(x + (fine - origin),
                      how->from
                          ? (const real *)how->from + hs_tile_index(wave->tile, fine, at.j, at.k)
                          : wave->zeros + (fine - origin),
                      how->coarse_x + hs_tile_index(how->coarse, first, at.j >> how->shift[1],
                                                    at.k >> how->shift[2]),
                      ((hi - 1) >> how->shift[0]) + 1 - first, how->shift[0]);
    }
    memset(x + (box.lo[0] - origin), 0, (size_t)(lo - box.lo[0]) * sizeof *x);
    memset(x + (hi - origin), 0, (size_t)(box.hi[0] - hi) * sizeof *x);
}

// Adds a row of residuals to the block's coarse cells.
static void restrict_row(const wavefront *wave, row_place at) {
    const int *shift = wave->how->shift;
    const hs_box box = hs_box_coarsen(wave->block, shift);
    const int64_t j = at.j >> shift[1], k = at.k >> shift[2];
    if (j < box.lo[1] || k < box.lo[2] || hs_box_empty(box))
        return;
    restrict_cells(wave->how->coarse_b + hs_tile_index(wave->how->coarse, box.lo[0], j, k),
                   (at.j & shift[1]) || (at.k & shift[2]),
                   wave->residuals + ((box.lo[0] << shift[0]) - wave->block.lo[0]),
                   hs_box_extent(box, 0), shift[0]);
}

static void point_at_matrix(const wavefront *wave, int64_t n, row *it) {
    it->b = (const real *)wave->how->b + n;
    it->mass = wave->A->mass ? (const real *)wave->A->mass + n : NULL;
    for (int d = 0; d <= wave->axis; d++) {
        it->face_lo[d] = (const real *)wave->A->face[d] + n;
        it->face_hi[d] = it->face_lo[d] + wave->tile->stride[d];
    }
}

// The last layer writes to the fields, as far as the block goes.
static void point_at_results(const wavefront *wave, row_place at, int64_t n, row *it) {
    const hs_relaxation *how = wave->how;
    const bool in_block = at.j < wave->block.hi[1] && at.k < wave->block.hi[2];
    real *copy = how->coarse_b ? how->to : how->to_old;
    it->out = how->coarse_b ? wave->residuals : (real *)how->to + n;
    it->copy = copy ? copy + n : NULL;
    it->delivered = in_block ? hs_box_extent(wave->block, 0) : 0;
}

static row_kernel *kernel_of(const wavefront *wave, int layer, real momentum) {
    const bool plain = momentum == 0 && wave->how->diagonal;
    unsigned variant = (layer == 0 ? FIRST_STEP
                        : plain    ? PLAIN_STEP
                                   : STEP) |
                       (wave->how->diagonal ? DIAGONAL : 0);
    if (layer == wave->layers)
        variant = (wave->how->coarse_b ? RESIDUAL : variant) | DELIVERS;
    return ROW_KERNELS[variant | (wave->axis == 2 ? IN_3D : 0)];
}

HS_INLINE void compute_slice(wavefront *wave, int axis, int layer, int64_t m) {
    const hs_relaxation *how = wave->how;
    const int margin = wave->layers - layer;
    if (m < wave->target.lo[axis] - margin || (layer == 0 && !wave->from_zero && !how->coarse_x))
        return;

    const slice out = iterate_slice(wave, layer, m), old = iterate_slice(wave, layer - 2, m);
    const slice x = iterate_slice(wave, layer - 1, m);
    const slice below = iterate_slice(wave, layer - 1, m - 1);
    const slice above = iterate_slice(wave, layer - 1, m + 1);
    // Rows start early enough to keep the vectors aligned; the extra lanes are never used.
    const int64_t start = -hs_round_up(margin, LANES), origin = wave->block.lo[0];
    const int64_t step = hs_min(wave->from_zero ? layer : hs_max(layer - 1, 0), how->steps - 1);
    row it;
    it.momentum = (real)how->momentum[step];
    it.weight = (real)how->weight[step];
    it.width = wave->target.hi[0] + margin - origin - start;

    const int64_t rows = axis == 1 ? 1 : hs_box_extent(wave->target, 1) + 2 * (int64_t)margin;
    for (int64_t number = -margin; number < rows - margin; number++) {
        const row_place at = place_of(wave, number, m);
        if (layer == 0 && how->coarse_x) {
            prolong_row(wave, hs_box_grow(wave->target, axis + 1, margin), at, cell_of(out, at, 0));
            continue;
        }
        const int64_t n = hs_tile_index(wave->tile, origin + start, at.j, at.k);
        point_at_matrix(wave, n, &it);
        it.x = cell_of(x, at, start);
        it.x_lo[1] = it.x - x.row_stride;
        it.x_hi[1] = it.x + x.row_stride;
        it.x_lo[axis] = cell_of(below, at, start);
        it.x_hi[axis] = cell_of(above, at, start);
        it.x_old = cell_of(old, at, start);
        it.out = cell_of(out, at, start);
        if (margin == 0)
            point_at_results(wave, at, n, &it);
        wave->bx += kernel_of(wave, layer, it.momentum)(&it);
        if (margin == 0 && how->coarse_b)
            restrict_row(wave, at);
    }
}

static void march(wavefront *wave) {
    wave->target = wave->block;
    for (int d = 0; d < 3 && wave->how->coarse_b; d++)
        wave->target.hi[d] += wave->block.hi[d] & wave->how->shift[d];

    const hs_box all = hs_box_grow(wave->target, wave->tile->dims, wave->layers);
    wave->lap = all.lo[wave->axis];
    for (int64_t front = wave->lap; front < all.hi[wave->axis]; front++) {
        if (front == wave->lap + wave->slots)
            wave->lap = front;
        for (int layer = 0; layer <= wave->layers; layer++) {
            if (wave->axis == 1)
                compute_slice(wave, 1, layer, front - layer);
            else
                compute_slice(wave, 2, layer, front - layer);
        }
    }
}

#ifdef HS_SINGLE
#define RELAX HS_PER_ISA(hs_relax_single)
#else
#define RELAX HS_PER_ISA(hs_relax_double)
#endif

void RELAX(const hs_region *at, const hs_stencil *A, const hs_relaxation *how) {
    if (hs_box_empty(at->box))
        return;
    const int dims = at->tile->dims;
    wavefront wave = {.tile = at->tile, .A = A, .how = how, .axis = dims - 1};
    wave.from_zero = !how->from && !how->coarse_x;
    wave.layers = how->steps - (wave.from_zero ? 1 : 0) + (how->coarse_b ? 1 : 0);
    wave.slots = wave.layers + 2;

    const int64_t live_bytes = (int64_t)sizeof(real) * (dims + 4) * wave.slots;
    const hs_blocking blocking =
        hs_cpu_blocking(at->box, dims, live_bytes, 6 * (int64_t)wave.slots);
    const int64_t pad = hs_round_up(wave.slots, LANES) + LANES;
    const int64_t width = hs_min(blocking.extent[0], hs_box_extent(at->box, 0));
    const int64_t rows = hs_min(blocking.extent[1], hs_box_extent(at->box, 1));
    wave.row_stride = hs_round_up(width + 2 * pad, HS_ROW_ALIGN);
    wave.corner = pad + (dims == 2 ? 0 : wave.layers * wave.row_stride);
    wave.slice_size = wave.row_stride * (dims == 2 ? 1 : rows + 2 * (int64_t)wave.layers + 1);

    const int64_t ring_cells = 2 * wave.slice_size * wave.slots;
    wave.rings = aligned_alloc(64, (size_t)(ring_cells + 2 * wave.row_stride) * sizeof(real));
    if (!wave.rings)
        hs_die("out of memory for the relaxation's slices");
    memset(wave.rings + ring_cells, 0, (size_t)wave.row_stride * sizeof(real));
    wave.zeros = wave.rings + ring_cells + pad;
    wave.residuals = wave.zeros + wave.row_stride;

    while (hs_next_block(at->box, blocking, &wave.block))
        march(&wave);
    if (at->sums)
        at->sums[0] += wave.bx;
    free(wave.rings);
}
