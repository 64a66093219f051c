// Operations that use the compact matrix once.
#include "kernels/cpu/simd/bypass.h"
#include "kernels/cpu/simd/compact.h"

// The operands of all of them. Those that are not in an operation's formula are NULL.
typedef struct {
    compact A;
    const double *x, *b;
    double *y;
    const hs_stencil *stencil;
    bool bypass; // of y
    carry row;
    vec sums[2];
} operands;

HS_INLINE void fetch_operands(const operands *it, spot here) {
    if (!it->A.streams)
        return;
    fetch_star(&it->A, it->A.c, here);
    fetch_star(&it->A, it->x, here);
    if (it->b)
        fetch_ahead(&it->A, it->b + here.n);
    if (it->y && !it->bypass)
        fetch_ahead(&it->A, it->y + here.n);
}

HS_INLINE void apply_at(void *context, spot here) {
    operands *it = context;
    fetch_operands(it, here);
    const star x = star_of(&it->A, it->x, &it->row.x, here);
    const vec y = product(&it->A, faces_of(&it->A, &it->row.c, here), x, &it->row.flow, here);
    store_result(it->y + here.n, y, here.lanes, it->bypass);
    it->sums[0] += first_lanes(x.centre * y, here.lanes);
}

static void apply(const hs_region *at, const hs_operator *A, const double *x, double *y) {
    operands it = {compact_of(at, A), x, .y = y, .bypass = should_bypass(at->tile, at->box)};
    walk_stencil(apply_at, &it, at, 0);
    finish_bypass();
    add_to_sum(at, 0, it.sums[0]);
}

HS_INLINE void residual_at(void *context, spot here) {
    operands *it = context;
    fetch_operands(it, here);
    const star faces = faces_of(&it->A, &it->row.c, here);
    const star u = star_of(&it->A, it->x, &it->row.x, here);
    const vec r = load(it->b + here.n) - product(&it->A, faces, u, &it->row.flow, here);
    const vec du = diagonal_of(&it->A, faces, here) * u.centre;
    if (it->y)
        store_result(it->y + here.n, r, here.lanes, it->bypass);
    it->sums[0] += first_lanes(r * r, here.lanes);
    it->sums[1] += first_lanes(du * du, here.lanes);
}

static void residual(const hs_region *at, const hs_operator *A, const double *b, const double *u,
                     double *r) {
    operands it = {compact_of(at, A), u, b, .y = r, .bypass = should_bypass(at->tile, at->box)};
    walk_stencil(residual_at, &it, at, 0);
    finish_bypass();
    add_to_sum(at, 0, it.sums[0]);
    add_to_sum(at, 1, it.sums[1]);
}

HS_INLINE void assemble_at(void *context, spot here) {
    const operands *it = context;
    const vec c = load(it->A.c + here.n);
    EACH_AXIS (d, here.dims) {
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

void HS_PER_ISA(hs_install_operator)(hs_kernels *table) {
    table->apply = apply;
    table->residual = residual;
    table->assemble = assemble;
}
