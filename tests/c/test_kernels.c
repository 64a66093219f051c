// Every operation of every kernel table that this machine can run, against the reference table.
// Both get the same random memory, and all of it is compared afterwards, so a stray write fails
// too.
#include "kernels/unfused.h"
#include "tests/c/support/cells.h"
#include "tests/c/support/tables.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

enum { DOUBLES = 8, SINGLES = 5 };

typedef struct {
    int dims;
    int64_t mesh[3];
    hs_box owned, box;
} geometry;

// Whole meshes, tiles with walls on some sides or none, rims, and boxes of several blocks.
static const geometry GEOMETRIES[] = {
    {2, {37, 23, 1}, {{0, 0, 0}, {37, 23, 1}}, {{0, 0, 0}, {37, 23, 1}}},
    {2, {200, 90, 1}, {{33, 21, 0}, {166, 70, 1}}, {{41, 25, 0}, {158, 65, 1}}},
    {2, {80, 41, 1}, {{47, 0, 0}, {80, 18, 1}}, {{47, 0, 0}, {80, 18, 1}}},
    {2, {80, 41, 1}, {{0, 19, 0}, {35, 41, 1}}, {{34, 19, 0}, {35, 41, 1}}},
    {2, {1100, 9, 1}, {{0, 0, 0}, {1100, 9, 1}}, {{0, 0, 0}, {1100, 9, 1}}},
    {2, {300, 5, 1}, {{0, 0, 0}, {300, 5, 1}}, {{4, 0, 0}, {300, 4, 1}}},
    {2, {64, 1, 1}, {{0, 0, 0}, {64, 1, 1}}, {{0, 0, 0}, {64, 1, 1}}},
    {2, {1, 141, 1}, {{0, 0, 0}, {1, 141, 1}}, {{0, 0, 0}, {1, 141, 1}}},
    {2, {99, 70, 1}, {{32, 0, 0}, {99, 70, 1}}, {{32, 0, 0}, {99, 70, 1}}},
    {2, {100, 70, 1}, {{33, 0, 0}, {100, 70, 1}}, {{33, 0, 0}, {100, 70, 1}}},
    {2, {20, 20, 1}, {{0, 0, 0}, {20, 20, 1}}, {{4, 8, 0}, {12, 8, 1}}},
    {3, {19, 11, 7}, {{0, 0, 0}, {19, 11, 7}}, {{0, 0, 0}, {19, 11, 7}}},
    {3, {50, 30, 30}, {{9, 7, 11}, {46, 21, 20}}, {{10, 11, 12}, {45, 19, 19}}},
    {3, {9, 70, 9}, {{0, 0, 5}, {9, 70, 9}}, {{0, 0, 5}, {9, 70, 9}}},
    {3, {23, 5, 45}, {{12, 0, 0}, {23, 5, 45}}, {{12, 0, 0}, {23, 5, 45}}},
    {3, {530, 3, 1}, {{0, 0, 0}, {530, 3, 1}}, {{0, 0, 0}, {530, 3, 1}}},
};

// The operands, all within one block of memory: doubles, then floats.
typedef struct {
    hs_tile tile, coarse_tile;
    hs_region at;
    hs_operator A;
    hs_stencil stencils[2], coarse; // double and single
    hs_cg_state *state;
    hs_sstep_state *block_state;
    double *d[DOUBLES], *whole;
    float *f[SINGLES], *coarse_f;
    size_t doubles, singles;
    int shift[3];
    bool cg_in_place;
    int max_steps;
} scene;

typedef struct {
    const char *name;
    void (*run)(const hs_kernels *kernels, const scene *s, int variant);
    int variants;
    bool single_sums;
} operation;

static const hs_kernels *table, *reference;

static void *carve(char *memory, size_t *used, int64_t count, size_t size) {
    const size_t offset = *used;
    *used += (size_t)hs_round_up(count, 32) * size;
    return memory ? memory + offset : NULL;
}

