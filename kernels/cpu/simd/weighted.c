// Multigrid's weighted transfers, and the search for gaps, a row at a time.
#define HS_SINGLE
#include "kernels/cpu/simd/star.h"

enum { CHUNK = 512 }; // coarse cells, whose fine ones wait on the stack
enum { IN_3D = 1, MASS = 2, RESIDUAL = 4 };

// One level's fields, and the way to the next cell along the halved axis.
typedef struct {
    const float *b, *x, *mass, *face[3], *along;
    int64_t stride[3], step;
} level;

static level level_of(const hs_halving *halving, const float *b, const float *x) {
    const hs_stencil *A = halving->A;
    const int64_t *stride = halving->fine->stride;
    return (level){b,
                   x,
                   A->mass,
                   {A->face[0], A->face[1], A->face[2]},
                   A->face[halving->axis],
                   {1, stride[1], stride[2]},
                   stride[halving->axis]};
}

HS_INLINE vec remainder_at(const level *it, int64_t n, unsigned variant) {
    const int dims = variant & IN_3D ? 3 : 2;
    if (!(variant & RESIDUAL))
        return load(it->b + n);
    const star x = star_at(NULL, it->x + n, it->stride, dims);
    const vec mass = variant & MASS ? load(it->mass + n) : splat(1);
    return -plus_outflow(mass * x.centre - load(it->b + n),
                         stored_faces(it->face, n, it->stride, dims), x, dims);
}

HS_INLINE vec restricted(const level *it, int64_t n, unsigned variant) {
    const float *face = it->along + n;
    const vec lo = load(face), hi = load(face + it->step);
    return remainder_at(it, n, variant) +
           HS_WEIGHT(lo, load(face - it->step), lo) * remainder_at(it, n - it->step, variant) +
           HS_WEIGHT(hi, hi, load(face + 2 * it->step)) * remainder_at(it, n + it->step, variant);
}

// `n` is the element of the first even cell.
HS_INLINE void restrict_rows(const level *it, int64_t n, int64_t width, float *out,
                             unsigned variant) {
    int64_t i = 0;
    for (; i + LANES <= width; i += LANES)
        store(out + i, restricted(it, n + i, variant), LANES);
    if (i < width)
        store(out + i, restricted(it, n + i, variant), (int)(width - i));
}

HS_INLINE void restrict_cells(const level *it, int64_t n, int64_t width, float *restrict out,
                              unsigned variant) {
    float residuals[2 * CHUNK + LANES];
    const float *restrict r = it->b + n - 1, *restrict face = it->along + n - 1;
    if (variant & RESIDUAL) {
        for (int64_t i = 0; i <= 2 * width; i += LANES)
            store(residuals + i, remainder_at(it, n - 1 + i, variant), LANES);
        r = residuals;
    }
    // NOLINTBEGIN(clang-analyzer-core.UndefinedBinaryOperatorResult): it misses vector stores.
    for (int64_t c = 0, i = 0; c < width; c++, i += 2)
        out[c] = r[i + 1] + HS_WEIGHT(face[i + 1], face[i], face[i + 1]) * r[i] +
                 HS_WEIGHT(face[i + 2], face[i + 2], face[i + 3]) * r[i + 2];
    // NOLINTEND(clang-analyzer-core.UndefinedBinaryOperatorResult)
}

HS_INLINE void restrict_as(const hs_region *at, const hs_halving *halving, level it, float *out,
                           unsigned variant) {
    const hs_box box = at->box;
    const int axis = halving->axis;
    for (int64_t k = box.lo[2]; k < box.hi[2]; k++)
        for (int64_t j = box.lo[1]; j < box.hi[1]; j++)
            for (int64_t i = box.lo[0]; i < box.hi[0]; i += CHUNK) {
                const int64_t width = hs_min(CHUNK, box.hi[0] - i);
                const int64_t n = hs_tile_index(halving->fine, i << (axis == 0), j << (axis == 1),
                                                k << (axis == 2));
                float *row = out + hs_tile_index(at->tile, i, j, k);
                if (axis == 0)
                    restrict_cells(&it, n, width, row, variant);
                else
                    restrict_rows(&it, n, width, row, variant);
            }
}

