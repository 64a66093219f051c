#include "kernels/fork_join.h"

#include "kernels/unfused.h"

#include <string.h>

// A smaller box is done sooner by one thread than a region can fork and join.
enum { FEWEST_CELLS = 2048 };

// An operation and its arguments, on their way to the threads.
typedef struct call {
    void (*on_slab)(const struct call *c, const hs_region *at);
    int sums;        // how many it adds
    bool dense;      // its slabs lie one after another in a buffer
    bool whole_runs; // no cut may part a run of jac_block
    bool two_phases; // the second reads what the first writes, in the next slab too
    bool skips_first, skips_second;

    const hs_operator *A;
    double a, b;
    const void *in[3];
    void *out[2];
    const void *more; // the one argument of another type

    const hs_kernels *serial;
    const hs_thread_pool *threads;
    const hs_region *at;
    int axis; // of the cuts
} call;

static const hs_fork_join *entered(void) {
    return (const hs_fork_join *)hs_kernels_entered();
}

// Planes if there are enough, and always if the slabs must lie one after another.
static int choose_axis(const call *c) {
    const int64_t rows = hs_box_extent(c->at->box, 1), planes = hs_box_extent(c->at->box, 2);
    return planes > 1 && (c->dense || planes >= c->threads->count || planes >= rows) ? 2 : 1;
}

static int64_t cut(const call *c, int thread) {
    const int64_t lo = c->at->box.lo[c->axis], hi = c->at->box.hi[c->axis];
    const int64_t even = lo + (hi - lo) * thread / c->threads->count;
    if (c->axis == 2 || !c->whole_runs || thread == 0 || thread == c->threads->count)
        return even;
    const int64_t first = c->at->tile->box.lo[1];
    return hs_min(first + hs_round_up(even - first, HS_RUN), hi);
}

static void run_slices(call c, hs_region at, int64_t lo, int64_t hi, bool first, bool second) {
    at.box = hs_box_slice(at.box, c.axis, lo, hi);
    c.skips_first = !first;
    c.skips_second = !second;
    c.on_slab(&c, &at);
}

// The second phase reads one slice into the next slab, so the edges take the first phase early.
static void run_phases(const call *c, hs_region at, int thread) {
    const int64_t first = at.box.lo[c->axis], last = hs_max(at.box.hi[c->axis] - 1, first + 1);
    run_slices(*c, at, first, first + 1, true, false);
    run_slices(*c, at, last, last + 1, true, false);
    c->threads->barrier(c->threads->context, thread);
    run_slices(*c, at, first + 1, last, true, true);
    run_slices(*c, at, first, first + 1, false, true);
    run_slices(*c, at, last, last + 1, false, true);
}

static void run_slab(void *argument, int thread) {
    const call *c = argument;
    hs_region at = {.tile = c->at->tile,
                    .box = hs_box_slice(c->at->box, c->axis, cut(c, thread), cut(c, thread + 1))};
    if (c->sums) {
        at.sums = c->threads->sums(c->threads->context, thread);
        memset(at.sums, 0, (size_t)c->sums * sizeof(double));
    }
    if (c->two_phases)
        run_phases(c, at, thread);
    else if (!hs_box_empty(at.box))
        c->on_slab(c, &at);
}

static void spread(const hs_region *at, call c) {
    const hs_thread_pool *threads = c.threads = &entered()->threads;
    c.serial = entered()->serial;
    c.at = at;
    c.axis = choose_axis(&c);
    if (hs_box_cells(at->box) < FEWEST_CELLS || hs_box_extent(at->box, c.axis) < 2) {
        c.on_slab(&c, at);
        return;
    }
    if (!at->sums)
        c.sums = 0;
    threads->fork(threads->context, run_slab, &c);
    for (int thread = 0; thread < threads->count && c.sums; thread++) {
        const double *sums = threads->sums(threads->context, thread);
        for (int n = 0; n < c.sums; n++)
            at->sums[n] += sums[n];
    }
}

// ---- Each operation: what a thread does with its slab, and the entry that packs the arguments