// Variants take turns at the seven (in 2D, three) sets of axes to halve.
static scene *lay_out(const geometry *where, int variant, char *memory) {
    scene *s = hs_calloc(1, sizeof *s);
    s->cg_in_place = table->tuning.cg_in_place;
    s->max_steps = table->tuning.max_steps[where->dims - 2];
    for (int d = 0; d < where->dims; d++)
        s->shift[d] = ((1 << where->dims) - 1 - variant % ((1 << where->dims) - 1)) >> d & 1;
    const int halo = (int)hs_max(s->max_steps + 1, HS_MAX_SMOOTHING + 3);
    s->tile = hs_tile_make(where->dims, where->mesh, where->owned, halo);
    s->coarse_tile = hs_tile_make(where->dims, hs_box_coarsen(hs_box_of(where->mesh), s->shift).hi,
                                  hs_box_coarsen(where->owned, s->shift), HS_MAX_SMOOTHING + 1);
    size_t used = 0;
    s->at = (hs_region){&s->tile, where->box, carve(memory, &used, HS_MAX_SUMS, 8)};
    s->state = carve(memory, &used, sizeof *s->state / 8, 8);
    s->block_state = carve(memory, &used, sizeof *s->block_state / 8, 8);
    s->whole = carve(memory, &used, hs_box_cells(hs_box_of(where->mesh)), 8);
    s->A = (hs_operator){carve(memory, &used, s->tile.size, 8), {0.7, 0.4, 0.2}};
    for (int n = 0; n < DOUBLES; n++)
        s->d[n] = carve(memory, &used, s->tile.size, 8);
    for (int d = 0; d < where->dims; d++)
        s->stencils[0].face[d] = carve(memory, &used, s->tile.size, 8);
    s->doubles = used / 8;

    s->stencils[1] = (hs_stencil){true, .mass = carve(memory, &used, s->tile.size, 4)};
    s->coarse = (hs_stencil){true, .mass = carve(memory, &used, s->coarse_tile.size, 4)};
    s->coarse_f = carve(memory, &used, s->coarse_tile.size, 4);
    for (int n = 0; n < SINGLES; n++)
        s->f[n] = carve(memory, &used, s->tile.size, 4);
    for (int d = 0; d < where->dims; d++) {
        s->stencils[1].face[d] = carve(memory, &used, s->tile.size, 4);
        s->coarse.face[d] = carve(memory, &used, s->coarse_tile.size, 4);
    }
    s->singles = used / 4 - 2 * s->doubles;
    return s;
}

static hs_box stored(const hs_tile *tile, int less) {
    return hs_box_grow(tile->box, tile->dims, tile->halo - less);
}

static void randomise(const scene *s) {
    srand48(7);
    *s->state = (hs_cg_state){.alpha = 0.3, .beta = 0.8, .alpha_old = 0.2, .beta_old = 0.6};
    for (int n = 0; n < HS_MAX_SUMS; n++)
        s->at.sums[n] = n;
    for (int64_t n = 0; n < hs_box_cells(hs_box_of(s->tile.mesh)); n++)
        s->whole[n] = drand48();
    const hs_box all = stored(&s->tile, 0), coarse = stored(&s->coarse_tile, 0);
    EACH_CELL(cell, &s->tile, all) {
        const bool inside = in_mesh(&s->tile, cell.i);
        ((double *)s->A.c)[cell.n] = inside ? 0.1 + drand48() : HS_WALL;
        s->stencils[1].mass[cell.n] = inside ? (float)(1 + drand48()) : 1;
        for (int n = 0; n < DOUBLES && inside; n++)
            s->d[n][cell.n] = drand48() - 0.3;
        for (int n = 0; n < SINGLES && inside; n++)
            s->f[n][cell.n] = (float)(drand48() - 0.3);
    }
    EACH_CELL(cell, &s->coarse_tile, coarse) {
        s->coarse_f[cell.n] = in_mesh(&s->coarse_tile, cell.i) ? (float)drand48() : 0;
    }
    hs_box faces = all;
    for (int d = 0; d < s->tile.dims; d++)
        faces.lo[d]++;
    for (int single = 0; single < 2; single++)
        reference->assemble(&(hs_region){&s->tile, faces, NULL}, &s->A, &s->stencils[single]);
}

static void copies(const hs_kernels *k, const scene *s, int variant) {
    const hs_region at = {&s->tile, hs_box_grow(s->at.box, s->tile.dims, variant), NULL};
    k->pack(&at, 8, s->d[0], s->d[1]);
    k->unpack(&at, 8, s->d[2], s->d[3]);
    k->pack(&at, 4, s->f[0], s->f[1]);
    k->unpack(&at, 4, s->f[2], s->f[3]);
    k->fill(&at, 2.5F, s->f[0]);
}

