// The kernel table of HS_THREADING_LOOP. Each entry wraps up its arguments, and every thread calls
// the serial kernel on its slab of the box.
#include "comm/threads/loop.h"

#include <string.h>

// A smaller box is done sooner by one thread than a region can fork and join.
enum { FEWEST_CELLS = 2048 };

static const hs_kernels *serial;
static int threads;

typedef enum {
    PACK,
    UNPACK,
    AXPBY,
    DOT,
    DESCEND,
    PIPE_UPDATE,
    MIX,
    APPLY,
    RESIDUAL,
    CG_PASS,
    PRECONDITION,
    RELAX_RUNS,
    ENERGY,
    PCG_STEP,
    FILL,
    ASSEMBLE,
    COARSEN,
    RELAX
} operation;

typedef struct {
    operation operation;
    int sums;        // how many it adds
    bool two_phases; // both of a CG_PASS or a PCG_STEP
    const hs_operator *A;
    double a, b;
    const void *in[3];
    void *out[2];
    const void *more; // the one argument of another type
    const hs_region *at;
    int axis; // of the cuts
} call;

// Where a slab starts in the dense buffer of the whole box.
static size_t dense_offset(const call *c, const hs_region *slab) {
    const hs_box before = hs_box_slice(c->at->box, c->axis, INT64_MIN, slab->box.lo[c->axis]);
    return (size_t)hs_box_cells(before) * *(const size_t *)c->more;
}

static void perform(const call *c, const hs_region *at) {
    const void *const *in = c->in;
    void *const *out = c->out;
    // clang-format off
    switch (c->operation) {
    case PACK:
        serial->pack(at, *(const size_t *)c->more, in[0], (char *)out[0] + dense_offset(c, at));
        break;
    case UNPACK:
        serial->unpack(at, *(const size_t *)c->more, (const char *)in[0] + dense_offset(c, at), out[0]);
        break;
    case AXPBY: serial->axpby(at, c->a, in[0], c->b, out[0]); break;
    case DOT: serial->dot(at, in[0], in[1]); break;
    case DESCEND: serial->descend(at, c->a, in[0], in[1], out[0], out[1]); break;
    case PIPE_UPDATE: serial->pipe_update(at, c->more); break;
    case MIX: serial->mix(at, c->a, *(const hs_pairing *)c->more, in[0], out[0]); break;
    case APPLY: serial->apply(at, c->A, in[0], out[0]); break;
    case RESIDUAL: serial->residual(at, c->A, in[0], in[1], out[0]); break;
    case CG_PASS: serial->cg_pass(at, c->A, c->more); break;
    case PRECONDITION:
        serial->precondition(at, c->A, *(const hs_preconditioner *)c->more, in[0], out[0]);
        break;
    case RELAX_RUNS: serial->relax_runs(at, c->A, c->a, c->b, in[0], in[1], out[0]); break;
    case ENERGY: serial->energy(at, c->A, in[0], in[1]); break;
    case PCG_STEP: serial->pcg_step(at, c->A, c->more); break;
    case FILL: serial->fill(at, (float)c->a, out[0]); break;
    case ASSEMBLE: serial->assemble(at, c->A, c->more); break;
    case COARSEN: serial->coarsen(at, in[0], in[1], in[2], c->more); break;
    case RELAX: serial->relax(at, in[0], c->more); break;
    }
    // clang-format on
}

// Planes if there are enough, and always if the slabs must lie one after another in a buffer.
static int choose_axis(const call *c) {
    const int64_t rows = hs_box_extent(c->at->box, 1), planes = hs_box_extent(c->at->box, 2);
    const bool dense = c->operation == PACK || c->operation == UNPACK;
    return planes > 1 && (dense || planes >= threads || planes >= rows) ? 2 : 1;
}

// Cuts between rows keep the runs of jac_block whole.
static int64_t cut(const call *c, int thread) {
    const int64_t lo = c->at->box.lo[c->axis], hi = c->at->box.hi[c->axis];
    const int64_t even = lo + (hi - lo) * thread / threads;
    const bool runs = c->operation == PRECONDITION || c->operation == RELAX_RUNS;
    if (c->axis == 2 || !runs || thread == 0 || thread == threads)
        return even;
    const int64_t first = c->at->tile->box.lo[1];
    return hs_min(first + hs_round_up(even - first, HS_RUN), hi);
}

static void sweep_slices(const call *c, hs_region at, int64_t lo, int64_t hi, bool first,
                         bool second) {
    at.box = hs_box_slice(at.box, c->axis, lo, hi);
    if (c->operation == CG_PASS) {
        hs_cg_pass sweep = *(const hs_cg_pass *)c->more;
        sweep.update = first;
        sweep.dots = second;
        serial->cg_pass(&at, c->A, &sweep);
    } else {
        hs_pcg_step step = *(const hs_pcg_step *)c->more;
        step.turn = first;
        step.descend = second;
        serial->pcg_step(&at, c->A, &step);
    }
}

// The second phase reads the new direction one slice into the next slab, so the edges go first.
static void sweep_slab(const call *c, hs_region at, int thread) {
    const int64_t first = at.box.lo[c->axis], last = hs_max(at.box.hi[c->axis] - 1, first + 1);
    sweep_slices(c, at, first, first + 1, true, false);
    sweep_slices(c, at, last, last + 1, true, false);
    hs_loop_barrier(thread);
    sweep_slices(c, at, first + 1, last, true, true);
    sweep_slices(c, at, first, first + 1, false, true);
    sweep_slices(c, at, last, last + 1, false, true);
}