// Where a slab starts in the dense buffer of the whole box.
static size_t dense_offset(const call *c, const hs_region *slab) {
    const hs_box before = hs_box_slice(c->at->box, c->axis, INT64_MIN, slab->box.lo[c->axis]);
    return (size_t)hs_box_cells(before) * *(const size_t *)c->more;
}

static void pack_slab(const call *c, const hs_region *at) {
    c->serial->pack(at, *(const size_t *)c->more, c->in[0],
                    (char *)c->out[0] + dense_offset(c, at));
}
static void pack(const hs_region *at, size_t cell_bytes, const void *field, void *buffer) {
    spread(at,
           (call){pack_slab, .dense = true, .more = &cell_bytes, .in = {field}, .out = {buffer}});
}

static void unpack_slab(const call *c, const hs_region *at) {
    c->serial->unpack(at, *(const size_t *)c->more, (const char *)c->in[0] + dense_offset(c, at),
                      c->out[0]);
}
static void unpack(const hs_region *at, size_t cell_bytes, const void *buffer, void *field) {
    spread(at,
           (call){unpack_slab, .dense = true, .more = &cell_bytes, .in = {buffer}, .out = {field}});
}

static void fill_slab(const call *c, const hs_region *at) {
    c->serial->fill(at, (float)c->a, c->out[0]);
}
static void fill(const hs_region *at, float value, float *x) {
    spread(at, (call){fill_slab, .a = value, .out = {x}});
}

static void axpby_slab(const call *c, const hs_region *at) {
    c->serial->axpby(at, c->a, c->in[0], c->b, c->out[0]);
}
static void axpby(const hs_region *at, double a, const double *x, double b, double *y) {
    spread(at, (call){axpby_slab, .a = a, .b = b, .in = {x}, .out = {y}});
}

static void dot_slab(const call *c, const hs_region *at) {
    c->serial->dot(at, c->in[0], c->in[1]);
}
static void dot(const hs_region *at, const double *x, const double *y) {
    spread(at, (call){dot_slab, .sums = 1, .in = {x, y}});
}

static void mix_slab(const call *c, const hs_region *at) {
    c->serial->mix(at, c->a, *(const hs_pairing *)c->more, c->in[0], c->out[0]);
}
static void mix(const hs_region *at, double fraction, hs_pairing pairing, const double *whole,
                double *u) {
    spread(at, (call){mix_slab, .a = fraction, .more = &pairing, .in = {whole}, .out = {u}});
}

static void apply_slab(const call *c, const hs_region *at) {
    c->serial->apply(at, c->A, c->in[0], c->out[0]);
}
static void apply(const hs_region *at, const hs_operator *A, const double *x, double *y) {
    spread(at, (call){apply_slab, .sums = 1, .A = A, .in = {x}, .out = {y}});
}

static void residual_slab(const call *c, const hs_region *at) {
    c->serial->residual(at, c->A, c->in[0], c->in[1], c->out[0]);
}
static void residual(const hs_region *at, const hs_operator *A, const double *b, const double *u,
                     double *r) {
    spread(at, (call){residual_slab, .sums = 2, .A = A, .in = {b, u}, .out = {r}});
}

static void precondition_slab(const call *c, const hs_region *at) {
    c->serial->precondition(at, c->A, *(const hs_preconditioner *)c->more, c->in[0], c->out[0]);
}
static void precondition(const hs_region *at, const hs_operator *A, hs_preconditioner M,
                         const double *r, double *z) {
    spread(at, (call){precondition_slab, .sums = 1, .whole_runs = true, .A = A, .more = &M,
                      .in = {r}, .out = {z}});
}

static void assemble_slab(const call *c, const hs_region *at) {
    c->serial->assemble(at, c->A, c->more);
}
static void assemble(const hs_region *at, const hs_operator *A, const hs_stencil *stencil) {
    spread(at, (call){assemble_slab, .A = A, .more = stencil});
}

static void coarsen_slab(const call *c, const hs_region *at) {
    c->serial->coarsen(at, c->in[0], c->in[1], c->in[2], c->more);
}
static void coarsen(const hs_region *at, const hs_tile *fine_tile, const hs_stencil *fine,
                    const int shift[3], const hs_stencil *coarse) {
    spread(at, (call){coarsen_slab, .in = {fine_tile, fine, shift}, .more = coarse});
}

