// An operation's bytes are those that the solvers' costs count. Its stencils are its share of their
// applications of A, so a pass that applies none has a fraction of one.
#include "kernels/modelled/modelled.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static hs_modelled_core core;

// ---- Memory

// Sums and the solvers' states are real. Anything larger is a field: an address of its own, at
// which any access would fault.
static const size_t SCALAR_BYTES = 2 * sizeof(hs_sstep_state);

static void *allocate(size_t bytes, bool huge_pages) {
    enum { ADDRESSES = 1 << 24, APART = 16 };
    static char *next, *end;
    (void)huge_pages;
    if (bytes <= SCALAR_BYTES)
        return calloc(bytes, 1);
    if (next == end) {
        char *range = mmap(NULL, ADDRESSES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (range == MAP_FAILED)
            return NULL;
        next = range;
        end = range + ADDRESSES;
    }
    next += APART;
    return next - APART;
}

static void release(void *memory, size_t bytes) {
    if (bytes <= SCALAR_BYTES)
        free(memory);
}

static void touch(void *memory, size_t bytes) {
    (void)memory;
    core.spend((double)bytes * fmax(core.usual.byte, core.packed_byte));
}

static void clear(void *memory, size_t bytes) {
    memset(memory, 0, bytes);
}

static void copy(void *to, const void *from, size_t bytes) {
    memcpy(to, from, bytes);
}

static void nothing(void) {
}

static bool never(void) {
    return false;
}

static size_t cache_bytes(void) {
    return (size_t)core.cache;
}

// ---- Costs

// The box's extents with so many more layers, as far as the mesh goes.
static void grow(const hs_region *at, double layers, double extent[3]) {
    for (int d = 0; d < 3; d++)
        extent[d] = (double)hs_box_extent(at->box, d) +
                    layers * ((at->box.lo[d] > 0) + (at->box.hi[d] < at->tile->mesh[d]));
}

static double byte_price(const hs_prices *prices, const hs_tile *tile) {
    return (double)hs_box_cells(tile->box) > prices->cached_cells ? prices->byte : 0;
}

// `bytes` and `stencils` are for each cell. A pass of several steps starts `margin` layers beyond
// its box and loses one with each step, so on average it computes half of them.
static void pass_at(const hs_prices *prices, const hs_region *at, double bytes, double stencils,
                    int margin) {
    if (hs_box_empty(at->box))
        return;
    double read[3], computed[3];
    grow(at, margin, read);
    grow(at, margin / 2.0, computed);
    const double rows = stencils * computed[1] * computed[2];
    core.spend(fmax(bytes * read[0] * read[1] * read[2] * byte_price(prices, at->tile),
                    rows * (computed[0] * prices->stencil + prices->row)));
}

static void pass(const hs_region *at, double bytes, double stencils) {
    pass_at(&core.usual, at, bytes, stencils, 0);
}

// However short a row is, it takes a cache line.
static void copy_rows(const hs_region *at, size_t cell_bytes) {
    enum { LINE = 64 };
    const int64_t row = hs_max(hs_box_extent(at->box, 0) * (int64_t)cell_bytes, LINE);
    const int64_t bytes = row * hs_box_extent(at->box, 1) * hs_box_extent(at->box, 2);
    core.spend((double)bytes * fmax(byte_price(&core.usual, at->tile), core.packed_byte));
}

// ---- Operations. Their signatures are the table's.

#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(readability-non-const-parameter,misc-unused-parameters)

static void pack(const hs_region *at, size_t cell_bytes, const void *from, void *to) {
    copy_rows(at, cell_bytes);
}

static void fill(const hs_region *at, float value, float *x) {
    pass(at, 4, 0.125);
}

static void axpby(const hs_region *at, double a, const double *x, double b, double *y) {
    pass(at, 24, 0.25);
}

static void dot(const hs_region *at, const double *x, const double *y) {
    pass(at, 16, 0.25);
}

// Each partner lies in a cache line of its own.
static void mix(const hs_region *at, double fraction, hs_pairing pairing, const double *whole,
                double *u) {
    pass(at, 16 + 64, 1);
}

static void apply(const hs_region *at, const hs_operator *A, const double *x, double *y) {
    pass(at, 24, 0.4);
}

static void residual(const hs_region *at, const hs_operator *A, const double *b, const double *u,
                     double *r) {
    pass(at, r ? 32 : 24, 1);
}

static void precondition(const hs_region *at, const hs_operator *A, hs_preconditioner M,
                         const double *r, double *z) {
    pass(at, 24, 1);
}

static void descend(const hs_region *at, double alpha, const double *p, const double *w, double *u,
                    double *r) {
    pass(at, 48, 0.35);
}

static void pipe_update(const hs_region *at, const hs_pipe_update *update) {
    pass(at, 80, 1.2);
}

static void cg_pass(const hs_region *at, const hs_operator *A, const hs_cg_pass *it) {
    const double phases = it->update + it->dots;
    const double bytes = it->update ? 32 + (it->u ? 16 : 0) : 24;
    if (it->kept)
        pass_at(&core.kept, at, bytes + 8 * phases, phases / 2, 0);
    else
        pass(at, bytes, phases);
}

static void sstep_moments(const hs_region *at, const hs_operator *A, const hs_sstep *block) {
    pass_at(&core.usual, at, 24, 2 * block->depth, block->depth - 1);
}

static void sstep_iterate(const hs_region *at, const hs_operator *A, const hs_sstep *block) {
    if (!block->state->stopped)
        pass_at(&core.usual, at, 56, block->state->steps, block->state->steps - 1);
}

static void operator_dots(const hs_region *at, const hs_operator *A, const float *z,
                          const double *p) {
    pass(at, p ? 20 : 12, 1);
}

static void pcg_step(const hs_region *at, const hs_operator *A, const hs_pcg_step *step) {
    pass(at, (step->turn ? 12 : 0) + (step->descend ? 36 : 0) + (step->u ? 16 : 0),
         step->descend ? 2 : 0.5);
}

static void relax_runs(const hs_region *at, const hs_operator *A, double momentum, double weight,
                       const double *b, const double *x, double *x_old) {
    pass(at, 40, 2);
}

static void relax(const hs_region *at, const hs_stencil *A, const hs_relaxation *how) {
    const int dims = at->tile->dims;
    const double fields = dims + !!A->mass + 2 + !!how->from + !!how->from_old + !!how->to_old +
                          (how->coarse ? 1.0 / (1 << dims) : 0);
    pass_at(&core.usual, at, fields * (A->single ? 4 : 8), how->steps + !!how->coarse_b,
            hs_relax_reach(how->steps - 1, false, how->coarse_b));
}

static void assemble(const hs_region *at, const hs_operator *A, const hs_stencil *stencil) {
    pass(at, 8 + at->tile->dims * (stencil->single ? 4 : 8), 2);
}

static void coarsen(const hs_region *at, const hs_tile *fine_tile, const hs_stencil *fine,
                    const int shift[3], const hs_stencil *coarse) {
    const int fine_cells = 1 << (shift[0] + shift[1] + shift[2]);
    pass(at, 4 * (at->tile->dims + 1) * (fine_cells + 1), 2 * fine_cells);
}

static void count_gaps(const hs_region *at, const hs_stencil *A) {
    pass(at, 4 * at->tile->dims, 2);
}

// With sums of zero, the mesh alone settles how a level of multigrid is coarsened.
static void stiffness(const hs_region *at, const hs_stencil *A, int axis) {
    count_gaps(at, A);
}

static void coarsen_along(const hs_region *at, const hs_halving *halving,
                          const hs_stencil *coarse) {
    pass(at, 12 * (at->tile->dims + 1), 8);
}

static void restrict_along(const hs_region *at, const hs_halving *halving, const float *b,
                           const float *x, float *coarse_b) {
    pass(at, 20 + (x ? 8 * (at->tile->dims + 1) : 0), x ? 4 : 2);
}

static void prolong_along(const hs_region *at, const hs_halving *halving, const float *coarse_x,
                          bool adds, float *x) {
    pass(at, adds ? 14 : 10, 1);
}

// NOLINTEND(readability-non-const-parameter,misc-unused-parameters)

static void advance_block(hs_sstep_state *state, int depth) {
    hs_sstep_advance(state, depth);
}

const hs_kernels *hs_modelled_kernels(const hs_modelled_core *given, hs_error *error) {
    static hs_kernels table;
    core = *given;
#define ENTRY(name) .name = (name),
    // clang-format off
    table = (hs_kernels){
        .name = "modelled", .tuning = hs_cpu_tuning,
        ENTRY(cache_bytes) ENTRY(allocate) ENTRY(touch) ENTRY(release) ENTRY(clear)
        .allocate_staging = malloc, .release_staging = free,
        .upload = copy, .download = copy, .wait = nothing, .busy = never,
        ENTRY(pack) .unpack = pack, ENTRY(fill) ENTRY(axpby) ENTRY(dot) ENTRY(mix) ENTRY(apply)
        ENTRY(residual) ENTRY(precondition) ENTRY(assemble) ENTRY(coarsen)
        HS_WEIGHTED_OPERATIONS(ENTRY) HS_FUSED_OPERATIONS(ENTRY)
        .sstep_advance = advance_block};
    // clang-format on
    return hs_kernels_complete(&table, error);
}