static void combinations(const hs_kernels *k, const scene *s, int variant) {
    k->axpby(&s->at, NAN, s->d[0], 0, s->d[1]);
    k->axpby(&s->at, 1.5, s->d[0], 0, s->d[1]);
    k->axpby(&s->at, 0.3, s->d[3], -0.7, s->d[4]);
    k->dot(&s->at, s->d[6], variant ? s->d[7] : NULL);
}

static void descend(const hs_kernels *k, const scene *s, int variant) {
    const hs_region silent = {&s->tile, s->at.box, NULL};
    k->descend(variant ? &silent : &s->at, 0.4, s->d[0], s->d[1], s->d[2], s->d[3]);
}

// The stand-in counts a face's term in both its cells, so it agrees only over a whole mesh.
static void operator_dots(const hs_kernels *k, const scene *s, int variant) {
    const bool whole = hs_box_cells(s->at.box) == hs_box_cells(hs_box_of(s->tile.mesh));
    if (whole || table->operator_dots != hs_unfused.operator_dots)
        k->operator_dots(&s->at, &s->A, s->f[0], variant ? s->d[0] : NULL);
}

// Each phase alone and both together, with and without u. Then with alpha = 0.
static void pcg_step(const hs_kernels *k, const scene *s, int variant) {
    const int phases = 1 + variant % 3;
    k->pcg_step(&s->at, &s->A,
                &(hs_pcg_step){phases & 1, phases & 2, 0.3, -0.7, 0.2, variant < 6 ? 0.4 : 0, 3,
                               s->f[0], s->d[0], variant % 2 ? s->d[1] : NULL, s->d[2], s->f[1]});
}

static void pipe_update(const hs_kernels *k, const scene *s, int variant) {
    double *const *d = s->d;
    k->pipe_update(&s->at, &(hs_pipe_update){0.3, 0.6, d[variant ? 0 : 6], d[variant ? 1 : 7], d[2],
                                             d[3], d[4], d[5], d[6], d[7]});
}

static void mix(const hs_kernels *k, const scene *s, int variant) {
    const int64_t cells = hs_box_cells(hs_box_of(s->tile.mesh));
    k->mix(&s->at, 0.1, (hs_pairing){cells * 618 / 1000, 1 + variant * cells, cells}, s->whole,
           s->d[0]);
}

static void apply(const hs_kernels *k, const scene *s, int variant) {
    (void)variant;
    k->apply(&s->at, &s->A, s->d[0], s->d[1]);
}

static void residual(const hs_kernels *k, const scene *s, int variant) {
    k->residual(&s->at, &s->A, s->d[0], s->d[1], variant ? s->d[2] : NULL);
}

static void precondition(const hs_kernels *k, const scene *s, int variant) {
    if (variant == 2)
        k->relax_runs(&s->at, &s->A, 0.4, 0.9, s->d[0], s->d[1], s->d[2]);
    else
        k->precondition(&s->at, &s->A, variant ? HS_JAC_BLOCK : HS_JAC_DIAG, s->d[0], s->d[1]);
}

// What cg_pass keeps of a direction: M⁻¹A p.
static void keep(const hs_kernels *k, const scene *s, hs_box box, bool diagonal, const double *p) {
    const hs_region at = {&s->tile, box, NULL};
    k->apply(&at, &s->A, p, s->d[4]);
    if (diagonal)
        k->precondition(&at, &s->A, HS_JAC_DIAG, s->d[4], s->d[4]);
}

// As the solver does it: update the layer around the box, then do the box in one go or in two.
static void cg_pass(const hs_kernels *k, const scene *s, int variant) {
    const bool keeps = variant & 8 && table->tuning.cg_can_keep;
    hs_cg_pass pass = {.update = true,
                       .diagonal = variant & 1,
                       .state = s->state,
                       .p_old = s->d[0],
                       .p = s->d[1],
                       .p_new = s->d[s->cg_in_place ? 0 : 2],
                       .u = variant & 2 ? s->d[3] : NULL,
                       .kept = keeps && k == table ? s->d[4] : NULL};
    const hs_box box = s->at.box;
    hs_box rest = hs_box_intersect(hs_box_grow(box, s->tile.dims, 1), hs_box_of(s->tile.mesh));
    if (keeps)
        keep(k, s, rest, pass.diagonal, pass.p);
    for (int d = 0; d < s->tile.dims; d++) {
        const hs_region below = {&s->tile, hs_box_slice(rest, d, rest.lo[d], box.lo[d]), NULL};
        const hs_region above = {&s->tile, hs_box_slice(rest, d, box.hi[d], rest.hi[d]), NULL};
        k->cg_pass(&below, &s->A, &pass);
        k->cg_pass(&above, &s->A, &pass);
        rest = hs_box_slice(rest, d, box.lo[d], box.hi[d]);
    }
    if (variant & 4 || (s->cg_in_place && !k->tuning.cg_in_place)) {
        k->cg_pass(&s->at, &s->A, &pass);
        pass.update = false;
    }
    pass.dots = true;
    k->cg_pass(&s->at, &s->A, &pass);
    if (keeps && !pass.kept)
        keep(k, s, box, pass.diagonal, pass.p_new);
}