static void count_gaps_slab(const call *c, const hs_region *at) {
    c->serial->count_gaps(at, c->in[0]);
}
static void count_gaps(const hs_region *at, const hs_stencil *A) {
    spread(at, (call){count_gaps_slab, .sums = 1, .in = {A}});
}

static void stiffness_slab(const call *c, const hs_region *at) {
    c->serial->stiffness(at, c->in[0], *(const int *)c->more);
}
static void stiffness(const hs_region *at, const hs_stencil *A, int axis) {
    spread(at, (call){stiffness_slab, .sums = 2, .in = {A}, .more = &axis});
}

static void coarsen_along_slab(const call *c, const hs_region *at) {
    c->serial->coarsen_along(at, c->more, c->in[0]);
}
static void coarsen_along(const hs_region *at, const hs_halving *halving,
                          const hs_stencil *coarse) {
    spread(at, (call){coarsen_along_slab, .more = halving, .in = {coarse}});
}

static void restrict_along_slab(const call *c, const hs_region *at) {
    c->serial->restrict_along(at, c->more, c->in[0], c->in[1], c->out[0]);
}
static void restrict_along(const hs_region *at, const hs_halving *halving, const float *b,
                           const float *x, float *coarse_b) {
    spread(at, (call){restrict_along_slab, .more = halving, .in = {b, x}, .out = {coarse_b}});
}

static void prolong_along_slab(const call *c, const hs_region *at) {
    c->serial->prolong_along(at, c->more, c->in[0], *(const bool *)c->in[1], c->out[0]);
}
static void prolong_along(const hs_region *at, const hs_halving *halving, const float *coarse_x,
                          bool adds, float *x) {
    spread(at, (call){prolong_along_slab, .more = halving, .in = {coarse_x, &adds}, .out = {x}});
}

static void convert_slab(const call *c, const hs_region *at) {
    c->serial->convert(at, *(const bool *)c->more, c->a, c->in[0], c->out[0]);
}
static void convert(const hs_region *at, bool narrows, double a, const void *x, void *y) {
    spread(at, (call){convert_slab, .more = &narrows, .a = a, .in = {x}, .out = {y}});
}

static void apply_diagonal_slab(const call *c, const hs_region *at) {
    c->serial->apply_diagonal(at, c->A, c->in[0], c->out[0]);
}
static void apply_diagonal(const hs_region *at, const hs_operator *A, const double *x, double *y) {
    spread(at, (call){apply_diagonal_slab, .A = A, .in = {x}, .out = {y}});
}

static void relax_step_slab(const call *c, const hs_region *at) {
    c->serial->relax_step(at, c->in[0], c->more);
}
static void relax_step(const hs_region *at, const hs_stencil *A, const hs_relaxation *how) {
    spread(at, (call){relax_step_slab, .sums = 1, .in = {A}, .more = how});
}

static void prolong_slab(const call *c, const hs_region *at) {
    c->serial->prolong(at, c->more);
}
static void prolong(const hs_region *at, const hs_relaxation *how) {
    spread(at, (call){prolong_slab, .more = how});
}

static void restrict_residual_slab(const call *c, const hs_region *at) {
    c->serial->restrict_residual(at, c->in[0], c->in[1], c->more);
}
static void restrict_residual(const hs_region *at, const hs_tile *fine_tile, const hs_stencil *A,
                              const hs_relaxation *how) {
    spread(at, (call){restrict_residual_slab, .in = {fine_tile, A}, .more = how});
}

static void descend_slab(const call *c, const hs_region *at) {
    c->serial->descend(at, c->a, c->in[0], c->in[1], c->out[0], c->out[1]);
}
static void descend(const hs_region *at, double alpha, const double *p, const double *w, double *u,
                    double *r) {
    spread(at, (call){descend_slab, .sums = 1, .a = alpha, .in = {p, w}, .out = {u, r}});
}

static void pipe_update_slab(const call *c, const hs_region *at) {
    c->serial->pipe_update(at, c->more);
}
static void pipe_update(const hs_region *at, const hs_pipe_update *update) {
    spread(at, (call){pipe_update_slab, .sums = HS_CG_SUMS, .more = update});
}

