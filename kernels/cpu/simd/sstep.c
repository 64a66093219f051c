// The two passes of s-step CG.
//
// Each is a wavefront through a block of the box, along the last axis: layer j works j slices
// behind the front, on a cross-section that shrinks by a cell a layer. What the layers hand on lies
// in rings of slices, and so do the faces, which are computed once for all layers. Blocks overlap,
// and compute their shared margins twice.
#include "kernels/cpu/simd/compact.h"

#include <stdlib.h>
#include <string.h>

// In 2D all rings together then fit the second-level cache, which is larger where vectors are.
enum { WIDEST_2D = LANES < 8 ? 640 : 1280 };

// In 3D the layers take turns on so many rows, which are then still in that cache for the next.
enum { BAND = 16 };

// The fields that a pass reads or writes, on average.
enum { STREAMS = 5 };

enum { MOMENTS = 0, ITERATIONS = 1, DIAGONAL = 2, FIRST = 4, LAST = 8, IN_3D = 16 };

// A vector's even and odd layers each have a ring, in which a layer overwrites the last but one.
// With M = D there is a ring for D⁻¹. The faces have one for each axis, which holds a cell's upper
// face along x, as a carried flow needs, and otherwise its lower one.
enum { RING_P, RING_Z = RING_P + 2, RING_INVERSE = RING_Z + 2, RING_FACE };

typedef struct {
    const hs_tile *tile;
    const hs_sstep *job;
    const double *c;
    double scale[3]; // of the faces in the rings
    int layers;
    hs_box block;
    double *rings;
    int64_t row_stride, slice_size, ring_size, slots;
    int64_t corner[3]; // the cell at a ring's first element
    vec sums[HS_LAYER_SUMS * HS_MAX_BLOCK + 1];
} wavefront;

// Offsets from a ring or a field to a row's cell at block.lo[0], and on to the rows around it.
typedef struct {
    int64_t here, lo[3], hi[3];
} place;

HS_INLINE int dims_of(unsigned variant) {
    return variant & IN_3D ? 3 : 2;
}

HS_INLINE place in_fields(const wavefront *wave, int64_t j, int64_t k) {
    const int64_t *stride = wave->tile->stride;
    return (place){hs_tile_index(wave->tile, wave->block.lo[0], j, k),
                   {-1, -stride[1], -stride[2]},
                   {1, stride[1], stride[2]}};
}

HS_INLINE place in_rings(const wavefront *wave, int dims, int64_t j, int64_t k) {
    const int64_t slot =
        (uint32_t)((dims == 2 ? j : k) - wave->corner[dims - 1]) % (uint32_t)wave->slots;
    const int64_t row = dims == 2 ? 0 : j - wave->corner[1], round = wave->slots - 1;
    const int64_t behind = (slot == 0 ? round : -1) * wave->slice_size,
                  ahead = (slot == round ? -round : 1) * wave->slice_size;
    return (place){slot * wave->slice_size + row * wave->row_stride + wave->block.lo[0] -
                       wave->corner[0],
                   {-1, dims == 2 ? behind : -wave->row_stride, behind},
                   {1, dims == 2 ? ahead : wave->row_stride, ahead}};
}

HS_INLINE double *ring(const wavefront *wave, int number, place at) {
    return wave->rings + number * wave->ring_size + at.here;
}

HS_INLINE star star_around(const double *x, place at, int dims) {
    star values = {.centre = in_register(load(x))};
    EACH_AXIS (d, dims) {
        values.lo[d] = load(x + (d == 0 ? -1 : at.lo[d]));
        values.hi[d] = load(x + (d == 0 ? 1 : at.hi[d]));
    }
    return values;
}

// One row of one layer. The pointers are to the cell at block.lo[0].
typedef struct {
    place in, rings; // `in` is where p and z lie
    const double *c, *p, *z, *p_old, *z_old;
    double *p_out, *z_out, *u, *inverse, *face[3];
    const double *next; // a row that the front will soon need from memory
    vec scale[3], alpha, beta, alpha_old, beta_old, flow, sums[HS_LAYER_SUMS + 1];
} row;