// As on the finest level, or as on a coarse one.
static hs_stencil stencil_of(const scene *s, bool single, bool has_mass) {
    hs_stencil stencil = s->stencils[single];
    stencil.mass = has_mass ? stencil.mass : NULL;
    return stencil;
}

static void stencils(const hs_kernels *k, const scene *s, int variant) {
    const hs_region coarse = {&s->coarse_tile, hs_box_coarsen(s->at.box, s->shift), NULL};
    const hs_operator other = {s->A.c, {0.1, 0.9, 0.5}};
    const hs_stencil fine = stencil_of(s, true, variant < 7);
    k->coarsen(&coarse, &s->tile, &fine, s->shift, &s->coarse);
    k->assemble(&s->at, &other, &s->stencils[variant % 2]);
}

// The weights are small enough for the steps not to grow the rounding errors.
static hs_relaxation steps_of(int steps, bool diagonal, bool momentum) {
    hs_relaxation how = {.steps = steps, .diagonal = diagonal};
    for (int step = 0; step < steps; step++) {
        how.momentum[step] = momentum ? 0.03 * step : 0;
        how.weight[step] = (diagonal ? 0.7 : 0.1) + 0.003 * step;
    }
    return how;
}

// From zero, from x alone and from x and x_old; with and without D; for 1, some and the most steps.
static void relax(const hs_kernels *k, const scene *s, int variant, bool single) {
    const int start = variant % 3, counts[] = {1, 2, 3, s->max_steps - 1, s->max_steps};
    void *fields[SINGLES];
    for (int n = 0; n < SINGLES; n++)
        fields[n] = single ? (void *)s->f[n] : (void *)s->d[n];
    hs_relaxation how = steps_of(counts[variant % 5], variant % 2, start != 1);
    how.b = fields[0];
    how.from = start > 0 ? fields[1] : NULL;
    how.from_old = start > 1 ? fields[2] : NULL;
    how.momentum[0] = start > 1 ? 0.2 : 0;
    how.to = fields[3];
    how.to_old = start == 1 ? NULL : fields[4];
    const hs_stencil stencil = stencil_of(s, single, variant % 4 == 1);
    k->relax(&s->at, &stencil, &how);
}

static void relax_double(const hs_kernels *k, const scene *s, int variant) {
    relax(k, s, variant, false);
}

static void relax_single(const hs_kernels *k, const scene *s, int variant) {
    relax(k, s, variant, true);
}

static void between_levels(const hs_kernels *k, const scene *s, int variant, bool down) {
    hs_relaxation how = steps_of(1 + variant % HS_MAX_SMOOTHING, true, variant % 3 == 0);
    how.b = s->f[0];
    how.to = s->f[1];
    how.from = down ? NULL : s->f[2];
    how.coarse = &s->coarse_tile;
    how.coarse_x = down ? NULL : s->coarse_f;
    how.coarse_b = down ? s->coarse_f : NULL;
    memcpy(how.shift, s->shift, sizeof how.shift);
    const hs_stencil stencil = stencil_of(s, true, variant < 8);
    k->relax(&s->at, &stencil, &how);
}

static void smooth_and_restrict(const hs_kernels *k, const scene *s, int variant) {
    between_levels(k, s, variant, true);
}

static void prolong_and_smooth(const hs_kernels *k, const scene *s, int variant) {
    between_levels(k, s, variant, false);
}

