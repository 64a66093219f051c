#include "tests/c/support/plain.h"

#include <stdlib.h>
#include <string.h>

#define EACH(cell) EACH_CELL(cell, at->tile, at->box)

bool plain_next(const hs_tile *tile, hs_box box, plain_cell *cell) {
    if (++cell->rank >= hs_box_cells(box))
        return false;
    int64_t rest = cell->rank;
    for (int d = 0; d < 3; d++) {
        cell->i[d] = box.lo[d] + rest % hs_box_extent(box, d);
        rest /= hs_box_extent(box, d);
    }
    cell->n = hs_tile_index(tile, cell->i[0], cell->i[1], cell->i[2]);
    return true;
}

bool plain_in_mesh(const hs_tile *tile, const int64_t index[3]) {
    for (int d = 0; d < 3; d++)
        if (index[d] < 0 || index[d] >= tile->mesh[d])
            return false;
    return true;
}

static void add(const hs_region *at, int slot, double term) {
    if (at->sums)
        at->sums[slot] += term;
}

// Walls are found by index here, not by the value of c.
static double face(const hs_tile *tile, const hs_operator *A, plain_cell cell, int axis, int side) {
    int64_t other[3];
    for (int d = 0; d < 3; d++)
        other[d] = cell.i[d] + (d == axis ? side : 0);
    if (!plain_in_mesh(tile, cell.i) || !plain_in_mesh(tile, other))
        return 0;
    return A->scale[axis] * (A->c[cell.n] + A->c[cell.n + side * tile->stride[axis]]);
}

static double diagonal(const hs_tile *tile, const hs_operator *A, plain_cell cell) {
    double sum = 1;
    for (int d = 0; d < tile->dims; d++)
        sum += face(tile, A, cell, d, -1) + face(tile, A, cell, d, 1);
    return sum;
}

static double times(const hs_tile *tile, const hs_operator *A, const double *x, plain_cell cell) {
    double sum = diagonal(tile, A, cell) * x[cell.n];
    for (int d = 0; d < tile->dims; d++)
        for (int side = -1; side <= 1; side += 2)
            sum -= face(tile, A, cell, d, side) * x[cell.n + side * tile->stride[d]];
    return sum;
}

static void pack(const hs_region *at, size_t bytes, const void *field, void *buffer) {
    EACH(cell) {
        memcpy((char *)buffer + cell.rank * bytes, (const char *)field + cell.n * bytes, bytes);
    }
}

static void unpack(const hs_region *at, size_t bytes, const void *buffer, void *field) {
    EACH(cell) {
        memcpy((char *)field + cell.n * bytes, (const char *)buffer + cell.rank * bytes, bytes);
    }
}

static void axpby(const hs_region *at, double a, const double *x, double b, double *y) {
    EACH(cell) {
        y[cell.n] = a * x[cell.n] + (b == 0 ? 0 : b * y[cell.n]);
    }
}

static void dot(const hs_region *at, const double *x, const double *y) {
    EACH(cell) {
        add(at, 0, x[cell.n] * (y ? y[cell.n] : 1));
    }
}

static void descend(const hs_region *at, double alpha, const double *p, const double *w, double *u,
                    double *r) {
    axpby(at, alpha, p, 1, u);
    axpby(at, -alpha, w, 1, r);
    dot(at, r, r);
}

static void add_cg_sums(const hs_region *at, double p, double z, double w, double m) {
    add(at, HS_CG_RZ, m * z * z);
    add(at, HS_CG_PW, p * w);
    add(at, HS_CG_ZW, z * w);
    add(at, HS_CG_WW, w * w / m);
    add(at, HS_CG_RR, m * z * m * z);
}

static void pipe_update(const hs_region *at, const hs_pipe_update *it) {
    EACH(cell) {
        const int64_t n = cell.n;
        it->u[n] += it->alpha * it->p[n];
        it->p[n] = it->z[n] - it->alpha * it->t[n] + it->beta * it->p[n];
        it->r[n] -= it->alpha * it->s[n];
        it->s[n] = it->az[n] - it->alpha * it->at[n] + it->beta * it->s[n];
        add_cg_sums(at, it->p[n], it->r[n], it->s[n], 1);
    }
}

static void mix(const hs_region *at, double fraction, hs_pairing pairing, const double *whole,
                double *u) {
    const int64_t *mesh = at->tile->mesh;
    EACH(cell) {
        const int64_t index = cell.i[0] + mesh[0] * (cell.i[1] + mesh[1] * cell.i[2]);
        const double far = whole[(pairing.stride * index + pairing.shift) % pairing.cells];
        u[cell.n] += fraction * (far - u[cell.n]);
    }
}

static void apply(const hs_region *at, const hs_operator *A, const double *x, double *y) {
    EACH(cell) {
        const double product = times(at->tile, A, x, cell);
        y[cell.n] = product;
        add(at, 0, x[cell.n] * product);
    }
}

