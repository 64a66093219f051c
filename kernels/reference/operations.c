// The table's operations as launches of the portable kernels.
#include "kernels/reference/portable.h"

#include <limits.h>

#define SHAPE(name, function, sums, rows, flags) {sums, rows},
static const struct { int sums, gpu_rows; } SHAPES[] = {HS_KERNELS(SHAPE)};

// A patch of 64 cells by 4 threads reads few rows twice. A thinner box gets a patch to fit.
static int threads_across(const int64_t extent[3], int rows) {
    int across = 64;
    while (across > 1 && across / 2 >= extent[0])
        across /= 2;
    while (across < HS_GPU_GROUP && (int64_t)HS_GPU_GROUP / across / 2 * rows >= extent[1])
        across *= 2;
    return across;
}

// The registers of CG's pass leave room for only a quarter as many groups at once. Any more would
// run as a second wave, far behind their neighbours, whose rows would have left the cache.
static int groups_for(int kernel, int most_groups) {
    const bool heavy = kernel == HS_KERNEL_CG_PASS || kernel == HS_KERNEL_CG_PASS_WITH_U;
    return heavy ? (int)hs_ceil_div(most_groups, 4) : most_groups;
}

hs_arguments hs_share_out(const hs_launch *launch, bool on_gpu, int most_groups) {
    hs_arguments args = launch->args;
    const int rows = on_gpu ? SHAPES[args.number].gpu_rows : 1, span = on_gpu ? 1 : HS_CPU_SPAN;
    const int across = on_gpu ? threads_across(args.extent, rows) : 1;
    const int down = on_gpu ? HS_GPU_GROUP / across : 1;
    const int64_t columns = hs_ceil_div(args.extent[0], (int64_t)across * span);
    const int64_t lines = hs_ceil_div(args.extent[1], (int64_t)down * rows);
    const int64_t patches = columns * lines * args.extent[2];
    if (patches > INT_MAX - most_groups)
        hs_die("a worker's box is too large for the portable kernels");
    args.threads = (hs_patches){across,
                                down,
                                {(int)columns, (int)lines, (int)args.extent[2]},
                                (int)hs_min(patches, groups_for(args.number, most_groups))};
    return args;
}

static hs_indexing of_tile(const hs_tile *tile) {
    return (hs_indexing){hs_tile_index(tile, 0, 0, 0), {1, tile->stride[1], tile->stride[2]}};
}

// The box's cells one after another, x fastest.
static hs_indexing dense(hs_box box) {
    const int64_t row = hs_box_extent(box, 0), plane = row * hs_box_extent(box, 1);
    return (hs_indexing){-(box.lo[0] + box.lo[1] * row + box.lo[2] * plane), {1, row, plane}};
}

// A may be NULL.
static void launch(const hs_region *at, const hs_operator *A, int kernel, hs_arguments args,
                   hs_operands fields) {
    if (hs_box_empty(at->box))
        return;
    args.number = kernel;
    args.dims = at->tile->dims;
    args.tile = of_tile(at->tile);
    for (int d = 0; d < 3; d++) {
        args.lo[d] = at->box.lo[d];
        args.extent[d] = hs_box_extent(at->box, d);
        args.scale[d] = A ? A->scale[d] : 0;
    }
    hs_kernels_entered()->launch(
        &(hs_launch){args, fields, at->sums, at->sums ? SHAPES[kernel].sums : 0});
}

#define ARGS(...) ((hs_arguments){__VA_ARGS__})
#define FIELDS(...) ((hs_operands){__VA_ARGS__})
#define NO_ARGS ARGS(.flags = 0)

static int flag_if(bool condition, int flag) {
    return condition ? flag : 0;
}

// ---- Copies and vectors

static hs_arguments copying(const hs_region *at, size_t cell_bytes) {
    return ARGS(.other = dense(at->box),
                .flags = flag_if(cell_bytes == sizeof(float), HS_SINGLE_CELLS));
}

static void pack(const hs_region *at, size_t cell_bytes, const void *field, void *buffer) {
    launch(at, NULL, HS_KERNEL_PACK, copying(at, cell_bytes), FIELDS({field}, {buffer}));
}

static void unpack(const hs_region *at, size_t cell_bytes, const void *buffer, void *field) {
    launch(at, NULL, HS_KERNEL_UNPACK, copying(at, cell_bytes), FIELDS({buffer}, {field}));
}

static void fill(const hs_region *at, float value, float *x) {
    launch(at, NULL, HS_KERNEL_FILL, ARGS(.a = {value}), FIELDS(.out = {x}));
}

