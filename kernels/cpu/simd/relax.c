// Several relaxation steps in one pass over memory, compiled for doubles and for floats.
//
// A wavefront marches through a block along the last axis. At each position, iterate s is computed
// s slices behind the front, on a cross-section that shrinks by a cell an iterate. Iterates live in
// two small rings of slices, each overwriting the last but one, so only the inputs come from memory
// and only the results go back. Blocks overlap, and compute their shared margins twice.
#include "kernels/cpu/simd/vector.h"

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
    int axis;   // of the march
    int last;   // the final iterate's number; iterate 0 needs no neighbours
    int layers; // the iterates after 0, and the residual if it is restricted
    hs_box block;
    hs_box target; // the block, with the fine cells of its coarse cells
    real *rings, *zeros, *residuals;
    int64_t row_stride, slice_size, corner;
    int slots;
    double bx;
} wavefront;

// What a row's cells read, each by the first of them.
typedef struct {
    const real *x, *below, *above, *old;
    int64_t row_stride; // of x
    int64_t n;          // in the fields
} row_inputs;

typedef enum { FIRST_STEP, STEP, RESIDUAL } row_job;

static int64_t field_index(const wavefront *wave, int64_t i, int64_t row, int64_t m) {
    return wave->axis == 1 ? hs_tile_index(wave->tile, i, m, 0)
                           : hs_tile_index(wave->tile, i, wave->block.lo[1] + row, m);
}

static slice field_slice(const wavefront *wave, const void *field, int64_t m) {
    return (slice){(real *)field + field_index(wave, wave->block.lo[0], 0, m),
                   wave->tile->stride[1]};
}

static slice iterate_slice(const wavefront *wave, int iterate, int64_t m) {
    const hs_relaxation *how = wave->how;
    if (iterate < 0 && !how->from)
        return (slice){wave->zeros, 0};
    if (iterate < 0 && how->from_old)
        return field_slice(wave, how->from_old, m);
    if (iterate <= 0 && how->from && !how->coarse_x)
        return field_slice(wave, how->from, m);
    const unsigned slot = (unsigned)(m - wave->block.lo[wave->axis] + wave->slots) % wave->slots;
    const int64_t ring = iterate > 0 ? iterate % 2 : 0;
    return (slice){wave->rings + (ring * wave->slots + slot) * wave->slice_size + wave->corner,
                   wave->row_stride};
}

HS_INLINE void compute_row_as(const wavefront *wave, row_inputs in, real *out, int64_t width,
                              int step, row_job job, int dims, bool diagonal) {
    const real *b = (const real *)wave->how->b + in.n, *face_lo[3], *face_hi[3];
    const float *masses = sizeof(real) == sizeof(float) ? wave->A->mass + in.n : NULL;
    UNROLLED for (int d = 0; d < dims; d++) {
        face_lo[d] = (const real *)wave->A->face[d] + in.n;
        face_hi[d] = face_lo[d] + (d == 0 ? 1 : wave->tile->stride[d]);
    }
    const vec momentum = splat(wave->how->momentum[step]), weight = splat(wave->how->weight[step]);

    for (int64_t i = 0; i < width; i += LANES) {
        const vec mass = sizeof(real) == sizeof(float) ? load_single(masses + i) : splat(1);
        const vec x = job == FIRST_STEP ? splat(0) : load(in.x + i);
        vec z = job == FIRST_STEP ? load(b + i) : load(b + i) - mass * x, sum = mass;
        UNROLLED for (int d = 0; d < dims; d++) {
            const vec lo = load(face_lo[d] + i), hi = load(face_hi[d] + i);
            sum += lo + hi;
            if (job == FIRST_STEP)
                continue;
            const int64_t stride = d == 0 ? 1 : in.row_stride;
            z -= HS_OUTFLOW(lo, hi, load(d == dims - 1 ? in.below + i : in.x + i - stride), x,
                            load(d == dims - 1 ? in.above + i : in.x + i + stride));
        }
        if (diagonal)
            z /= sum;
        if (job == STEP)
            z = HS_RELAXED(x, load(in.old + i), z, momentum, weight);
        store(out + i, job == FIRST_STEP ? weight * z : z, LANES);
    }
}

