// Several relaxation steps in one pass over memory, compiled for doubles and for floats.
//
// A wavefront marches through a block along the last axis. At each position, iterate s is computed
// s slices behind the front, on a cross-section that shrinks by a cell an iterate. Iterates live in
// two small rings of slices, each overwriting the last but one, so only the inputs come from memory
// and only the results go back. Blocks overlap, and compute their shared margins twice.
#include "kernels/cpu/simd/intergrid.h"
#include "kernels/cpu/simd/relax_row.h"

#include <stdlib.h>
#include <string.h>

// In 2D the front moves by as many rows as hold this many vectors.
enum { VECTORS_A_MOVE = 128 };

// A layer's work at one position of the front: some rows, all in one plane.
typedef void patch_kernel(wavefront *wave, int layer, const hs_box *patch);

// The face to a wall is zero, so any finite value will do beyond it, but the rings start out
// unwritten. Along x that value is this zero; across the other walls, the row itself stands in.
HS_INLINE void close_row(real *cells, int64_t width) {
    cells[-1] = cells[width] = 0;
}

static void prolong(wavefront *wave, int layer, const hs_box *patch) {
    const int64_t *lo = patch->lo, *hi = patch->hi;
    cursor out = in_iterate(wave, wave->tile->dims, layer, lo[0], lo[1], lo[2]);
    for (int64_t j = lo[1]; j < hi[1]; j++, out.row = row_above(out)) {
        prolong_row(wave, out.row, lo[0], hi[0], j, lo[2]);
        close_row(out.row, hi[0] - lo[0]);
    }
}

static int step_of(const wavefront *wave, int layer) {
    return (int)hs_min(wave->how->from ? hs_max(layer - 1, 0) : layer, wave->how->steps - 1);
}

HS_INLINE row first_row(wavefront *wave, int layer, const hs_box *patch) {
    const hs_stencil *A = wave->A;
    const int64_t *stride = wave->tile->stride;
    return (row){wave->how->b,
                 (const real *)A->mass,
                 {A->face[0], A->face[1], A->face[2]},
                 {1, stride[1], stride[2]},
                 hs_tile_index(wave->tile, patch->lo[0], patch->lo[1], patch->lo[2]),
                 .momentum = splat(wave->how->momentum[step_of(wave, layer)]),
                 .weight = splat(wave->how->weight[step_of(wave, layer)]),
                 .width = patch->hi[0] - patch->lo[0],
                 .bypass = wave->bypass};
}

// Each step fetches two fields' next rows, so that memory is busy while all of them compute. This
// is what to fetch with element n, or b's element there if nothing is wanted.
HS_INLINE const real *row_to_fetch(const wavefront *wave, int layer, int turn, int64_t n) {
    const hs_relaxation *how = wave->how;
    const hs_stencil *A = wave->A;
    const int lag = how->from ? 1 : 0, stream = (layer - lag) % 3 + 3 * turn;
    const struct {
        const void *field;
        int behind; // the rows by which its first use follows the front
    } streams[] = {{how->b, lag},         {A->face[0], lag},
                   {A->face[1], lag - 1}, {how->from, 0},
                   {A->mass, lag},        {wave->bypass ? NULL : how->to, wave->layers}};
    if (!wave->streams || !streams[stream].field)
        return (const real *)how->b + n;
    return (const real *)streams[stream].field + n +
           (layer + wave->pace - streams[stream].behind) * wave->tile->stride[1];
}