static void perform_slab(void *context, int thread) {
    const call *c = context;
    hs_region at = {.tile = c->at->tile,
                    .box = hs_box_slice(c->at->box, c->axis, cut(c, thread), cut(c, thread + 1))};
    if (c->sums)
        at.sums = memset(hs_loop_sums(thread), 0, HS_MAX_SUMS * sizeof(double));
    if (c->two_phases)
        sweep_slab(c, at, thread);
    else if (!hs_box_empty(at.box))
        perform(c, &at);
}

static void spread(const hs_region *at, call c) {
    c.at = at;
    c.axis = choose_axis(&c);
    if (hs_box_cells(at->box) < FEWEST_CELLS || hs_box_extent(at->box, c.axis) < 2) {
        perform(&c, at);
        return;
    }
    if (!at->sums)
        c.sums = 0;
    hs_loop_region(perform_slab, &c);
    for (int thread = 0; thread < threads; thread++)
        for (int n = 0; n < c.sums; n++)
            at->sums[n] += hs_loop_sums(thread)[n];
}

static void pack(const hs_region *at, size_t cell_bytes, const void *field, void *buffer) {
    spread(at, (call){PACK, .more = &cell_bytes, .in = {field}, .out = {buffer}});
}

static void unpack(const hs_region *at, size_t cell_bytes, const void *buffer, void *field) {
    spread(at, (call){UNPACK, .more = &cell_bytes, .in = {buffer}, .out = {field}});
}

static void axpby(const hs_region *at, double a, const double *x, double b, double *y) {
    spread(at, (call){AXPBY, .a = a, .b = b, .in = {x}, .out = {y}});
}

static void dot(const hs_region *at, const double *x, const double *y) {
    spread(at, (call){DOT, .sums = 1, .in = {x, y}});
}

static void descend(const hs_region *at, double alpha, const double *p, const double *w, double *u,
                    double *r) {
    spread(at, (call){DESCEND, .sums = 1, .a = alpha, .in = {p, w}, .out = {u, r}});
}

static void pipe_update(const hs_region *at, const hs_pipe_update *update) {
    spread(at, (call){PIPE_UPDATE, .sums = HS_CG_SUMS, .more = update});
}

static void mix(const hs_region *at, double fraction, hs_pairing pairing, const double *whole,
                double *u) {
    spread(at, (call){MIX, .a = fraction, .more = &pairing, .in = {whole}, .out = {u}});
}

static void apply(const hs_region *at, const hs_operator *A, const double *x, double *y) {
    spread(at, (call){APPLY, .sums = 1, .A = A, .in = {x}, .out = {y}});
}

static void residual(const hs_region *at, const hs_operator *A, const double *b, const double *u,
                     double *r) {
    spread(at, (call){RESIDUAL, .sums = 2, .A = A, .in = {b, u}, .out = {r}});
}

static void cg_pass(const hs_region *at, const hs_operator *A, const hs_cg_pass *sweep) {
    spread(at, (call){CG_PASS, .sums = sweep->dots ? HS_CG_SUMS : 0,
                      .two_phases = sweep->update && sweep->dots, .A = A, .more = sweep});
}

static void precondition(const hs_region *at, const hs_operator *A, hs_preconditioner M,
                         const double *r, double *z) {
    spread(at, (call){PRECONDITION, .sums = 1, .A = A, .more = &M, .in = {r}, .out = {z}});
}

static void relax_runs(const hs_region *at, const hs_operator *A, double momentum, double weight,
                       const double *b, const double *x, double *x_old) {
    spread(at,
           (call){RELAX_RUNS, .A = A, .a = momentum, .b = weight, .in = {b, x}, .out = {x_old}});
}

static void energy(const hs_region *at, const hs_operator *A, const float *z, const double *p) {
    spread(at, (call){ENERGY, .sums = p ? 3 : 1, .A = A, .in = {z, p}});
}

static void pcg_step(const hs_region *at, const hs_operator *A, const hs_pcg_step *step) {
    spread(at, (call){PCG_STEP, .sums = 1, .two_phases = step->turn && step->descend, .A = A,
                      .more = step});
}

static void fill(const hs_region *at, float value, float *x) {
    spread(at, (call){FILL, .a = value, .out = {x}});
}

static void assemble(const hs_region *at, const hs_operator *A, const hs_stencil *stencil) {
    spread(at, (call){ASSEMBLE, .A = A, .more = stencil});
}

static void coarsen(const hs_region *at, const hs_tile *fine_tile, const hs_stencil *fine,
                    const int shift[3], const hs_stencil *coarse) {
    spread(at, (call){COARSEN, .in = {fine_tile, fine, shift}, .more = coarse});
}

static void relax(const hs_region *at, const hs_stencil *A, const hs_relaxation *relaxation) {
    spread(at, (call){RELAX, .sums = 1, .in = {A}, .more = relaxation});
}

static size_t cache_bytes(void) {
    return serial->cache_bytes() * (size_t)threads;
}

const hs_kernels *hs_loop_kernels(const hs_kernels *serial_kernels, int thread_count) {
    static hs_kernels table;
    serial = serial_kernels;
    threads = thread_count;
    table = *serial;
    table.cache_bytes = serial->cache_bytes ? cache_bytes : NULL;
    table.pack = pack;
    table.unpack = unpack;
    table.axpby = axpby;
    table.dot = dot;
    table.descend = descend;
    table.pipe_update = pipe_update;
    table.mix = mix;
    table.apply = apply;
    table.residual = residual;
    table.cg_pass = cg_pass;
    table.precondition = precondition;
    table.relax_runs = relax_runs;
    table.energy = energy;
    table.pcg_step = pcg_step;
    table.fill = fill;
    table.assemble = assemble;
    table.coarsen = coarsen;
    table.relax = relax;
    return &table;
}