// The first layer computes the faces and D⁻¹, and leaves them for the others.
HS_INLINE star faces_at(row *it, int64_t i, vec *inverse, unsigned variant) {
    const int dims = dims_of(variant);
    star faces = {0};
    if (!(variant & FIRST)) {
        EACH_AXIS (d, dims) {
            faces.lo[d] = load(it->face[d] + i - (d == 0));
            faces.hi[d] = load(it->face[d] + i + (d == 0 ? 0 : it->rings.hi[d]));
            if (!(variant & ITERATIONS)) {
                faces.lo[d] = in_register(faces.lo[d]);
                faces.hi[d] = in_register(faces.hi[d]);
            }
        }
        *inverse = load(it->inverse + i);
        return faces;
    }
    const star c = star_around(it->c + i, it->in, dims);
    EACH_AXIS (d, dims) {
        faces.lo[d] = it->scale[d] * positive_part(c.centre + c.lo[d]);
        faces.hi[d] = it->scale[d] * positive_part(c.centre + c.hi[d]);
        store(it->face[d] + i, d == 0 ? faces.hi[d] : faces.lo[d], LANES);
    }
    *inverse = 1 / plus_faces(splat(1), faces, dims);
    if (variant & DIAGONAL)
        store(it->inverse + i, *inverse, LANES);
    return faces;
}

// The face into a row that starts at cell i, and the flow through it.
HS_INLINE void start_row(row *it, int64_t i, unsigned variant) {
    if (variant & FIRST)
        it->face[0][i - 1] = (it->scale[0] * positive_part(splat(it->c[i - 1] + it->c[i])))[0];
    it->flow = splat(it->face[0][i - 1] * (it->p[i - 1] - it->p[i]));
}

// T_j+1 = 2 Y T_j - T_j-1, or T_1 = Y T_0. With M = I the faces are scaled by 2 / radius, and then
// 2 Y x = (2 - Σ face) x + Σ face x_Q. With M = D, Y x = D⁻¹ Σ face x_Q. `centre` is that
// bracket's negative, or D⁻¹.
HS_INLINE vec next_chebyshev(star faces, vec centre, star x, const double *old, unsigned variant) {
    vec sum = variant & (DIAGONAL | FIRST) ? splat(-0.0) : -load(old);
    EACH_AXIS (d, dims_of(variant)) {
        sum += faces.lo[d] * x.lo[d];
        sum += faces.hi[d] * x.hi[d];
    }
    if (variant & DIAGONAL)
        return variant & FIRST ? centre * sum : (centre + centre) * sum - load(old);
    sum -= centre * x.centre;
    return variant & FIRST ? 0.5 * sum : sum;
}

// The first `lanes` of the cells count in the sums.
HS_INLINE void moments_at(row *it, int64_t i, int lanes, unsigned variant) {
    vec centre;
    const star faces = faces_at(it, i, &centre, variant);
    if (!(variant & DIAGONAL))
        centre = plus_faces(splat(-2), faces, dims_of(variant));
    const star p = star_around(it->p + i, it->in, dims_of(variant));
    const vec p_next = next_chebyshev(faces, centre, p, it->p_old + i, variant);
    const vec weight =
        variant & DIAGONAL ? plus_faces(splat(1), faces, dims_of(variant)) : splat(1);
    const vec Mp = first_lanes(weight * p.centre, lanes);
    it->sums[HS_PP] += Mp * p.centre;
    it->sums[HS_PP_NEXT] += Mp * p_next;

    const star z = star_around(it->z + i, it->in, variant & LAST ? 0 : dims_of(variant));
    const vec Mz = first_lanes(weight * z.centre, lanes);
    it->sums[HS_PZ] += Mz * p.centre;
    it->sums[HS_PZ_NEXT] += Mz * p_next;
    it->sums[HS_ZZ] += Mz * z.centre;
    if ((variant & FIRST) && (variant & DIAGONAL))
        it->sums[HS_LAYER_SUMS] += Mz * Mz;
    if (variant & LAST) {
        it->sums[HS_ZZ_NEXT] += first_lanes(weight * p_next, lanes) * p_next;
        return;
    }
    const vec z_next = next_chebyshev(faces, centre, z, it->z_old + i, variant);
    it->sums[HS_ZZ_NEXT] += Mz * z_next;
    store(it->p_out + i, p_next, LANES);
    store(it->z_out + i, z_next, LANES);
}

