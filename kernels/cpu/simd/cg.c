// CG in one pass: the update is its first phase and the dot products are its second.
#include "kernels/cpu/simd/compact.h"
#include "kernels/cpu/simd/phases.h"

// The bits of a variant. The lowest two are HS_FIRST and HS_SECOND.
enum { DIAGONAL = 4, KEPT = 8, ADVANCES_U = 16 };

typedef struct {
    compact A;
    const double *p;
    double *p_new, *u, *kept; // p_new holds the old direction until it is updated
    vec alpha, beta, alpha_old, beta_old;
    vec share, pull[3]; // p's share of p_new, and alpha times the faces' scale
    carry of_p, of_p_new;
    vec sums[HS_CG_SUMS];
} operands;

// (1 + beta) p - beta_old p_old - alpha M⁻¹Ap
HS_INLINE vec next_direction(operands *it, star p, vec p_old, spot here) {
    const star faces = faces_of(&it->A, &it->of_p.c, here);
    vec sum = it->share * p.centre - it->beta_old * p_old;
    if (here.variant & KEPT)
        return sum - it->alpha * load(it->kept + here.n);
    if (here.variant & DIAGONAL)
        return sum - it->alpha * product(&it->A, faces, p, &it->of_p.flow, here) /
                         diagonal_of(&it->A, faces, here);
    EACH_AXIS (d, here.dims) {
        sum -= it->pull[d] * outflow(faces, p, d, &it->of_p.flow, here.edge);
    }
    return sum;
}

// Where both phases run, they share the update's prefetches, so that memory never idles.
HS_INLINE void fetch_operands(const operands *it, spot here, unsigned phase) {
    const bool both = (here.variant & HS_BOTH) == HS_BOTH;
    if ((here.variant & KEPT) || here.fetched)
        return;
    if (phase == HS_FIRST || !both)
        fetch_ahead(&it->A, (phase == HS_FIRST ? it->p_new : it->p) + here.n);
    if (phase == HS_FIRST && (here.variant & ADVANCES_U))
        fetch_ahead(&it->A, it->u + here.n);
    if (phase == HS_SECOND || !both) {
        here.n += both ? slice_stride(&it->A, here) : 0;
        fetch_star(&it->A, it->A.c, here);
        fetch_star(&it->A, here.variant & HS_FIRST ? it->p : it->p_new, here);
    }
}

HS_INLINE void update_at(void *context, spot here) {
    operands *it = context;
    fetch_operands(it, here, HS_FIRST);
    const vec p_old = load(it->p_new + here.n);
    const star p = star_of(&it->A, it->p, here.variant & KEPT ? NULL : &it->of_p.x, here);
    store(it->p_new + here.n, next_direction(it, p, p_old, here), here.lanes);
    if (here.variant & ADVANCES_U)
        store(it->u + here.n, load(it->u + here.n) + it->alpha_old * p_old + it->alpha * p.centre,
              here.lanes);
}

HS_INLINE void dots_at(void *context, spot here) {
    operands *it = context;
    fetch_operands(it, here, HS_SECOND);
    const star p_new = star_of(&it->A, it->p_new, &it->of_p_new.x, here);
    const star faces = faces_of(&it->A, &it->of_p_new.c, here);
    const vec w = product(&it->A, faces, p_new, &it->of_p_new.flow, here);
    const vec z = p_new.centre - it->beta * load(it->p + here.n);
    vec r = z, w_scaled = w;
    if (here.variant & DIAGONAL) {
        const vec diagonal = diagonal_of(&it->A, faces, here);
        r *= diagonal;
        w_scaled /= diagonal;
        it->sums[HS_CG_RR] += first_lanes(r * r, here.lanes);
    }
    it->sums[HS_CG_RZ] += first_lanes(r * z, here.lanes);
    it->sums[HS_CG_PW] += first_lanes(p_new.centre * w, here.lanes);
    it->sums[HS_CG_ZW] += first_lanes(z * w, here.lanes);
    it->sums[HS_CG_WW] += first_lanes(w * w_scaled, here.lanes);
    if (here.variant & KEPT)
        store(it->kept + here.n, w_scaled, here.lanes);
}

HS_INLINE void pass_box(operands *shared, const hs_tile *tile, hs_box box, int dims,
                        unsigned variant) {
    operands it = *shared; // a local copy can stay in registers
    if ((variant & HS_BOTH) == HS_BOTH)
        it.A.ahead = BYTES_AHEAD; // and a constant needs no register
    if ((variant & HS_FIRST) && it.u)
        walk_phases(update_at, dots_at, &it, tile, box, dims, variant | ADVANCES_U);
    else
        walk_phases(update_at, dots_at, &it, tile, box, dims, variant);
    UNROLLED for (int n = 0; n < HS_CG_SUMS; n++) {
        shared->sums[n] = it.sums[n];
    }
}

DEFINE_PHASES(plain, pass_box, 0)
DEFINE_PHASES(diagonal, pass_box, DIAGONAL)
DEFINE_PHASES(kept, pass_box, KEPT)
DEFINE_PHASES(kept_diagonal, pass_box, KEPT | DIAGONAL)

static void cg_pass(const hs_region *at, const hs_operator *A, const hs_cg_pass *pass) {
    static hs_phase_kernel *const KERNELS[2][2] = {{plain, diagonal}, {kept, kept_diagonal}};
    const hs_cg_state *state = pass->state;
    if (state->stopped)
        return;
    operands it = {compact_of(at, A),
                   pass->p,
                   .p_new = pass->p_new,
                   .u = pass->u,
                   .kept = pass->kept,
                   .alpha = splat(state->alpha),
                   .beta = splat(state->beta),
                   .alpha_old = splat(state->alpha_old),
                   .beta_old = splat(state->beta_old)};
    it.share = splat(1 + state->beta - (pass->kept || pass->diagonal ? 0 : state->alpha));
    for (int d = 0; d < 3; d++)
        it.pull[d] = splat(state->alpha * A->scale[d]);
    hs_cpu_run_phases(at, pass->update, pass->dots, KERNELS[pass->kept != NULL][pass->diagonal],
                      &it);
    if (!pass->diagonal)
        it.sums[HS_CG_RR] = it.sums[HS_CG_RZ];
    for (int n = 0; n < HS_CG_SUMS && pass->dots; n++)
        add_to_sum(at, n, it.sums[n]);
}

void HS_PER_ISA(hs_install_cg)(hs_kernels *table) {
    table->cg_pass = cg_pass;
}