HS_INLINE void relax_patch(wavefront *wave, int layer, const hs_box *patch, unsigned variant) {
    const hs_relaxation *how = wave->how;
    const int dims = variant & IN_3D ? 3 : 2;
    const bool restricts = (variant & JOB) == RESIDUAL;
    const int64_t *mesh = wave->tile->mesh, i = patch->lo[0], first = patch->lo[1],
                  k = patch->lo[2];
    const hs_box block = wave->block, parents = hs_box_coarsen(block, how->shift);
    real *const copy = restricts ? how->to : how->to_old;

    cursor x = in_iterate(wave, dims, layer - 1, i, first, k);
    cursor old = in_iterate(wave, dims, layer - 2, i, first, k);
    cursor out = restricts            ? in_one_row(wave, wave->residuals, i)
                 : variant & DELIVERS ? in_field(wave, how->to, i, first, k)
                                      : in_iterate(wave, dims, layer, i, first, k);
    const int64_t behind =
        in_iterate(wave, dims, layer - 1, i, first, hs_max(k - 1, 0)).row - x.row;
    const int64_t ahead =
        in_iterate(wave, dims, layer - 1, i, first, hs_min(k + 1, mesh[2] - 1)).row - x.row;

    row it = first_row(wave, layer, patch);
    for (int turn = 0; turn < 2 && prefetches(variant); turn++)
        it.next[turn] = row_to_fetch(wave, layer, turn, it.n);
    it.x_lo[1] = first == 0 ? x.row : row_below(x);
    for (int64_t j = first; j < patch->hi[1]; j++, it.n += it.stride[1]) {
        it.x = x.row;
        x.row = row_above(x);
        it.x_hi[1] = j + 1 == mesh[1] ? it.x : x.row;
        it.x_lo[2] = it.x + behind;
        it.x_hi[2] = it.x + ahead;
        it.x_old = old.row;
        it.out = out.row;
        it.copy = copy ? copy + it.n : NULL;
        it.delivered = j < block.hi[1] && k < block.hi[2] ? block.hi[0] - i : 0;
        relax_row(&it, variant);
        if (restricts || !(variant & DELIVERS))
            close_row(it.out, it.width);
        if (restricts)
            restrict_row(wave, &parents, j, k);
        it.x_lo[1] = it.x;
        old.row = row_above(old);
        out.row = row_above(out);
        for (int turn = 0; turn < 2 && prefetches(variant); turn++)
            it.next[turn] += it.stride[1];
    }
    if (variant & DELIVERS)
        wave->bx += sum_lanes(it.bx);
}

HS_INLINE void relax_any_level(wavefront *wave, int layer, const hs_box *patch, unsigned variant) {
    if (smooths(variant) && wave->A->mass)
        relax_patch(wave, layer, patch, variant | MASS);
    else
        relax_patch(wave, layer, patch, variant);
}

#define VARIANTS(X)                                                                                \
    X(first, FIRST_STEP)                                                                           \
    X(first_diagonal, FIRST_STEP | DIAGONAL)                                                       \
    X(step, STEP)                                                                                  \
    X(step_diagonal, STEP | DIAGONAL)                                                              \
    X(plain_diagonal, PLAIN_STEP | DIAGONAL)                                                       \
    X(last_plain_diagonal, PLAIN_STEP | DIAGONAL | DELIVERS)                                       \
    X(only, FIRST_STEP | DELIVERS)                                                                 \
    X(only_diagonal, FIRST_STEP | DIAGONAL | DELIVERS)                                             \
    X(last, STEP | DELIVERS)                                                                       \
    X(last_diagonal, STEP | DIAGONAL | DELIVERS)                                                   \
    X(residual, RESIDUAL | DELIVERS)

#define DEFINE_KERNEL(name, variant)                                                               \
    static void name##_2d(wavefront *wave, int layer, const hs_box *patch) {                       \
        relax_any_level(wave, layer, patch, variant);                                              \
    }                                                                                              \
    static void name##_3d(wavefront *wave, int layer, const hs_box *patch) {                       \
        relax_any_level(wave, layer, patch, (variant) | IN_3D);                                    \
    }
#define LIST_KERNEL(name, variant) [variant] = name##_2d, [(variant) | IN_3D] = name##_3d,

VARIANTS(DEFINE_KERNEL)