static void convert(const hs_region *at, bool narrows, double a, const void *x, void *y) {
    launch(at, NULL, HS_KERNEL_CONVERT, ARGS(.a = {a}, .flags = flag_if(narrows, HS_SINGLE_CELLS)),
           FIELDS({x}, {y}));
}

static void axpby(const hs_region *at, double a, const double *x, double b, double *y) {
    launch(at, NULL, HS_KERNEL_AXPBY, ARGS(.a = {a, b}), FIELDS({x, y}, {y}));
}

static void dot(const hs_region *at, const double *x, const double *y) {
    launch(at, NULL, HS_KERNEL_DOT, NO_ARGS, FIELDS(.in = {x, y}));
}

static void mix(const hs_region *at, double fraction, hs_pairing pairing, const double *whole,
                double *u) {
    launch(at, NULL, HS_KERNEL_MIX,
           ARGS(.other = dense(hs_box_of(at->tile->mesh)), .pairing = pairing, .a = {fraction}),
           FIELDS({whole, u}, {u}));
}

static void descend(const hs_region *at, double alpha, const double *p, const double *w, double *u,
                    double *r) {
    launch(at, NULL, HS_KERNEL_DESCEND, ARGS(.a = {alpha}), FIELDS({u, r, p, w}, {u, r}));
}

// ---- The operator in its compact form

static void apply(const hs_region *at, const hs_operator *A, const double *x, double *y) {
    launch(at, A, HS_KERNEL_APPLY, NO_ARGS, FIELDS({A->c, x}, {y}));
}

static void apply_diagonal(const hs_region *at, const hs_operator *A, const double *x, double *y) {
    launch(at, A, HS_KERNEL_APPLY_DIAGONAL, NO_ARGS, FIELDS({A->c, x}, {y}));
}

static void residual(const hs_region *at, const hs_operator *A, const double *b, const double *u,
                     double *r) {
    launch(at, A, HS_KERNEL_RESIDUAL, NO_ARGS, FIELDS({A->c, b, u}, {r}));
}

static void precondition(const hs_region *at, const hs_operator *A, hs_preconditioner M,
                         const double *r, double *z) {
    launch(at, A, M == HS_JAC_BLOCK ? HS_KERNEL_JAC_BLOCK : HS_KERNEL_JAC_DIAG,
           ARGS(.rows = {at->tile->box.lo[1], at->tile->box.hi[1]}), FIELDS({A->c, r}, {z}));
}

static void assemble(const hs_region *at, const hs_operator *A, const hs_stencil *stencil) {
    void *const *face = stencil->face;
    launch(at, A, HS_KERNEL_ASSEMBLE, ARGS(.flags = flag_if(stencil->single, HS_SINGLE_CELLS)),
           FIELDS({A->c}, {face[0], face[1], face[2]}));
}

// ---- CG

static void cg_pass(const hs_region *at, const hs_operator *A, const hs_cg_pass *it) {
    const hs_arguments args = {.flags = flag_if(it->diagonal, HS_BY_DIAGONAL) |
                                        flag_if(it->u, HS_WITH_U)};
    const hs_operands fields = {{A->c, it->state, it->p_old, it->p, it->p_new, it->u},
                                {it->p_new, it->u}};
    if (it->update && it->dots && at->tile->halo >= 2) {
        const int plain = it->u ? HS_KERNEL_CG_PASS_WITH_U : HS_KERNEL_CG_PASS;
        launch(at, A, it->diagonal ? HS_KERNEL_CG_PASS_DIAGONAL : plain, args, fields);
        return;
    }
    if (it->update)
        launch(at, A, HS_KERNEL_CG_UPDATE, args, fields);
    if (it->dots)
        launch(at, A, HS_KERNEL_CG_DOTS, args, fields);
}

static void cg_advance(hs_cg_state *state) {
    const hs_tile one_cell = {.dims = 2, .box.hi = {1, 1, 1}};
    launch(&(hs_region){&one_cell, one_cell.box, NULL}, NULL, HS_KERNEL_CG_ADVANCE, NO_ARGS,
           FIELDS(.out = {state}));
}

static void operator_dots(const hs_region *at, const hs_operator *A, const float *z,
                          const double *p) {
    launch(at, A, HS_KERNEL_OPERATOR_DOTS, ARGS(.flags = flag_if(p, HS_WITH_P)),
           FIELDS(.in = {A->c, z, p}));
}

static void pcg_step(const hs_region *at, const hs_operator *A, const hs_pcg_step *it) {
    if (it->turn)
        launch(
            at, NULL, HS_KERNEL_PCG_TURN,
            ARGS(.a = {it->a, it->b, it->alpha_old, it->alpha}, .flags = flag_if(it->u, HS_WITH_U)),
            FIELDS({it->p, it->u, it->z}, {it->p, it->u}));
    if (it->descend)
        launch(at, A, HS_KERNEL_PCG_DESCEND, ARGS(.a = {it->alpha, it->scale}),
               FIELDS({A->c, it->p, it->r}, {it->r, it->narrow}));
}