// Each depth with and without M = D, and then blocks that end early.
static void sstep(const hs_kernels *k, const scene *s, int variant) {
    const int most = table->tuning.max_block[s->tile.dims - 2], depth = 1 + variant / 2 % most;
    hs_sstep_state state = {.steps = variant < 2 * most ? depth : (depth + 1) / 2,
                            .diagonal = variant % 2,
                            .radius = variant % 2 ? 1 : 6,
                            .centre = variant % 2 ? 1 : 7};
    for (int n = 0; n < HS_MAX_BLOCK; n++) {
        state.alpha[n] = 0.1 + 0.01 * n;
        state.beta[n] = 0.5 - 0.03 * n;
    }
    k->upload(s->block_state, &state, sizeof state);
    const hs_sstep block = {depth,   state.diagonal, s->block_state, s->d[0],
                            s->d[1], s->d[2],        s->d[3],        s->d[4]};
    k->sstep_moments(&s->at, &s->A, &block);
    k->sstep_iterate(&s->at, &s->A, &block);
}

// The scene's faces hold no gaps. Random fields do, where the one that stands for the mass is
// negative.
static void judgements(const hs_kernels *k, const scene *s, int variant) {
    const hs_stencil stencil = stencil_of(s, true, variant % 2);
    const hs_stencil rough = {true, {s->f[0], s->f[1], s->f[2]}, variant % 2 ? s->f[3] : NULL};
    k->count_gaps(&s->at, &rough);
    k->stiffness(&(hs_region){&s->tile, s->at.box, s->at.sums + 1}, &stencil,
                 variant / 2 % s->tile.dims);
}

// The transfers take the variants that halve one axis, and half of those reach into the halo.
static void weighted(const hs_kernels *k, const scene *s, int variant) {
    if (s->shift[0] + s->shift[1] + s->shift[2] != 1) {
        judgements(k, s, variant);
        return;
    }
    const int round = variant / (s->tile.dims == 2 ? 3 : 7);
    const hs_stencil stencil = stencil_of(s, true, round % 2);
    const hs_halving halving = {&s->tile, &s->coarse_tile, &stencil, s->shift[1] + 2 * s->shift[2]};
    const hs_box box = hs_box_intersect(hs_box_grow(s->at.box, s->tile.dims, variant % 2),
                                        hs_box_of(s->tile.mesh));
    const hs_region coarse = {&s->coarse_tile, hs_box_coarsen(box, s->shift), NULL};
    k->prolong_along(&(hs_region){&s->tile, box, NULL}, &halving, s->coarse_f, round % 2, s->f[2]);
    k->restrict_along(&coarse, &halving, s->f[0], variant % 4 ? s->f[1] : NULL, s->coarse_f);
    k->coarsen_along(&coarse, &halving, &s->coarse);
}

static operation OPERATIONS[] = {
    {"copies", copies, 2, false},
    {"combinations", combinations, 2, false},
    {"descend", descend, 2, false},
    {"operator_dots", operator_dots, 2, true},
    {"pcg_step", pcg_step, 8, false},
    {"pipe_update", pipe_update, 2, false},
    {"mix", mix, 2, false},
    {"apply", apply, 1, false},
    {"residual", residual, 2, false},
    {"precondition", precondition, 3, false},
    {"cg_pass", cg_pass, 16, false},
    {"sstep", sstep, 22, false},
    {"stencils", stencils, 14, false},
    {"relax_double", relax_double, 15, false},
    {"relax_single", relax_single, 15, true},
    {"smooth_and_restrict", smooth_and_restrict, 16, true},
    {"prolong_and_smooth", prolong_and_smooth, 16, true},
    {"weighted", weighted, 14, true},
};

static size_t first_difference(const scene *s, const void *got, const void *want,
                               bool single_sums) {
    for (size_t n = 0; n < s->doubles + s->singles; n++) {
        const bool single = n >= s->doubles;
        const double a = single ? ((const float *)got)[n + s->doubles] : ((const double *)got)[n];
        const double b = single ? ((const float *)want)[n + s->doubles] : ((const double *)want)[n];
        const double tolerance = single || (single_sums && n < HS_MAX_SUMS) ? 2e-5 : 1e-12;
        if (!(fabs(a - b) <= tolerance * (1 + fabs(b))))
            return n;
    }
    return SIZE_MAX;
}

static size_t run_both(const operation *op, const geometry *where, int variant) {
    scene *sizes = lay_out(where, variant, NULL);
    const size_t bytes = sizes->doubles * 8 + sizes->singles * 4;
    char *want = hs_calloc(bytes, 1), *got = hs_calloc(bytes, 1);
    char *memory = table->allocate(bytes, true);
    scene *expected = lay_out(where, variant, want), *tested = lay_out(where, variant, memory);
    hs_kernels_enter(reference);
    randomise(expected);
    table->upload(memory, want, bytes);
    op->run(reference, expected, variant);
    hs_kernels_enter(table);
    op->run(table, tested, variant);
    table->download(got, memory, bytes);
    hs_kernels_leave();

    const size_t difference = first_difference(sizes, got, want, op->single_sums);
    table->release(memory, bytes);
    void *const owned[] = {want, got, sizes, expected, tested};
    for (size_t n = 0; n < sizeof owned / sizeof *owned; n++)
        free(owned[n]);
    return difference;
}