static void residual(const hs_region *at, const hs_operator *A, const double *b, const double *u,
                     double *r) {
    EACH(cell) {
        const double rest = b[cell.n] - times(at->tile, A, u, cell);
        const double du = diagonal(at->tile, A, cell) * u[cell.n];
        if (r)
            r[cell.n] = rest;
        add(at, 0, rest * rest);
        add(at, 1, du * du);
    }
}

static void add_energy(const hs_region *at, double weight, double z, double p) {
    add(at, 0, weight * z * z);
    add(at, 1, weight * z * p);
    add(at, 2, weight * p * p);
}

static void energy(const hs_region *at, const hs_operator *A, const float *z, const double *p) {
    EACH(cell) {
        const int64_t n = cell.n;
        add_energy(at, 1, z[n], p ? p[n] : 0);
        for (int d = 0; d < at->tile->dims; d++) {
            const int64_t below = n - at->tile->stride[d];
            add_energy(at, face(at->tile, A, cell, d, -1), (double)z[n] - z[below],
                       p ? p[n] - p[below] : 0);
        }
    }
}

static void pcg_step(const hs_region *at, const hs_operator *A, const hs_pcg_step *it) {
    if (it->turn)
        EACH(cell) {
            const double p_old = it->p[cell.n];
            it->p[cell.n] = it->a * it->z[cell.n] + it->b * p_old;
            if (it->u)
                it->u[cell.n] += it->alpha_old * p_old + it->alpha * it->p[cell.n];
        }
    if (it->descend)
        EACH(cell) {
            it->r[cell.n] -= it->alpha * times(at->tile, A, it->p, cell);
            it->narrow[cell.n] = (float)(it->scale * it->r[cell.n]);
            add(at, 0, it->r[cell.n] * it->r[cell.n]);
        }
}

static void cg_pass(const hs_region *at, const hs_operator *A, const hs_cg_pass *it) {
    const hs_cg_state *cg = it->state;
    if (cg->stopped)
        return;
    EACH(cell) {
        const double m = it->diagonal ? diagonal(at->tile, A, cell) : 1;
        const double p = it->p[cell.n], p_old = it->p_old[cell.n];
        if (it->update && it->u)
            it->u[cell.n] += cg->alpha_old * p_old + cg->alpha * p;
        const double w = it->kept ? it->kept[cell.n] : times(at->tile, A, it->p, cell) / m;
        if (it->update)
            it->p_new[cell.n] = (1 + cg->beta) * p - cg->beta_old * p_old - cg->alpha * w;
    }
    EACH(cell) {
        const double m = it->diagonal ? diagonal(at->tile, A, cell) : 1;
        const double p = it->p_new[cell.n], w = times(at->tile, A, it->p_new, cell);
        if (it->dots)
            add_cg_sums(at, p, p - cg->beta * it->p[cell.n], w, m);
        if (it->dots && it->kept)
            it->kept[cell.n] = w / m;
    }
}

// Solves M z = r by Gauss-Seidel, run long enough to be exact.
static void precondition(const hs_region *at, const hs_operator *A, hs_preconditioner M,
                         const double *r, double *z) {
    const hs_tile *tile = at->tile;
    for (int sweep = 0; sweep < (M == HS_JAC_BLOCK ? 40 : 1); sweep++)
        EACH(cell) {
            const int64_t row = (cell.i[1] - tile->box.lo[1]) % HS_RUN;
            double sum = r[cell.n];
            if (sweep > 0 && row > 0)
                sum += face(tile, A, cell, 1, -1) * z[cell.n - tile->stride[1]];
            if (sweep > 0 && row < HS_RUN - 1 && cell.i[1] + 1 < tile->box.hi[1])
                sum += face(tile, A, cell, 1, 1) * z[cell.n + tile->stride[1]];
            z[cell.n] = sum / diagonal(tile, A, cell);
        }
    dot(at, r, z);
}

static double *new_field(const hs_tile *tile) {
    return hs_calloc((size_t)tile->size, sizeof(double));
}

static void relax_runs(const hs_region *at, const hs_operator *A, double momentum, double weight,
                       const double *b, const double *x, double *x_old) {
    const hs_region silent = {at->tile, at->box, NULL};
    double *r = new_field(at->tile), *z = new_field(at->tile);
    residual(&silent, A, b, x, r);
    precondition(&silent, A, HS_JAC_BLOCK, r, z);
    axpby(at, 1 + momentum, x, -momentum, x_old);
    axpby(at, weight, z, 1, x_old);
    free(r);
    free(z);
}

static void fill(const hs_region *at, float value, float *x) {
    EACH(cell) {
        x[cell.n] = value;
    }
}

// A missing field reads as zero and takes no writes.
static double get(const hs_stencil *A, const void *field, int64_t n) {
    return !field ? 0 : A->single ? ((const float *)field)[n] : ((const double *)field)[n];
}

