#include "kernels/unfused.h"

static hs_region silent(const hs_region *at) {
    return (hs_region){at->tile, at->box, NULL};
}

// The region, with an operation's sums going to slot `first` and on.
static hs_region summing(const hs_region *at, int first) {
    return (hs_region){at->tile, at->box, at->sums ? at->sums + first : NULL};
}

// The box and so many layers around it, within the mesh.
static hs_region widened(const hs_region *at, int layers) {
    const hs_box box = hs_box_grow(at->box, at->tile->dims, layers);
    return (hs_region){at->tile, hs_box_intersect(box, hs_box_of(at->tile->mesh)), NULL};
}

static double *vector(const hs_region *at, int number) {
    return hs_scratch(at->tile, sizeof(double), number);
}

static void dot_into(const hs_region *at, int slot, const double *x, const double *y) {
    const hs_region into = summing(at, slot);
    if (into.sums)
        hs_kernels_entered()->dot(&into, x, y);
}

// ---- CG

static void descend(const hs_region *at, double alpha, const double *p, const double *w, double *u,
                    double *r) {
    const hs_kernels *k = hs_kernels_entered();
    k->axpby(at, alpha, p, 1, u);
    k->axpby(at, -alpha, w, 1, r);
    dot_into(at, 0, r, r);
}

static void pipe_update(const hs_region *at, const hs_pipe_update *it) {
    const hs_kernels *k = hs_kernels_entered();
    k->axpby(at, it->alpha, it->p, 1, it->u);
    k->axpby(at, 1, it->z, it->beta, it->p);
    k->axpby(at, -it->alpha, it->t, 1, it->p);
    k->axpby(at, -it->alpha, it->s, 1, it->r);
    k->axpby(at, 1, it->az, it->beta, it->s);
    k->axpby(at, -it->alpha, it->at, 1, it->s);
    dot_into(at, HS_CG_RZ, it->r, it->r);
    dot_into(at, HS_CG_PW, it->p, it->s);
    dot_into(at, HS_CG_ZW, it->r, it->s);
    dot_into(at, HS_CG_WW, it->s, it->s);
    dot_into(at, HS_CG_RR, it->r, it->r);
}

static void cg_update(const hs_region *at, const hs_operator *A, const hs_cg_pass *it,
                      const hs_cg_state *cg) {
    const hs_kernels *k = hs_kernels_entered();
    const hs_region box = silent(at);
    double *w = vector(at, 0), *scaled = it->diagonal ? vector(at, 1) : w;
    k->apply(&box, A, it->p, w);
    if (it->diagonal)
        k->precondition(&box, A, HS_JAC_DIAG, w, scaled);
    if (it->u) {
        k->axpby(&box, cg->alpha_old, it->p_old, 1, it->u);
        k->axpby(&box, cg->alpha, it->p, 1, it->u);
    }
    k->axpby(&box, -cg->beta_old, it->p_old, -cg->alpha, scaled);
    k->axpby(&box, 1, it->p, 1, scaled);
    k->axpby(&box, 1, scaled, 0, it->p_new);
    k->axpby(&box, cg->beta, it->p, 1, it->p_new);
}

static void cg_dots(const hs_region *at, const hs_operator *A, const hs_cg_pass *it, double beta) {
    const hs_kernels *k = hs_kernels_entered();
    const hs_region pw = summing(at, HS_CG_PW), ww = summing(at, HS_CG_WW), box = silent(at);
    double *w = vector(at, 0), *z = vector(at, 1), *r = z;
    k->apply(&pw, A, it->p_new, w);
    k->axpby(&box, 1, it->p_new, 0, z);
    k->axpby(&box, -beta, it->p, 1, z);
    dot_into(at, HS_CG_ZW, z, w);
    if (it->diagonal) {
        r = vector(at, 2);
        k->precondition(&ww, A, HS_JAC_DIAG, w, r);
        k->apply_diagonal(&box, A, z, r);
    } else {
        dot_into(at, HS_CG_WW, w, w);
    }
    dot_into(at, HS_CG_RZ, r, z);
    dot_into(at, HS_CG_RR, r, r);
}

static void cg_pass(const hs_region *at, const hs_operator *A, const hs_cg_pass *it) {
    hs_cg_state cg;
    hs_kernels_entered()->download(&cg, it->state, sizeof cg);
    if (it->update && !cg.stopped)
        cg_update(at, A, it, &cg);
    if (it->dots && !cg.stopped)
        cg_dots(at, A, it, cg.beta);
}