// NULL where iterate 0 is the input as it stands.
static patch_kernel *kernel_of(const wavefront *wave, int layer) {
    static patch_kernel *const KERNELS[2 * IN_3D] = {VARIANTS(LIST_KERNEL)};
    const hs_relaxation *how = wave->how;
    if (layer == 0 && how->from)
        return how->coarse_x ? prolong : NULL;
    const bool plain = how->momentum[step_of(wave, layer)] == 0 && how->diagonal;
    unsigned variant = layer == 0 ? FIRST_STEP : plain ? PLAIN_STEP : STEP;
    variant |= how->diagonal ? DIAGONAL : 0;
    if (layer == wave->layers)
        variant = (how->coarse_b ? RESIDUAL : variant) | DELIVERS;
    return KERNELS[variant | (wave->tile->dims == 3 ? IN_3D : 0)];
}

// The cells of the mesh that a layer computes: the block, the rest of its coarse cells, and a
// margin for the layers to come. Rows start early enough to keep the vectors aligned.
static hs_box cells_of(const wavefront *wave, int layer) {
    const int margin = wave->layers - layer;
    hs_box box = wave->block;
    for (int d = 0; d < 3 && wave->how->coarse_b; d++)
        box.hi[d] += box.hi[d] & wave->how->shift[d];
    box = hs_box_grow(box, wave->tile->dims, margin);
    if (layer > 0 || !wave->how->coarse_x)
        box.lo[0] = wave->block.lo[0] - hs_round_up(margin, LANES);
    return hs_box_intersect(box, hs_box_of(wave->tile->mesh));
}

static void march(wavefront *wave) {
    const int axis = wave->tile->dims - 1, layers = wave->layers;
    patch_kernel *kernels[HS_MAX_STEPS + 1];
    hs_box cells[HS_MAX_STEPS + 1] = {0};
    for (int layer = 0; layer <= layers; layer++) {
        kernels[layer] = kernel_of(wave, layer);
        cells[layer] = cells_of(wave, layer);
    }
    const int64_t pace = wave->pace, end = cells[layers].hi[axis] + layers;
    for (int64_t front = cells[0].lo[axis]; front < end; front += pace)
        for (int layer = 0; layer <= layers; layer++) {
            const hs_box patch =
                hs_box_slice(cells[layer], axis, front - layer, front - layer + pace);
            if (kernels[layer] && patch.lo[axis] < patch.hi[axis])
                kernels[layer](wave, layer, &patch);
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
    const int layers = how->steps - (how->from ? 0 : 1) + (how->coarse_b ? 1 : 0);
    const int64_t depth = layers + 2, pad = hs_round_up(depth, LANES) + LANES;
    const hs_blocking blocking =
        hs_cpu_blocking(at->box, dims, (int64_t)sizeof(real) * (dims + 4) * depth, 6 * depth);
    const int64_t width = hs_min(blocking.extent[0], hs_box_extent(at->box, 0));
    const int64_t pace =
        dims == 2 ? hs_ceil_div((int64_t)VECTORS_A_MOVE * LANES, width + LANES) : 1;

    wavefront wave = {at->tile,
                      A,
                      how,
                      layers,
                      .pace = pace,
                      .streams = hs_cpu_streams(at->tile),
                      .slots = pace + layers + 1};
    wave.row_stride = hs_round_up(width + 2 * pad, HS_ROW_ALIGN);
    wave.slice_size = wave.row_stride * (dims == 2 ? 1 : blocking.extent[1] + 2 * depth);
    const int64_t ring_cells = 2 * wave.slots * wave.slice_size;
    wave.rings = aligned_alloc(64, (size_t)(ring_cells + 2 * wave.row_stride) * sizeof(real));
    if (!wave.rings)
        hs_die("out of memory for the relaxation's slices");
    wave.zeros = memset(wave.rings + ring_cells, 0, (size_t)wave.row_stride * sizeof(real));
    wave.residuals = wave.zeros + wave.row_stride;

    while (hs_next_block(at->box, blocking, &wave.block)) {
        for (int d = 0; d < 3; d++)
            wave.corner[d] = wave.block.lo[d] - (d == 0 ? pad : layers + 1);
        wave.bypass = should_bypass(at->tile, wave.block);
        march(&wave);
    }
    finish_bypass();
    if (at->sums)
        at->sums[0] += wave.bx;
    free(wave.rings);
}