HS_INLINE void compute_row_in(const wavefront *wave, row_inputs in, real *out, int64_t width,
                              int step, row_job job, int dims) {
    const bool diagonal = wave->how->diagonal;
    if (job == RESIDUAL)
        compute_row_as(wave, in, out, width, 0, RESIDUAL, dims, false);
    else if (job == STEP && diagonal)
        compute_row_as(wave, in, out, width, step, STEP, dims, true);
    else if (job == STEP)
        compute_row_as(wave, in, out, width, step, STEP, dims, false);
    else if (diagonal)
        compute_row_as(wave, in, out, width, 0, FIRST_STEP, dims, true);
    else
        compute_row_as(wave, in, out, width, 0, FIRST_STEP, dims, false);
}

// The fine cells' x = from + coarse_x, for `width` cells from cell i of a row.
static void prolong_row(const wavefront *wave, real *restrict x, int64_t i, int64_t width,
                        int64_t row, int64_t m) {
    const hs_relaxation *how = wave->how;
    const int64_t *mesh = wave->tile->mesh, n = field_index(wave, i, row, m);
    const int64_t j = wave->axis == 1 ? m : wave->block.lo[1] + row, k = wave->axis == 1 ? 0 : m;
    if (how->from)
        memcpy(x, (const real *)how->from + n, (size_t)width * sizeof *x);
    else
        memset(x, 0, (size_t)width * sizeof *x);
    if (j < 0 || j >= mesh[1] || k < 0 || k >= mesh[2])
        return;

    const int64_t lo = hs_max(i, 0) >> how->shift[0];
    const int64_t count = ((hs_min(i + width, mesh[0]) - 1) >> how->shift[0]) + 1 - lo;
    const float *restrict coarse =
        how->coarse_x + hs_tile_index(how->coarse, lo, j >> how->shift[1], k >> how->shift[2]);
    x += (lo << how->shift[0]) - i;
    if (!how->shift[0])
        for (int64_t c = 0; c < count; c++)
            x[c] += coarse[c];
    else
        for (int64_t c = 0; c < count; c++) {
            x[2 * c] += coarse[c];
            x[2 * c + 1] += coarse[c];
        }
}

// Adds a row of residuals, given from the block's lowest x, to the block's coarse cells.
static void restrict_row(const wavefront *wave, const real *restrict r, int64_t row, int64_t m) {
    const int *shift = wave->how->shift;
    const hs_box box = hs_box_coarsen(wave->block, shift);
    const int64_t j = wave->axis == 1 ? m : wave->block.lo[1] + row, k = wave->axis == 1 ? 0 : m;
    if (j >> shift[1] < box.lo[1] || k >> shift[2] < box.lo[2] || hs_box_empty(box))
        return;

    const int64_t count = hs_box_extent(box, 0);
    float *restrict coarse = wave->how->coarse_b + hs_tile_index(wave->how->coarse, box.lo[0],
                                                                 j >> shift[1], k >> shift[2]);
    if (!(j & shift[1]) && !(k & shift[2]))
        memset(coarse, 0, (size_t)count * sizeof *coarse);
    r += (box.lo[0] << shift[0]) - wave->block.lo[0];
    if (!shift[0])
        for (int64_t c = 0; c < count; c++)
            coarse[c] += (float)r[c];
    else
        for (int64_t c = 0; c < count; c++)
            coarse[c] += (float)(r[2 * c] + r[2 * c + 1]);
}

// Rows are counted from the block's lowest; 2D has just that one.
static int64_t end_row(const wavefront *wave, hs_box box) {
    return wave->axis == 1 ? 1 : box.hi[1] - wave->block.lo[1];
}