// ---- Stored stencils

#define STENCIL(A) (A)->face[0], (A)->face[1], (A)->face[2], (A)->mass

static hs_arguments between_levels(const hs_tile *other, const int shift[3]) {
    return ARGS(.other = of_tile(other), .mesh = {other->mesh[0], other->mesh[1], other->mesh[2]},
                .shift = {shift[0], shift[1], shift[2]});
}

static void coarsen(const hs_region *at, const hs_tile *fine_tile, const hs_stencil *fine,
                    const int shift[3], const hs_stencil *coarse) {
    launch(at, NULL, HS_KERNEL_COARSEN, between_levels(fine_tile, shift),
           FIELDS({STENCIL(fine)}, {STENCIL(coarse)}));
}

static void relax_step(const hs_region *at, const hs_stencil *A, const hs_relaxation *how) {
    const int flags = flag_if(A->single, HS_SINGLE_CELLS) | flag_if(how->diagonal, HS_BY_DIAGONAL);
    const void *x_old = how->momentum[0] == 0 ? NULL : how->from_old;
    launch(at, NULL, A->single && how->diagonal ? HS_KERNEL_SMOOTH : HS_KERNEL_RELAX_STEP,
           ARGS(.a = {how->momentum[0], how->weight[0]}, .flags = flags),
           FIELDS({STENCIL(A), how->b, how->from, x_old}, {how->to, how->to_old}));
}

static void prolong(const hs_region *at, const hs_relaxation *how) {
    launch(at, NULL, HS_KERNEL_PROLONG, between_levels(how->coarse, how->shift),
           FIELDS({how->from, how->coarse_x}, {how->to}));
}

static void restrict_residual(const hs_region *at, const hs_tile *fine_tile, const hs_stencil *A,
                              const hs_relaxation *how) {
    launch(at, NULL, HS_KERNEL_RESTRICT, between_levels(fine_tile, how->shift),
           FIELDS({STENCIL(A), how->b, how->from}, {how->coarse_b}));
}

// ---- Weighted transfers

static hs_arguments along(const hs_tile *other, int axis) {
    return between_levels(other, (int[]){axis == 0, axis == 1, axis == 2});
}

static void count_gaps(const hs_region *at, const hs_stencil *A) {
    launch(at, NULL, HS_KERNEL_COUNT_GAPS, NO_ARGS, FIELDS(.in = {STENCIL(A)}));
}

static void stiffness(const hs_region *at, const hs_stencil *A, int axis) {
    launch(at, NULL, HS_KERNEL_STIFFNESS, along(at->tile, axis),
           FIELDS(.in = {STENCIL(A), [HS_FACES_ALONG] = A->face[axis]}));
}

static void coarsen_along(const hs_region *at, const hs_halving *it, const hs_stencil *coarse) {
    launch(at, NULL, HS_KERNEL_COARSEN_ALONG, along(it->fine, it->axis),
           FIELDS({STENCIL(it->A), [HS_FACES_ALONG] = it->A->face[it->axis]}, {STENCIL(coarse)}));
}

static void restrict_along(const hs_region *at, const hs_halving *it, const float *b,
                           const float *x, float *coarse_b) {
    launch(at, NULL, HS_KERNEL_RESTRICT_ALONG, along(it->fine, it->axis),
           FIELDS({STENCIL(it->A), b, x, [HS_FACES_ALONG] = it->A->face[it->axis]}, {coarse_b}));
}

static void prolong_along(const hs_region *at, const hs_halving *it, const float *coarse_x,
                          bool adds, float *x) {
    launch(at, NULL, HS_KERNEL_PROLONG_ALONG, along(it->coarse, it->axis),
           FIELDS({coarse_x, adds ? x : NULL, [HS_FACES_ALONG] = it->A->face[it->axis]}, {x}));
}

#define INSTALL(name) table->name = name;

void hs_install_portable_weighted(hs_kernels *table) {
    HS_WEIGHTED_OPERATIONS(INSTALL)
}

void hs_install_portable(hs_kernels *table) {
    HS_REQUIRED_OPERATIONS(INSTALL)
    HS_PART_OPERATIONS(INSTALL)
    table->descend = descend;
    table->cg_pass = cg_pass;
    table->cg_advance = cg_advance;
    table->operator_dots = operator_dots;
    table->pcg_step = pcg_step;
}