static void matches_reference(void **state) {
    const operation *op = *state;
    for (size_t g = 0; g < sizeof GEOMETRIES / sizeof *GEOMETRIES; g++)
        for (int variant = 0; variant < op->variants; variant++) {
            const size_t difference = run_both(op, &GEOMETRIES[g], variant);
            if (difference != SIZE_MAX)
                fail_msg("%s %s: geometry %zu, variant %d, element %zu", table->name, op->name, g,
                         variant, difference);
        }
}

// One large term, then a million that each vanish when added to it.
static void dot_loses_nothing(void **state) {
    (void)state;
    const int64_t mesh[3] = {1000, 1000, 1};
    const hs_tile tile = hs_tile_make(2, mesh, hs_box_of(mesh), 1);
    const size_t bytes = (size_t)tile.size * sizeof(double);
    double *host = hs_calloc(bytes, 1), *x = table->allocate(bytes, true), sum = 0;
    double *sums = table->allocate(sizeof sum, true);
    EACH_CELL(cell, &tile, tile.box) {
        host[cell.n] = cell.rank == 0 ? 1 : 1e-16;
    }
    table->upload(x, host, bytes);
    table->clear(sums, sizeof sum);
    table->dot(&(hs_region){&tile, tile.box, sums}, x, NULL);
    table->download(&sum, sums, sizeof sum);
    assert_true(fabs(sum - (1 + 1e-10)) < 1e-13);
    table->release(x, bytes);
    table->release(sums, sizeof sum);
    free(host);
}

static int test_table(const hs_kernels *kernels) {
    enum { COUNT = sizeof OPERATIONS / sizeof *OPERATIONS };
    struct CMUnitTest tests[COUNT + 1] = {[COUNT] = cmocka_unit_test(dot_loses_nothing)};
    for (int n = 0; n < COUNT; n++)
        tests[n] =
            (struct CMUnitTest){OPERATIONS[n].name, matches_reference, NULL, NULL, &OPERATIONS[n]};
    table = kernels;
    hs_kernels_enter(table);
    return cmocka_run_group_tests_name(table->name, tests, NULL, NULL);
}

#ifdef HS_OPEN_DEVICE
static int test_tables(void) {
    hs_gpu gpu;
    hs_error error;
    const hs_kernels *kernels = HS_OPEN_DEVICE(0, &gpu, &error);
    if (!kernels)
        hs_die("%s", error.message);
    const int failures = test_table(kernels);
    HS_CLOSE_DEVICE();
    return failures;
}
#else
static void a_missing_operation_is_refused_by_name(void **state) {
    (void)state;
    hs_error error;
    hs_kernels lacking;
#define REFUSES(name)                                                                              \
    lacking = *reference;                                                                          \
    lacking.operator_dots = NULL, lacking.cg_pass = NULL, lacking.relax = NULL,                    \
    lacking.name = NULL;                                                                           \
    assert_null(hs_kernels_complete(&lacking, &error));                                            \
    assert_int_equal(error.status, HS_EXIT_MACHINE);                                               \
    assert_non_null(strstr(error.message, "`" #name "`"));
    HS_REQUIRED_OPERATIONS(REFUSES)
    HS_PART_OPERATIONS(REFUSES)
    REFUSES(download)
    REFUSES(launch)
}

static int test_tables(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_missing_operation_is_refused_by_name)};
    int failures = cmocka_run_group_tests_name("tables", tests, NULL, NULL);
    failures += test_table(required_only(reference));
    hs_cpu_set_cache(4096); // so that small boxes are cut into blocks
    for (const char *const *isa = (const char *[]){"baseline", "avx2", "avx512", NULL}; *isa;
         isa++) {
        hs_error error;
        const hs_kernels *kernels = hs_cpu_kernels(*isa, &error);
        if (kernels)
            failures += test_table(kernels);
        else
            print_message("%s\n", error.message);
    }
    return failures;
}
#endif

int main(void) {
    hs_error error;
    reference = hs_reference_kernels(&error);
    return test_tables() != 0;
}