static void compute_slice(const wavefront *wave, int layer, int64_t m) {
    const hs_relaxation *how = wave->how;
    const int margin = wave->layers - layer;
    const hs_box box = hs_box_grow(wave->target, wave->tile->dims, margin);
    const bool from_zero = !how->from && !how->coarse_x;
    if (m < box.lo[wave->axis] || (layer == 0 && !from_zero && !how->coarse_x))
        return;

    const row_job job = layer == 0 ? FIRST_STEP : layer > wave->last ? RESIDUAL : STEP;
    const int step = from_zero ? layer : layer - 1;
    const slice out = job == RESIDUAL ? (slice){wave->residuals, 0} : iterate_slice(wave, layer, m);
    slice x = out, below = out, above = out, old = out;
    if (layer > 0) {
        x = iterate_slice(wave, layer - 1, m);
        below = iterate_slice(wave, layer - 1, m - 1);
        above = iterate_slice(wave, layer - 1, m + 1);
        old = iterate_slice(wave, layer - 2, m);
    }
    // Rows start early enough to keep the vectors aligned; the extra lanes are never used.
    const int64_t start = -hs_round_up(margin, LANES),
                  width = box.hi[0] - wave->block.lo[0] - start;
    for (int64_t row = wave->axis == 1 ? 0 : -margin; row < end_row(wave, box); row++) {
        real *to = out.corner + row * out.row_stride;
        if (layer == 0 && how->coarse_x) {
            prolong_row(wave, to - margin, box.lo[0], hs_box_extent(box, 0), row, m);
            continue;
        }
        const int64_t first = row * x.row_stride + start;
        const row_inputs in = {
            x.corner + first,     below.corner + first,
            above.corner + first, old.corner + row * old.row_stride + start,
            x.row_stride,         field_index(wave, wave->block.lo[0] + start, row, m)};
        if (wave->axis == 1)
            compute_row_in(wave, in, to + start, width, step, job, 2);
        else
            compute_row_in(wave, in, to + start, width, step, job, 3);
        if (job == RESIDUAL)
            restrict_row(wave, to, row, m);
    }
}

static double dot_row(const real *x, const real *y, int64_t width) {
    vec sum = splat(0);
    int64_t i = 0;
    for (; i + LANES < width; i += LANES)
        sum += load(x + i) * load(y + i);
    return sum_lanes(sum + first_lanes(load(x + i) * load(y + i), (int)(width - i)));
}

static void write_slice(wavefront *wave, int iterate, int64_t m, real *field, bool sums) {
    if (!field || m < wave->block.lo[wave->axis] || m >= wave->block.hi[wave->axis])
        return;
    const slice from = iterate_slice(wave, iterate, m);
    const int64_t width = hs_box_extent(wave->block, 0);
    for (int64_t row = 0; row < end_row(wave, wave->block); row++) {
        const real *x = from.corner + row * from.row_stride;
        const int64_t n = field_index(wave, wave->block.lo[0], row, m);
        memcpy(field + n, x, (size_t)width * sizeof *x);
        if (sums)
            wave->bx += dot_row(x, (const real *)wave->how->b + n, width);
    }
}

static void march(wavefront *wave, bool sums) {
    wave->target = wave->block;
    for (int d = 0; d < 3 && wave->how->coarse_b; d++)
        wave->target.hi[d] += wave->block.hi[d] & wave->how->shift[d];

    const hs_box all = hs_box_grow(wave->target, wave->tile->dims, wave->layers);
    for (int64_t front = all.lo[wave->axis]; front < all.hi[wave->axis]; front++) {
        for (int layer = 0; layer <= wave->layers; layer++)
            compute_slice(wave, layer, front - layer);
        write_slice(wave, wave->last, front - wave->last, wave->how->to, sums);
        write_slice(wave, wave->last - 1, front - wave->last, wave->how->to_old, false);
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
    wave.last = how->from || how->coarse_x ? how->steps : how->steps - 1;
    wave.layers = wave.last + (how->coarse_b ? 1 : 0);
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
        march(&wave, at->sums != NULL);
    if (at->sums)
        at->sums[0] += wave.bx;
    free(wave.rings);
}