static void cg_advance(hs_cg_state *state) {
    const hs_kernels *k = hs_kernels_entered();
    hs_cg_state cg;
    k->download(&cg, state, sizeof cg);
    hs_cg_advance(&cg);
    k->upload(state, &cg, sizeof cg);
}

// ---- s-step CG. Each application of A is a pass, over the cells that the later ones depend on.

// x_old = factor Y x - x_old, or without x_old at the first layer.
static void next_chebyshev(const hs_region *at, const hs_operator *A, const hs_sstep_state *cg,
                           bool first, const double *x, double *x_old) {
    const hs_kernels *k = hs_kernels_entered();
    const double factor = (first ? 1 : 2) / cg->radius;
    double *w = vector(at, 0), *scaled = w;
    k->apply(at, A, x, w);
    if (cg->diagonal)
        k->precondition(at, A, HS_JAC_DIAG, w, scaled = vector(at, 1));
    k->axpby(at, factor * cg->centre, x, first ? 0 : -1, x_old);
    k->axpby(at, -factor, scaled, 1, x_old);
}

// M x, which may lie in scratch field `number`.
static const double *weighted(const hs_region *at, const hs_operator *A, bool diagonal,
                              const double *x, int number) {
    if (!diagonal)
        return x;
    double *Dx = vector(at, number);
    hs_kernels_entered()->apply_diagonal(&(hs_region){at->tile, at->box, NULL}, A, x, Dx);
    return Dx;
}

// Copies p and z to scratch fields 2 and 3, with their ghost cells.
static void copy_inputs(const hs_region *at, const hs_sstep *block, double **p, double **z) {
    const hs_region around = widened(at, block->depth);
    *p = vector(at, 2);
    *z = vector(at, 3);
    hs_kernels_entered()->axpby(&around, 1, block->p, 0, *p);
    hs_kernels_entered()->axpby(&around, 1, block->z, 0, *z);
}

static void sstep_moments(const hs_region *at, const hs_operator *A, const hs_sstep *block) {
    hs_sstep_state cg;
    hs_kernels_entered()->download(&cg, block->state, sizeof cg);
    if (cg.stopped)
        return;
    double *p[2] = {NULL, vector(at, 4)};
    double *z[2] = {NULL, vector(at, 5)};
    copy_inputs(at, block, &p[0], &z[0]);
    for (int j = 0; j < block->depth; j++) {
        const hs_region around = widened(at, block->depth - 1 - j);
        const int now = j % 2, next = 1 - now, slot = HS_LAYER_SUMS * j;
        const bool last = j == block->depth - 1;
        next_chebyshev(&around, A, &cg, j == 0, p[now], p[next]);
        if (!last)
            next_chebyshev(&around, A, &cg, j == 0, z[now], z[next]);
        const double *Mp = weighted(at, A, cg.diagonal, p[now], 0);
        const double *Mz = weighted(at, A, cg.diagonal, z[now], 1);
        dot_into(at, slot + HS_PP, Mp, p[now]);
        dot_into(at, slot + HS_PP_NEXT, Mp, p[next]);
        dot_into(at, slot + HS_PZ, Mz, p[now]);
        dot_into(at, slot + HS_PZ_NEXT, Mz, p[next]);
        dot_into(at, slot + HS_ZZ, Mz, z[now]);
        if (j == 0 && cg.diagonal)
            dot_into(at, HS_LAYER_SUMS * block->depth, Mz, Mz);
        dot_into(at, slot + HS_ZZ_NEXT, last ? weighted(at, A, cg.diagonal, p[next], 0) : Mz,
                 last ? p[next] : z[next]);
    }
}

static void sstep_iterate(const hs_region *at, const hs_operator *A, const hs_sstep *block) {
    const hs_kernels *k = hs_kernels_entered();
    hs_sstep_state cg;
    k->download(&cg, block->state, sizeof cg);
    if (cg.stopped)
        return;
    double *p, *z, *w = vector(at, 0);
    double *scaled = cg.diagonal ? vector(at, 1) : w;
    copy_inputs(at, block, &p, &z);
    for (int n = 0; n < cg.steps; n++) {
        const hs_region around = widened(at, cg.steps - 1 - n);
        k->axpby(at, cg.alpha[n], p, 1, block->u);
        k->apply(&around, A, p, w);
        if (cg.diagonal)
            k->precondition(&around, A, HS_JAC_DIAG, w, scaled);
        k->axpby(&around, -cg.alpha[n], scaled, 1, z);
        k->axpby(&around, 1, z, cg.beta[n], p);
    }
    k->axpby(at, 1, p, 0, block->p_new);
    k->axpby(at, 1, z, 0, block->z_new);
}

