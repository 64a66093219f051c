// CG around a single-precision preconditioner.
#include "kernels/cpu/simd/bypass.h"
#include "kernels/cpu/simd/compact.h"
#include "kernels/cpu/simd/phases.h"

enum { WITH_P = 1 };

typedef struct {
    compact A;
    const float *z;
    const double *p;
    carry row;
    vec zz, zp, pp;
} energies;

HS_INLINE void operator_dots_at(void *context, spot here) {
    energies *it = context;
    const star faces = faces_of(&it->A, &it->row.c, here);
    const star p = here.variant & WITH_P ? star_of(&it->A, it->p, &it->row.x, here) : (star){0};
    if (it->A.streams) {
        fetch_ahead(&it->A, it->A.c + here.n);
        fetch_ahead(&it->A, it->z + here.n);
    }
    const vec z = load_single(it->z + here.n);
    vec zz = z * z, zp = z * p.centre, pp = p.centre * p.centre;
    EACH_AXIS (d, here.dims) {
        const vec face = it->A.scale[d] * faces.lo[d], p_rise = p.centre - p.lo[d];
        const vec z_rise = z - load_single(it->z + here.n - (d == 0 ? 1 : it->A.stride[d]));
        zz += face * z_rise * z_rise;
        zp += face * z_rise * p_rise;
        pp += face * p_rise * p_rise;
    }
    it->zz += first_lanes(zz, here.lanes);
    if (here.variant & WITH_P) {
        it->zp += first_lanes(zp, here.lanes);
        it->pp += first_lanes(pp, here.lanes);
    }
}

static void operator_dots(const hs_region *at, const hs_operator *A, const float *z,
                          const double *p) {
    energies it = {compact_of(at, A), z, .p = p};
    it.A.ahead *= 3; // It reads few fields and does little, so it gets there sooner.
    if (p) {
        walk_stencil(operator_dots_at, &it, at, WITH_P);
        add_to_sum(at, 1, it.zp);
        add_to_sum(at, 2, it.pp);
    } else {
        walk_stencil(operator_dots_at, &it, at, 0);
    }
    add_to_sum(at, 0, it.zz);
}

typedef struct {
    compact A;
    hs_pcg_step step;
    bool bypass;
    carry row;
    vec sum;
} operands;

HS_INLINE void turn_at(void *context, spot here) {
    const operands *it = context;
    const hs_pcg_step *step = &it->step;
    if (!here.fetched) {
        fetch_ahead(&it->A, step->z + here.n);
        fetch_ahead(&it->A, step->p + here.n);
        if (step->u)
            fetch_ahead(&it->A, step->u + here.n);
    }
    const vec p_old = load(step->p + here.n);
    const vec p = step->a * load_single(step->z + here.n) + step->b * p_old;
    store(step->p + here.n, p, here.lanes);
    if (step->u)
        store(step->u + here.n, load(step->u + here.n) + step->alpha_old * p_old + step->alpha * p,
              here.lanes);
}

HS_INLINE void narrow(operands *it, vec r, spot here) {
    store_single_result(it->step.narrow + here.n, it->step.scale * r, here.lanes, it->bypass);
    it->sum += first_lanes(r * r, here.lanes);
}

HS_INLINE void descend_at(void *context, spot here) {
    operands *it = context;
    const hs_pcg_step *step = &it->step;
    if (!here.fetched) {
        fetch_star(&it->A, it->A.c, here);
        fetch_ahead(&it->A, step->r + here.n);
        if (!it->bypass)
            fetch_ahead(&it->A, step->narrow + here.n);
    }
    const star p = star_of(&it->A, step->p, &it->row.x, here);
    const vec w = product(&it->A, faces_of(&it->A, &it->row.c, here), p, &it->row.flow, here);
    const vec r = load(step->r + here.n) - step->alpha * w;
    store(step->r + here.n, r, here.lanes);
    narrow(it, r, here);
}

// A descent with alpha = 0, which needs neither p nor A.
HS_INLINE void stay_at(void *context, spot here) {
    operands *it = context;
    narrow(it, load(it->step.r + here.n), here);
}

HS_INLINE void step_box(operands *shared, const hs_tile *tile, hs_box box, int dims,
                        unsigned variant) {
    operands it = *shared; // a local copy can stay in registers
    walk_phases(turn_at, descend_at, &it, tile, box, dims, variant);
    shared->sum = it.sum;
}

DEFINE_PHASES(step_phases, step_box, 0)

static void pcg_step(const hs_region *at, const hs_operator *A, const hs_pcg_step *step) {
    operands it = {compact_of(at, A), .step = *step, .bypass = should_bypass(at->tile, at->box)};
    if (!step->turn && step->alpha == 0)
        walk_cells(stay_at, &it, at, 0);
    else
        hs_cpu_run_phases(at, step->turn, step->descend, step_phases, &it);
    finish_bypass();
    add_to_sum(at, 0, it.sum);
}

void HS_PER_ISA(hs_install_pcg)(hs_kernels *table) {
    table->operator_dots = operator_dots;
    table->pcg_step = pcg_step;
}