static void cg_pass_slab(const call *c, const hs_region *at) {
    hs_cg_pass pass = *(const hs_cg_pass *)c->more;
    pass.update &= !c->skips_first;
    pass.dots &= !c->skips_second;
    c->serial->cg_pass(at, c->A, &pass);
}
static void cg_pass(const hs_region *at, const hs_operator *A, const hs_cg_pass *pass) {
    spread(at, (call){cg_pass_slab, .sums = pass->dots ? HS_CG_SUMS : 0,
                      .two_phases = pass->update && pass->dots, .A = A, .more = pass});
}

static void relax_runs_slab(const call *c, const hs_region *at) {
    c->serial->relax_runs(at, c->A, c->a, c->b, c->in[0], c->in[1], c->out[0]);
}
static void relax_runs(const hs_region *at, const hs_operator *A, double momentum, double weight,
                       const double *b, const double *x, double *x_old) {
    spread(at, (call){relax_runs_slab, .whole_runs = true, .A = A, .a = momentum, .b = weight,
                      .in = {b, x}, .out = {x_old}});
}

static void operator_dots_slab(const call *c, const hs_region *at) {
    c->serial->operator_dots(at, c->A, c->in[0], c->in[1]);
}
static void operator_dots(const hs_region *at, const hs_operator *A, const float *z,
                          const double *p) {
    spread(at, (call){operator_dots_slab, .sums = p ? 3 : 1, .A = A, .in = {z, p}});
}

static void pcg_step_slab(const call *c, const hs_region *at) {
    hs_pcg_step step = *(const hs_pcg_step *)c->more;
    step.turn &= !c->skips_first;
    step.descend &= !c->skips_second;
    c->serial->pcg_step(at, c->A, &step);
}
static void pcg_step(const hs_region *at, const hs_operator *A, const hs_pcg_step *step) {
    spread(at, (call){pcg_step_slab, .sums = 1, .two_phases = step->turn && step->descend, .A = A,
                      .more = step});
}

static void relax_slab(const call *c, const hs_region *at) {
    c->serial->relax(at, c->in[0], c->more);
}
static void relax(const hs_region *at, const hs_stencil *A, const hs_relaxation *how) {
    spread(at, (call){relax_slab, .sums = 1, .in = {A}, .more = how});
}

static void sstep_moments_slab(const call *c, const hs_region *at) {
    c->serial->sstep_moments(at, c->A, c->more);
}
static void sstep_moments(const hs_region *at, const hs_operator *A, const hs_sstep *block) {
    spread(at,
           (call){sstep_moments_slab, .sums = hs_sstep_sums(block->depth), .A = A, .more = block});
}

static void sstep_iterate_slab(const call *c, const hs_region *at) {
    c->serial->sstep_iterate(at, c->A, c->more);
}
static void sstep_iterate(const hs_region *at, const hs_operator *A, const hs_sstep *block) {
    spread(at, (call){sstep_iterate_slab, .A = A, .more = block});
}

// ---- The table

static size_t cache_bytes(void) {
    return entered()->serial->cache_bytes() * (size_t)entered()->threads.count;
}

static void enter(void *fork_join, int thread) {
    (void)thread;
    hs_kernels_enter(fork_join);
}

// An operation with no entry above is an error at compile time, and so cannot run on one thread
// unnoticed. A stand-in for a fused operation stays as it is: each of its parts is a region.
#define SPREAD(name)                                                                               \
    table->name = table->name && table->name != hs_unfused.name ? (name) : table->name;

void hs_fork_join_enter(hs_fork_join *fork_join) {
    hs_kernels *table = &fork_join->table;
    *table = *fork_join->serial;
    table->cache_bytes = table->cache_bytes ? cache_bytes : NULL;
    HS_REQUIRED_OPERATIONS(SPREAD)
    HS_PART_OPERATIONS(SPREAD)
    HS_FUSED_OPERATIONS(SPREAD)
    fork_join->threads.fork(fork_join->threads.context, enter, fork_join);
}