static void sstep_advance(hs_sstep_state *state, int depth) {
    hs_sstep_state cg;
    hs_kernels_entered()->download(&cg, state, sizeof cg);
    hs_sstep_advance(&cg, depth);
    hs_kernels_entered()->upload(state, &cg, sizeof cg);
}

// ---- CG around a single-precision preconditioner

static void operator_dots(const hs_region *at, const hs_operator *A, const float *z,
                          const double *p) {
    const hs_kernels *k = hs_kernels_entered();
    const hs_region around = widened(at, 1), pap = summing(at, 2);
    double *wide = vector(at, 0), *product = vector(at, 1);
    k->convert(&around, false, 1, z, wide);
    k->apply(at, A, wide, product);
    if (p) {
        dot_into(at, 1, product, p);
        k->apply(&pap, A, p, product);
    }
}

static void pcg_step(const hs_region *at, const hs_operator *A, const hs_pcg_step *it) {
    const hs_kernels *k = hs_kernels_entered();
    const hs_region box = silent(at);
    double *w = vector(at, 0);
    if (it->turn) {
        if (it->u)
            k->axpby(&box, it->alpha_old, it->p, 1, it->u);
        k->convert(&box, false, it->a, it->z, w);
        k->axpby(&box, 1, w, it->b, it->p);
        if (it->u)
            k->axpby(&box, it->alpha, it->p, 1, it->u);
    }
    if (it->descend) {
        k->apply(&box, A, it->p, w);
        k->axpby(&box, -it->alpha, w, 1, it->r);
        k->convert(&box, true, it->scale, it->r, it->narrow);
        dot_into(at, 0, it->r, it->r);
    }
}

// ---- Relaxation

static void relax_runs(const hs_region *at, const hs_operator *A, double momentum, double weight,
                       const double *b, const double *x, double *x_old) {
    const hs_kernels *k = hs_kernels_entered();
    const hs_region box = silent(at);
    double *r = vector(at, 0), *z = vector(at, 1);
    k->residual(&box, A, b, x, r);
    k->precondition(&box, A, HS_JAC_BLOCK, r, z);
    k->axpby(&box, 1 + momentum, x, -momentum, x_old);
    k->axpby(&box, weight, z, 1, x_old);
}

// The iterates take turns in three scratch fields.
static void *iterate(const hs_region *at, const hs_stencil *A, int number) {
    return hs_scratch(at->tile, A->single ? sizeof(float) : sizeof(double), number % 3);
}

// Each step is a pass, over the cells that the later ones depend on.
static void relax(const hs_region *at, const hs_stencil *A, const hs_relaxation *how) {
    const hs_kernels *k = hs_kernels_entered();
    const int margin = hs_relax_reach(0, false, how->coarse_b);
    hs_relaxation step = *how;
    int used = 0;
    if (hs_box_empty(at->box))
        return;
    if (how->coarse_x) {
        const hs_region around = widened(at, how->steps);
        step.to = iterate(at, A, used++);
        k->prolong(&around, &step);
        step.from = step.to;
    }
    step.steps = 1;
    for (int n = 0; n < how->steps; n++) {
        const hs_region around = widened(at, how->steps - 1 - n + margin);
        const bool last = n == how->steps - 1;
        step.momentum[0] = how->momentum[n];
        step.weight[0] = how->weight[n];
        if (last) {
            step.to = how->to;
            step.to_old = how->to_old;
            k->relax_step(at, A, &step);
        }
        // A restriction reads the last iterate beyond the box, where `to` must not be written.
        if (!last || hs_box_cells(around.box) > hs_box_cells(at->box)) {
            step.to = iterate(at, A, used++);
            step.to_old = NULL;
            k->relax_step(&around, A, &step);
        }
        step.from_old = step.from;
        step.from = step.to;
    }
    if (how->coarse_b)
        k->restrict_residual(&(hs_region){how->coarse, hs_box_coarsen(at->box, how->shift), NULL},
                             at->tile, A, &step);
}

#define ENTRY(name) .name = (name),
const hs_kernels hs_unfused = {HS_FUSED_OPERATIONS(ENTRY) ENTRY(cg_advance) ENTRY(sstep_advance)};