static void set(const hs_stencil *A, void *field, int64_t n, double value) {
    if (field && A->single)
        ((float *)field)[n] = (float)value;
    else if (field)
        ((double *)field)[n] = value;
}

static void assemble(const hs_region *at, const hs_operator *A, const hs_stencil *stencil) {
    for (int d = 0; d < at->tile->dims; d++)
        EACH(cell) {
            set(stencil, stencil->face[d], cell.n, face(at->tile, A, cell, d, -1));
        }
}

static hs_box children_of(plain_cell parent, const int shift[3], const hs_tile *fine) {
    hs_box box = hs_box_of(fine->mesh);
    for (int d = 0; d < 3; d++)
        box = hs_box_slice(box, d, parent.i[d] << shift[d], (parent.i[d] + 1) << shift[d]);
    return box;
}

static double sum_over(const hs_tile *tile, hs_box box, const float *field) {
    double sum = 0;
    EACH_CELL(cell, tile, box) {
        sum += field ? field[cell.n] : 1;
    }
    return sum;
}

static void coarsen(const hs_region *at, const hs_tile *fine_tile, const hs_stencil *fine,
                    const int shift[3], const hs_stencil *coarse) {
    EACH(cell) {
        const hs_box children = children_of(cell, shift, fine_tile);
        coarse->mass[cell.n] = (float)sum_over(fine_tile, children, fine->mass);
        for (int d = 0; d < fine_tile->dims; d++) {
            const hs_box side = hs_box_slice(children, d, children.lo[d], children.lo[d] + 1);
            set(coarse, coarse->face[d], cell.n,
                sum_over(fine_tile, side, fine->face[d]) / (1 + shift[d]));
        }
    }
}

// b - A x, over the diagonal if asked.
static double stencil_residual(const hs_tile *tile, const hs_stencil *A, const void *b,
                               const double *x, int64_t n, bool scaled) {
    double sum = get(A, b, n), centre = A->mass ? A->mass[n] : 1;
    for (int d = 0; d < tile->dims; d++) {
        const int64_t stride = tile->stride[d];
        const double lo = get(A, A->face[d], n), hi = get(A, A->face[d], n + stride);
        sum += lo * x[n - stride] + hi * x[n + stride];
        centre += lo + hi;
    }
    return (sum - centre * x[n]) / (scaled ? centre : 1);
}

// Whole sweeps over all the cells that the box can depend on.
static void relax(const hs_region *at, const hs_stencil *A, const hs_relaxation *how) {
    const hs_tile *tile = at->tile;
    const int *shift = how->shift;
    const int reach = hs_relax_reach(how->steps, !how->from && !how->coarse_x, how->coarse_b);
    const hs_box all =
        hs_box_intersect(hs_box_grow(at->box, tile->dims, reach), hs_box_of(tile->mesh));
    double *x = new_field(tile), *x_old = new_field(tile);
    EACH_CELL(cell, tile, all) {
        x[cell.n] = get(A, how->from, cell.n);
        x_old[cell.n] = get(A, how->from_old, cell.n);
        if (how->coarse_x)
            x[cell.n] += how->coarse_x[hs_tile_index(how->coarse, cell.i[0] >> shift[0],
                                                     cell.i[1] >> shift[1], cell.i[2] >> shift[2])];
    }
    for (int k = 0; k < how->steps; k++) {
        EACH_CELL(cell, tile, all) {
            const double z = stencil_residual(tile, A, how->b, x, cell.n, how->diagonal);
            x_old[cell.n] =
                x[cell.n] + how->momentum[k] * (x[cell.n] - x_old[cell.n]) + how->weight[k] * z;
        }
        double *newest = x_old;
        x_old = x;
        x = newest;
    }
    EACH(cell) {
        set(A, how->to, cell.n, x[cell.n]);
        set(A, how->to_old, cell.n, x_old[cell.n]);
        add(at, 0, get(A, how->b, cell.n) * x[cell.n]);
    }
    if (how->coarse_b)
        EACH_CELL(parent, how->coarse, hs_box_coarsen(at->box, shift)) {
            double sum = 0;
            EACH_CELL(child, tile, children_of(parent, shift, tile)) {
                sum += stencil_residual(tile, A, how->b, x, child.n, false);
            }
            how->coarse_b[parent.n] = (float)sum;
        }
    free(x);
    free(x_old);
}

const hs_kernels plain_kernels = {
    .name = "plain",
    .pack = pack,
    .unpack = unpack,
    .axpby = axpby,
    .dot = dot,
    .descend = descend,
    .pipe_update = pipe_update,
    .mix = mix,
    .apply = apply,
    .residual = residual,
    .cg_pass = cg_pass,
    .precondition = precondition,
    .relax_runs = relax_runs,
    .energy = energy,
    .pcg_step = pcg_step,
    .fill = fill,
    .assemble = assemble,
    .coarsen = coarsen,
    .relax = relax,
};
