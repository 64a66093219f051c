// Operations that use the compact matrix once.
#include "kernels/cpu/simd/compact.h"

// The operands of all of them; each uses those in its formula.
typedef struct {
    compact A;
    const double *x, *b;
    double *y;
    const hs_stencil *stencil;
    vec momentum, weight;
    vec sums[2];
} operands;

HS_INLINE void fetch_operands(const operands *it, spot here) {
    if (!it->A.streams)
        return;
    fetch_product(&it->A, it->x, here);
    if (it->b)
        fetch_ahead(it->b + here.n);
    if (it->y)
        fetch_ahead(it->y + here.n);
}

HS_INLINE void apply_at(void *context, spot here) {
    operands *it = context;
    fetch_operands(it, here);
    const star x = star_of(&it->A, it->x, here);
    const vec y = product(&it->A, faces_of(&it->A, here), x, here);
    if (it->y)
        store(it->y + here.n, y, here.lanes);
    it->sums[0] += first_lanes(x.centre * y, here.lanes);
}

static void apply(const hs_region *at, const hs_operator *A, const double *x, double *y) {
    operands it = {compact_of(at, A), x, .y = y};
    walk_stencil(apply_at, &it, at, 0);
    add_to_sum(at, 0, it.sums[0]);
}

HS_INLINE void residual_at(void *context, spot here) {
    operands *it = context;
    fetch_operands(it, here);
    const star faces = faces_of(&it->A, here), u = star_of(&it->A, it->x, here);
    const vec r = load(it->b + here.n) - product(&it->A, faces, u, here);
    const vec du = diagonal_of(&it->A, faces, here) * u.centre;
    if (it->y)
        store(it->y + here.n, r, here.lanes);
    it->sums[0] += first_lanes(r * r, here.lanes);
    it->sums[1] += first_lanes(du * du, here.lanes);
}

static void residual(const hs_region *at, const hs_operator *A, const double *b, const double *u,
                     double *r) {
    operands it = {compact_of(at, A), u, b, .y = r};
    walk_stencil(residual_at, &it, at, 0);
    add_to_sum(at, 0, it.sums[0]);
    add_to_sum(at, 1, it.sums[1]);
}

HS_INLINE void assemble_at(void *context, spot here) {
    const operands *it = context;
    const vec c = load(it->A.c + here.n);
    UNROLLED for (int d = 0; d < here.dims; d++) {
        const vec face =
            it->A.scale[d] * positive_part(c + load(it->A.c + here.n - it->A.stride[d]));
        if (it->stencil->single)
            store_single((float *)it->stencil->face[d] + here.n, face, here.lanes);
        else
            store((double *)it->stencil->face[d] + here.n, face, here.lanes);
    }
}

static void assemble(const hs_region *at, const hs_operator *A, const hs_stencil *stencil) {
    operands it = {compact_of(at, A), .stencil = stencil};
    walk_stencil(assemble_at, &it, at, 0);
}

HS_INLINE void divide_at(void *context, spot here) {
    operands *it = context;
    const vec r = load(it->b + here.n), z = r / diagonal_of(&it->A, faces_of(&it->A, here), here);
    store(it->y + here.n, z, here.lanes);
    it->sums[0] += first_lanes(r * z, here.lanes);
}

// A run of jac_block goes up from `here`. The variant is its length, and whether this is a step of
// relax_runs or a plain solve.
enum { RUN_LENGTH = 7, RELAXES = 8 };

HS_INLINE void solve_run_at(void *context, spot here) {
    operands *it = context;
    const int length = (int)(here.variant & RUN_LENGTH);
    vec diagonal[HS_RUN] = {0}, face[HS_RUN] = {0}, z[HS_RUN] = {0};
    UNROLLED for (int row = 0; row < length; row++) {
        spot cell = here;
        cell.n += row * it->A.stride[1];
        const star faces = faces_of(&it->A, cell);
        diagonal[row] = diagonal_of(&it->A, faces, cell);
        face[row] = it->A.scale[1] * faces.lo[1];
        z[row] = load(it->b + cell.n);
        if (here.variant & RELAXES)
            z[row] -= product(&it->A, faces, star_of(&it->A, it->x, cell), cell);
    }
    HS_SOLVE_RUN(length, diagonal, face, z);
    UNROLLED for (int row = 0; row < length; row++) {
        const int64_t n = here.n + row * it->A.stride[1];
        if (here.variant & RELAXES)
            z[row] = HS_RELAXED(load(it->x + n), load(it->y + n), z[row], it->momentum, it->weight);
        else
            it->sums[0] += first_lanes(load(it->b + n) * z[row], here.lanes);
        store(it->y + n, z[row], here.lanes);
    }
}

HS_INLINE void walk_runs_in(operands *it, const hs_region *at, int dims, unsigned variant) {
    const hs_box box = at->box;
    const int64_t width = hs_box_extent(box, 0);
    for (int64_t k = box.lo[2]; k < box.hi[2]; k++)
        for (int64_t j = box.lo[1]; j < box.hi[1]; j += HS_RUN) {
            const int64_t n = hs_tile_index(at->tile, box.lo[0], j, k);
            const unsigned length = (unsigned)hs_min(box.hi[1] - j, HS_RUN);
            const bool edge =
                along_wall(at->tile, dims, j, k) || along_wall(at->tile, dims, j + length - 1, k);
            if (length == HS_RUN)
                walk_row(solve_run_at, it, (spot){n, LANES, edge, dims, variant | HS_RUN}, width);
            else
                walk_row(solve_run_at, it, (spot){n, LANES, true, dims, variant | length % HS_RUN},
                         width);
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
    operands it = {compact_of(at, A), .b = r, .y = z};
    if (M == HS_JAC_DIAG)
        walk_stencil(divide_at, &it, at, 0);
    else
        walk_runs(&it, at, 0);
    add_to_sum(at, 0, it.sums[0]);
}

static void relax_runs(const hs_region *at, const hs_operator *A, double momentum, double weight,
                       const double *b, const double *x, double *x_old) {
    operands it = {compact_of(at, A),      x, b, x_old, .momentum = splat(momentum),
                   .weight = splat(weight)};
    walk_runs(&it, at, RELAXES);
}

void HS_PER_ISA(hs_install_operator)(hs_kernels *table) {
    table->apply = apply;
    table->residual = residual;
    table->assemble = assemble;
    table->precondition = precondition;
    table->relax_runs = relax_runs;
}
