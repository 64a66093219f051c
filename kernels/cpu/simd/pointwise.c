// Operations in which a cell needs no neighbour.
#include "kernels/cpu/simd/bypass.h"
#include "kernels/cpu/simd/walk.h"

enum { READS_Y = 1 };

typedef struct {
    vec a, b;
    const double *x;
    double *y;
    bool bypass;
} axpby_operands;

HS_INLINE void axpby_at(void *context, spot here) {
    const axpby_operands *it = context;
    vec sum = it->a * load(it->x + here.n);
    if (here.variant & READS_Y)
        sum += it->b * load(it->y + here.n);
    store_result(it->y + here.n, sum, here.lanes, it->bypass);
}

static void axpby(const hs_region *at, double a, const double *x, double b, double *y) {
    axpby_operands it = {splat(a), splat(b), x, y, b == 0 && should_bypass(at->tile, at->box)};
    if (b == 0)
        walk_cells(axpby_at, &it, at, 0);
    else
        walk_cells(axpby_at, &it, at, READS_Y);
    finish_bypass();
}

typedef struct {
    const double *x, *y;
    vec sum, lost;
} dot_product;

// Knuth's two-sum recovers what each addition rounds away.
HS_INLINE void dot_at(void *context, spot here) {
    dot_product *it = context;
    const vec x = load(it->x + here.n);
    const vec term = first_lanes(it->y ? x * load(it->y + here.n) : x, here.lanes);
    const vec sum = it->sum + term, added = sum - it->sum;
    it->lost += (it->sum - (sum - added)) + (term - added);
    it->sum = sum;
}

static void dot(const hs_region *at, const double *x, const double *y) {
    dot_product it = {.x = x, .y = y};
    walk_cells(dot_at, &it, at, 0);
    add_to_sum(at, 0, it.sum + it.lost);
}

typedef struct {
    vec alpha;
    const double *p, *w;
    double *u, *r;
    vec rr;
} descent;

HS_INLINE void descend_at(void *context, spot here) {
    descent *it = context;
    const int64_t n = here.n;
    const vec u = load(it->u + n) + it->alpha * load(it->p + n);
    const vec r = load(it->r + n) - it->alpha * load(it->w + n);
    store(it->u + n, u, here.lanes);
    store(it->r + n, r, here.lanes);
    it->rr += first_lanes(r * r, here.lanes);
}

static void descend(const hs_region *at, double alpha, const double *p, const double *w, double *u,
                    double *r) {
    descent it = {splat(alpha), p, w, u, r, splat(0)};
    walk_cells(descend_at, &it, at, 0);
    add_to_sum(at, 0, it.rr);
}

typedef struct {
    hs_pipe_update of;
    vec rr, ps, rs, ss;
} pipe_step;

HS_INLINE void pipe_update_at(void *context, spot here) {
    pipe_step *it = context;
    const hs_pipe_update *of = &it->of;
    const int64_t n = here.n;
    const vec p_old = load(of->p + n), s_old = load(of->s + n);
    const vec u = load(of->u + n) + of->alpha * p_old;
    const vec p = (load(of->z + n) - of->alpha * load(of->t + n)) + of->beta * p_old;
    const vec r = load(of->r + n) - of->alpha * s_old;
    const vec s = (load(of->az + n) - of->alpha * load(of->at + n)) + of->beta * s_old;
    store(of->u + n, u, here.lanes);
    store(of->p + n, p, here.lanes);
    store(of->r + n, r, here.lanes);
    store(of->s + n, s, here.lanes);
    it->rr += first_lanes(r * r, here.lanes);
    it->ps += first_lanes(p * s, here.lanes);
    it->rs += first_lanes(r * s, here.lanes);
    it->ss += first_lanes(s * s, here.lanes);
}

static void pipe_update(const hs_region *at, const hs_pipe_update *update) {
    pipe_step it = {.of = *update};
    walk_cells(pipe_update_at, &it, at, 0);
    add_to_sum(at, HS_CG_RZ, it.rr);
    add_to_sum(at, HS_CG_PW, it.ps);
    add_to_sum(at, HS_CG_ZW, it.rs);
    add_to_sum(at, HS_CG_WW, it.ss);
    add_to_sum(at, HS_CG_RR, it.rr);
}

void HS_PER_ISA(hs_install_pointwise)(hs_kernels *table) {
    table->tuning.lanes = LANES;
    table->axpby = axpby;
    table->dot = dot;
    table->descend = descend;
    table->pipe_update = pipe_update;
}