// Between the first layer and the last, z is not stored: it is p - beta_old p_old. u takes two
// directions at once. The first `lanes` of the cells are written to the fields.
HS_INLINE void iteration_at(row *it, int64_t i, int lanes, unsigned variant) {
    vec inverse;
    const star faces = faces_at(it, i, &inverse, variant);
    const star p = star_around(it->p + i, it->in, dims_of(variant));
    const vec p_old = variant & FIRST ? splat(0) : load(it->p_old + i);
    const vec Ap = plus_carried_outflow(p.centre, faces, p, dims_of(variant), &it->flow);
    const vec z = variant & FIRST ? load(it->z + i) : p.centre - it->beta_old * p_old;
    const vec step = variant & DIAGONAL ? inverse * Ap : Ap;
    if (variant & LAST)
        store(it->z_out + i, z - it->alpha * step, lanes);
    store(it->p_out + i, z + it->beta * p.centre - it->alpha * step,
          variant & LAST ? lanes : LANES);
    if (it->u && lanes > 0)
        store(it->u + i, load(it->u + i) + it->alpha_old * p_old + it->alpha * p.centre, lanes);
}

HS_INLINE void cells_at(row *it, int64_t i, int lanes, unsigned variant) {
    if (variant & ITERATIONS)
        iteration_at(it, i, lanes, variant);
    else
        moments_at(it, i, lanes, variant);
}

// Each layer fetches another field's next slice, so that memory is busy while all of them compute.
HS_INLINE const double *row_to_fetch(const wavefront *wave, int layer, place at, unsigned variant) {
    const hs_sstep *job = wave->job;
    const double *const fields[] = {job->p, wave->c, job->z, job->u, job->p_new, job->z_new};
    const int field = layer % (variant & ITERATIONS ? 6 : 3);
    const int slices = field < 2 ? layer + 2 : field < 4 ? layer + 1 : layer + 2 - wave->layers;
    return fields[field] + at.here + slices * (variant & IN_3D ? at.hi[2] : at.hi[1]);
}

HS_INLINE row row_of(const wavefront *wave, int layer, int64_t j, int64_t k, unsigned variant) {
    const hs_sstep *job = wave->job;
    const place field = in_fields(wave, j, k), at = in_rings(wave, dims_of(variant), j, k);
    const int now = layer % 2, next = 1 - now;
    const bool delivers = (variant & ITERATIONS) && (variant & LAST);
    return (row){variant & FIRST ? field : at,
                 at,
                 .c = wave->c + field.here,
                 .p = variant & FIRST ? job->p + field.here : ring(wave, RING_P + now, at),
                 .z = variant & FIRST ? job->z + field.here : ring(wave, RING_Z + now, at),
                 .p_old = layer == 1 ? job->p + field.here : ring(wave, RING_P + next, at),
                 .z_old = layer == 1 ? job->z + field.here : ring(wave, RING_Z + next, at),
                 .p_out = delivers ? job->p_new + field.here : ring(wave, RING_P + next, at),
                 .z_out = delivers ? job->z_new + field.here : ring(wave, RING_Z + next, at),
                 .u = now || (variant & LAST) ? job->u + field.here : NULL,
                 .inverse = ring(wave, RING_INVERSE, at),
                 .face = {ring(wave, RING_FACE, at), ring(wave, RING_FACE + 1, at),
                          ring(wave, RING_FACE + 2, at)},
                 .next = row_to_fetch(wave, layer, field, variant),
                 .scale = {splat(wave->scale[0]), splat(wave->scale[1]), splat(wave->scale[2])},
                 .alpha = splat(job->state->alpha[layer]),
                 .beta = splat(job->state->beta[layer]),
                 .alpha_old = splat(now ? job->state->alpha[layer - 1] : 0),
                 .beta_old = splat(variant & FIRST ? 0 : job->state->beta[layer - 1])};
}