static void restrict_along(const hs_region *at, const hs_halving *halving, const float *b,
                           const float *x, float *coarse_b) {
    const level it = level_of(halving, b, x);
    if (!x)
        restrict_as(at, halving, it, coarse_b, 0);
    else if (at->tile->dims == 2 && it.mass)
        restrict_as(at, halving, it, coarse_b, RESIDUAL | MASS);
    else if (at->tile->dims == 2)
        restrict_as(at, halving, it, coarse_b, RESIDUAL);
    else if (it.mass)
        restrict_as(at, halving, it, coarse_b, RESIDUAL | IN_3D | MASS);
    else
        restrict_as(at, halving, it, coarse_b, RESIDUAL | IN_3D);
}

HS_INLINE float interpolated(float lo, float hi, float below, float above) {
    return HS_WEIGHT(lo, lo, hi) * below + HS_WEIGHT(hi, lo, hi) * above;
}

// The cells from `first` to `end` of a row that is halved. The pointers are to cell 0.
HS_INLINE void prolong_cells(float *restrict x, const float *restrict face,
                             const float *restrict coarse, int64_t first, int64_t end, bool adds) {
    if (first % 2 && first < end)
        x[first] = (adds ? x[first] : 0) + interpolated(face[first], face[first + 1],
                                                        coarse[first / 2], coarse[first / 2 + 1]);
    for (int64_t c = (first + 1) / 2; c < end / 2; c++) {
        x[2 * c] = (adds ? x[2 * c] : 0) + coarse[c];
        x[2 * c + 1] = (adds ? x[2 * c + 1] : 0) +
                       interpolated(face[2 * c + 1], face[2 * c + 2], coarse[c], coarse[c + 1]);
    }
    if (end % 2 && first < end)
        x[end - 1] = (adds ? x[end - 1] : 0) + coarse[end / 2];
}

HS_INLINE void prolong_as(const hs_region *at, const hs_halving *halving, const float *coarse_x,
                          bool adds, float *to) {
    const hs_box box = at->box;
    const int axis = halving->axis;
    const int64_t step = at->tile->stride[axis], coarse_step = halving->coarse->stride[axis];
    const int64_t width = hs_box_extent(box, 0), first = box.lo[0] >> (axis == 0);
    for (int64_t k = box.lo[2]; k < box.hi[2]; k++)
        for (int64_t j = box.lo[1]; j < box.hi[1]; j++) {
            const int64_t n = hs_tile_index(at->tile, first << (axis == 0), j, k);
            const float *restrict face = (const float *)halving->A->face[axis] + n;
            const float *restrict coarse =
                coarse_x +
                hs_tile_index(halving->coarse, first, j >> (axis == 1), k >> (axis == 2));
            float *restrict x = to + n;
            if (axis == 0)
                prolong_cells(x, face, coarse, box.lo[0] % 2, box.lo[0] % 2 + width, adds);
            else if ((axis == 1 ? j : k) % 2)
                for (int64_t i = 0; i < width; i++)
                    x[i] = (adds ? x[i] : 0) + interpolated(face[i], face[i + step], coarse[i],
                                                            coarse[i + coarse_step]);
            else
                for (int64_t i = 0; i < width; i++)
                    x[i] = (adds ? x[i] : 0) + coarse[i];
        }
}

static void prolong_along(const hs_region *at, const hs_halving *halving, const float *coarse_x,
                          bool adds, float *x) {
    if (adds)
        prolong_as(at, halving, coarse_x, true, x);
    else
        prolong_as(at, halving, coarse_x, false, x);
}

HS_INLINE int gaps_in_row(const float *face, int64_t step, const float *mass, int64_t width) {
    int count = 0;
    for (int64_t i = 0; i < width; i++) {
        const float limit = HS_GAP_RATIO * (face[i] + (mass ? mass[i] : 1));
        count += (face[i - step] > limit) & (face[i + step] > limit);
    }
    return count;
}

static void count_gaps(const hs_region *at, const hs_stencil *A) {
    const hs_box box = at->box;
    int64_t count = 0;
    for (int64_t k = box.lo[2]; k < box.hi[2]; k++)
        for (int64_t j = box.lo[1]; j < box.hi[1]; j++) {
            const int64_t n = hs_tile_index(at->tile, box.lo[0], j, k);
            for (int d = 0; d < at->tile->dims; d++)
                count += gaps_in_row((const float *)A->face[d] + n, at->tile->stride[d],
                                     A->mass ? A->mass + n : NULL, hs_box_extent(box, 0));
        }
    if (at->sums)
        at->sums[0] += (double)count;
}

void HS_PER_ISA(hs_install_weighted)(hs_kernels *table) {
    table->count_gaps = count_gaps;
    table->restrict_along = restrict_along;
    table->prolong_along = prolong_along;
}
