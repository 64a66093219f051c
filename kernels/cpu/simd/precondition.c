// The preconditioners jac_diag and jac_block.
#include "kernels/cpu/simd/compact.h"

typedef struct {
    compact A;
    const double *b, *x; // x only in a step of relax_runs
    double *out;
    vec momentum, weight, bz, flow[HS_RUN];
    int64_t run; // the first element of the rows at hand; -1 if the next are not to be fetched
} operands;

HS_INLINE void divide_at(void *context, spot here) {
    operands *it = context;
    if (it->A.streams) {
        fetch_star(&it->A, it->A.c, here);
        fetch_ahead(&it->A, it->b + here.n);
        fetch_ahead(&it->A, it->out + here.n);
    }
    const vec r = load(it->b + here.n),
              z = r / diagonal_of(&it->A, faces_of(&it->A, NULL, here), here);
    store(it->out + here.n, z, here.lanes);
    it->bz += first_lanes(r * z, here.lanes);
}

// Solves the run of jac_block whose lowest cell is `here`. The variant holds the run's length, and
// whether this is a step of relax_runs or a plain solve.
enum { RUN_LENGTH = 7, RELAXES = 8 };

// The hardware's prefetcher cannot follow the several short rows that a run reads in turn. This
// prefetches the next run's rows as one stream for each field, at several cells for each one done.
enum { SHORT_ROW = 768 };

HS_INLINE void fetch_next_rows(const operands *it, spot here) {
    const int64_t *stride = it->A.stride, slice = slice_stride(&it->A, here);
    const int64_t first = it->run + HS_RUN * (stride[1] + here.n - it->run);
    UNROLLED for (int64_t n = first; n < first + (int64_t)HS_RUN * LANES; n += LINE_CELLS) {
        __builtin_prefetch(it->A.c + n + slice);
        __builtin_prefetch(it->b + n);
        __builtin_prefetch(it->out + n);
        if (here.variant & RELAXES)
            __builtin_prefetch(it->x + n + slice);
    }
}

// A short run is padded with cells that are joined to nothing.
HS_INLINE void solve_run_at(void *context, spot here) {
    operands *it = context;
    const int length = (int)(here.variant & RUN_LENGTH);
    vec diagonal[HS_RUN] = {splat(1), splat(1), splat(1), splat(1)}, face[HS_RUN] = {0},
        z[HS_RUN] = {0};
    if (it->run >= 0)
        fetch_next_rows(it, here);
    UNROLLED for (int row = 0; row < HS_RUN; row++) {
        if (row >= length)
            continue;
        spot cell = here;
        cell.n += row * it->A.stride[1];
        const star faces = faces_of(&it->A, NULL, cell);
        diagonal[row] = diagonal_of(&it->A, faces, cell);
        face[row] = it->A.scale[1] * faces.lo[1];
        z[row] = load(it->b + cell.n);
        if (here.variant & RELAXES)
            z[row] -=
                product(&it->A, faces, star_of(&it->A, it->x, NULL, cell), &it->flow[row], cell);
    }
    HS_SOLVE_RUN(vec, diagonal, face, z);
    UNROLLED for (int row = 0; row < HS_RUN; row++) {
        if (row >= length)
            continue;
        const int64_t n = here.n + row * it->A.stride[1];
        if (here.variant & RELAXES)
            z[row] =
                HS_RELAXED(load(it->x + n), load(it->out + n), z[row], it->momentum, it->weight);
        else
            it->bz += first_lanes(load(it->b + n) * z[row], here.lanes);
        store(it->out + n, z[row], here.lanes);
    }
}

HS_INLINE void walk_runs_in(operands *it, const hs_region *at, int dims, unsigned variant) {
    const hs_box box = at->box;
    const int64_t width = hs_box_extent(box, 0);
    const bool fetches = it->A.streams && width < SHORT_ROW && 2 * width > it->A.stride[1];
    for (int64_t k = box.lo[2]; k < box.hi[2]; k++)
        for (int64_t j = box.lo[1]; j < box.hi[1]; j += HS_RUN) {
            const int64_t n = hs_tile_index(at->tile, box.lo[0], j, k);
            const unsigned length = (unsigned)hs_min(box.hi[1] - j, HS_RUN);
            const bool edge =
                along_wall(at->tile, dims, j, k) || along_wall(at->tile, dims, j + length - 1, k);
            it->run = fetches ? n : -1;
            if (length == HS_RUN)
                walk_row(solve_run_at, it,
                         (spot){n, LANES, edge, dims, .variant = variant | HS_RUN}, width);
            else
                walk_row(solve_run_at, it,
                         (spot){n, LANES, true, dims, .variant = variant | length % HS_RUN}, width);
        }
}

HS_INLINE void walk_runs(operands *it, const hs_region *at, unsigned variant) {
    if (at->tile->dims == 2)
        walk_runs_in(it, at, 2, variant);
    else
        walk_runs_in(it, at, 3, variant);
}

static void precondition(const hs_region *at, const hs_operator *A, hs_preconditioner M,
                         const double *r, double *z) {
    operands it = {compact_of(at, A), .b = r, .out = z};
    if (M == HS_JAC_DIAG)
        walk_stencil(divide_at, &it, at, 0);
    else
        walk_runs(&it, at, 0);
    add_to_sum(at, 0, it.bz);
}

static void relax_runs(const hs_region *at, const hs_operator *A, double momentum, double weight,
                       const double *b, const double *x, double *x_old) {
    operands it = {compact_of(at, A),      b, x, x_old, .momentum = splat(momentum),
                   .weight = splat(weight)};
    walk_runs(&it, at, RELAXES);
}

void HS_PER_ISA(hs_install_precondition)(hs_kernels *table) {
    table->precondition = precondition;
    table->relax_runs = relax_runs;
}