// Some rows of one slice.
HS_INLINE void run_layer(wavefront *wave, int layer, const hs_box *patch, unsigned variant) {
    const hs_box *block = &wave->block;
    const int64_t k = patch->lo[2], from = patch->lo[0] - block->lo[0],
                  to = patch->hi[0] - block->lo[0];
    for (int64_t j = patch->lo[1]; j < patch->hi[1]; j++) {
        const bool owned =
            block->lo[1] <= j && j < block->hi[1] && block->lo[2] <= k && k < block->hi[2];
        const int64_t width = owned ? block->hi[0] - block->lo[0] : 0;
        row it = row_of(wave, layer, j, k, variant);
        start_row(&it, from, variant);
        for (int64_t i = from; i < to; i += LANES) {
            if (i == 0)
                for (; i + LANES <= width; i += LANES) {
                    __builtin_prefetch(it.next + i, 0, 2);
                    cells_at(&it, i, LANES, variant);
                }
            if (i < to)
                cells_at(&it, i, i < 0 || i > width ? 0 : (int)hs_min(width - i, LANES - 1),
                         variant);
        }
        if (variant & ITERATIONS)
            continue;
        UNROLLED for (int n = 0; n < HS_LAYER_SUMS; n++) {
            wave->sums[HS_LAYER_SUMS * layer + n] += it.sums[n];
        }
        if ((variant & FIRST) && (variant & DIAGONAL))
            wave->sums[hs_sstep_sums(wave->layers) - 1] += it.sums[HS_LAYER_SUMS];
    }
}

typedef void layer_kernel(wavefront *wave, int layer, const hs_box *patch);

// clang-format off
#define VARIANTS(X)                                                                                \
    X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12) X(13) X(14) X(15) X(16)    \
    X(17) X(18) X(19) X(20) X(21) X(22) X(23) X(24) X(25) X(26) X(27) X(28) X(29) X(30) X(31)
// clang-format on
#define DEFINE_KERNEL(variant)                                                                     \
    static void layer_##variant(wavefront *wave, int layer, const hs_box *patch) {                 \
        run_layer(wave, layer, patch, variant);                                                    \
    }
#define LIST_KERNEL(variant) layer_##variant,

VARIANTS(DEFINE_KERNEL)

// The block and a margin for the layers to come, within the mesh. Rows start early enough to keep
// the vectors aligned. The first layer also leaves the faces on the upper walls.
static hs_box cells_of(const wavefront *wave, int layer) {
    const int margin = wave->layers - 1 - layer;
    hs_box box = hs_box_grow(wave->block, wave->tile->dims, margin);
    hs_box mesh = hs_box_of(wave->tile->mesh);
    for (int d = 1; d < wave->tile->dims && layer == 0; d++)
        mesh.hi[d]++;
    box = hs_box_intersect(box, mesh);
    box.lo[0] = wave->block.lo[0] - hs_round_up(wave->block.lo[0] - box.lo[0], LANES);
    return box;
}

