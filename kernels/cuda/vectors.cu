// Operations on vectors alone.
#include "kernels/cuda/walk.cuh"

namespace hs_cuda {

// From a field to a dense buffer, or back.
template <typename T, bool PACKS> struct copy_op : walker<1> {
    const T *from;
    T *to;

    DEVICE void operator()(patch at, double *) const {
        to[PACKS ? at.number : at.index] = from[PACKS ? at.index : at.number];
    }
};

template <bool PACKS>
static void copy_box(const hs_region *at, size_t cell_bytes, const void *from, void *to) {
    if (cell_bytes == sizeof(float))
        walk(at, copy_op<float, PACKS>{{}, (const float *)from, (float *)to});
    else
        walk(at, copy_op<double, PACKS>{{}, (const double *)from, (double *)to});
}

struct axpby_op : walker<2> {
    double a, b;
    const double *x;
    double *y;

    DEVICE void operator()(patch at, double *) const {
        const pair scaled = b == 0 ? pair{} : b * load_pair(y, at.index);
        store(y, at, a * load_pair(x, at.index) + scaled);
    }
};

static void axpby(const hs_region *at, double a, const double *x, double b, double *y) {
    walk(at, axpby_op{{}, a, b, x, y});
}

// Kahan's compensated sum within a thread; across threads the sum is a tree.
struct dot_op : walker<2, 1> {
    const double *x, *y;
    double excess;

    DEVICE void operator()(patch at, double *sums) {
        double term = -excess;
        add_dot(term, at, load_pair(x, at.index), y ? load_pair(y, at.index) : pair::all(1));
        const double sum = sums[0] + term;
        excess = (sum - sums[0]) - term;
        sums[0] = sum;
    }
};

static void dot(const hs_region *at, const double *x, const double *y) {
    walk(at, dot_op{{}, x, y, 0});
}

struct descend_op : walker<2, 1> {
    double alpha;
    const double *p, *w;
    double *u, *r;

    DEVICE void operator()(patch at, double *sums) const {
        const pair u_new = load_pair(u, at.index) + alpha * load_pair(p, at.index);
        const pair r_new = load_pair(r, at.index) - alpha * load_pair(w, at.index);
        store(u, at, u_new);
        store(r, at, r_new);
        add_dot(sums[0], at, r_new, r_new);
    }
};

static void descend(const hs_region *at, double alpha, const double *p, const double *w, double *u,
                    double *r) {
    walk(at, descend_op{{}, alpha, p, w, u, r});
}

struct pipe_op : walker<2, HS_CG_SUMS>, hs_pipe_update {
    DEVICE void operator()(patch at, double *sums) const {
        const pair p_old = load_pair(p, at.index), s_old = load_pair(s, at.index);
        const pair u_new = load_pair(u, at.index) + alpha * p_old;
        const pair p_new = (load_pair(z, at.index) - alpha * load_pair(t, at.index)) + beta * p_old;
        const pair r_new = load_pair(r, at.index) - alpha * s_old;
        const pair s_new =
            (load_pair(az, at.index) - alpha * load_pair(this->at, at.index)) + beta * s_old;
        store(u, at, u_new);
        store(p, at, p_new);
        store(r, at, r_new);
        store(s, at, s_new);
        add_dot(sums[HS_CG_RR], at, r_new, r_new);
        add_dot(sums[HS_CG_PW], at, p_new, s_new);
        add_dot(sums[HS_CG_ZW], at, r_new, s_new);
        add_dot(sums[HS_CG_WW], at, s_new, s_new);
        sums[HS_CG_RZ] = sums[HS_CG_RR];
    }
};

static void pipe_update(const hs_region *at, const hs_pipe_update *update) {
    walk(at, pipe_op{{}, *update});
}

struct mix_op : walker<1> {
    double fraction;
    hs_pairing pairing;
    int64_t first_cell, row_cells, plane_cells; // in the whole mesh
    const double *whole;
    double *u;

    DEVICE void operator()(patch at, double *) const {
        const int64_t cell =
            first_cell + at.offset[0] + at.offset[1] * row_cells + at.offset[2] * plane_cells;
        u[at.index] = (1 - fraction) * u[at.index] + fraction * whole[hs_partner(pairing, cell)];
    }
};

static void mix(const hs_region *at, double fraction, hs_pairing pairing, const double *whole,
                double *u) {
    const int64_t *lo = at->box.lo, row = at->tile->mesh[0], plane = row * at->tile->mesh[1];
    const int64_t first = lo[0] + lo[1] * row + lo[2] * plane;
    walk(at, mix_op{{}, fraction, pairing, first, row, plane, whole, u});
}

void add_vector_kernels(hs_kernels *table) {
    table->pack = copy_box<true>;
    table->unpack = copy_box<false>;
    table->axpby = axpby;
    table->dot = dot;
    table->descend = descend;
    table->pipe_update = pipe_update;
    table->mix = mix;
}

} // namespace hs_cuda