static void march(wavefront *wave, unsigned variant) {
    static layer_kernel *const KERNELS[] = {VARIANTS(LIST_KERNEL)};
    const int axis = wave->tile->dims - 1, layers = wave->layers;
    hs_box cells[HS_MAX_BLOCK] = {0};
    for (int layer = 0; layer < layers; layer++)
        cells[layer] = cells_of(wave, layer);
    const int64_t rows = axis == 2 ? BAND : hs_box_extent(cells[0], 1);
    for (int64_t front = cells[0].lo[axis]; front < wave->block.hi[axis] + layers; front++)
        for (int64_t j = cells[0].lo[1]; j < cells[0].hi[1]; j += rows)
            for (int layer = 0; layer < layers; layer++) {
                const hs_box patch = hs_box_slice(hs_box_slice(cells[layer], 1, j, j + rows), axis,
                                                  front - layer, front - layer + 1);
                if (!hs_box_empty(patch))
                    KERNELS[variant | (layer == 0 ? FIRST : 0) | (layer == layers - 1 ? LAST : 0)](
                        wave, layer, &patch);
            }
}

static void run_pass(const hs_region *at, const hs_operator *A, const hs_sstep *job,
                     unsigned variant) {
    const hs_sstep_state *state = job->state;
    if (state->stopped || hs_box_empty(at->box))
        return;
    const int dims = at->tile->dims, layers = variant & ITERATIONS ? state->steps : job->depth;
    const int64_t slots = layers + 2, pad = hs_round_up(layers + 1, LINE_CELLS) + LINE_CELLS;
    // The rings stay in cache only if it also holds the fields that stream by in one turn of them.
    const int64_t live_bytes = (int64_t)sizeof(double) * (dims + 4 + STREAMS) * slots;
    hs_blocking blocking = hs_cpu_blocking(at->box, dims, live_bytes, 4 * slots);
    const int64_t extent = hs_box_extent(at->box, 0);
    if (dims == 2)
        blocking.extent[0] =
            hs_round_up(hs_ceil_div(extent, hs_ceil_div(extent, WIDEST_2D)), HS_ROW_ALIGN);

    wavefront wave = {at->tile, job, A->c, .layers = layers, .slots = slots};
    for (int d = 0; d < dims; d++)
        wave.scale[d] = A->scale[d] * (variant == MOMENTS ? 2 / state->radius : 1);
    wave.row_stride =
        hs_round_up(hs_min(blocking.extent[0], extent) + 2 * pad, HS_ROW_ALIGN) - LINE_CELLS;
    const int64_t rows = hs_min(blocking.extent[1], hs_box_extent(at->box, 1)) + 2 * slots;
    wave.slice_size = wave.row_stride * (dims == 2 ? 1 : rows);
    wave.ring_size = slots * wave.slice_size + LINE_CELLS;
    // Cells beyond a wall are read, and must be finite. So is the cell before the first ring.
    const int64_t cells = LINE_CELLS + (RING_FACE + dims) * wave.ring_size + pad;
    const size_t bytes = (size_t)cells * sizeof(double);
    double *memory = aligned_alloc(64, bytes);
    if (!memory)
        hs_die("out of memory for the slices of s-step CG");
    memset(memory, 0, bytes);
    wave.rings = memory + LINE_CELLS;

    while (hs_next_block(at->box, blocking, &wave.block)) {
        for (int d = 0; d < 3; d++)
            wave.corner[d] = wave.block.lo[d] - (d == 0 ? pad - LINE_CELLS : slots);
        march(&wave, variant | (dims == 3 ? IN_3D : 0));
    }
    for (int n = 0; n < hs_sstep_sums(layers) && !(variant & ITERATIONS); n++)
        add_to_sum(at, n, wave.sums[n]);
    free(memory);
}

static void moments(const hs_region *at, const hs_operator *A, const hs_sstep *job) {
    run_pass(at, A, job, MOMENTS | (job->diagonal ? DIAGONAL : 0));
}

static void iterate(const hs_region *at, const hs_operator *A, const hs_sstep *job) {
    run_pass(at, A, job, ITERATIONS | (job->diagonal ? DIAGONAL : 0));
}

void HS_PER_ISA(hs_install_sstep)(hs_kernels *table) {
    table->sstep_moments = moments;
    table->sstep_iterate = iterate;
}
