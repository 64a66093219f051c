// The preconditioners, with one thread for each run of HS_RUN cells along y.
#include "kernels/cuda/operator.cuh"
#include "kernels/cuda/walk.cuh"

namespace hs_cuda {

// The rows of A for one run. A short run is padded with copies of its last cell, joined to nothing.
template <int DIMS> struct run {
    int length;
    int64_t index[HS_RUN];
    double lower[HS_RUN][DIMS], upper[HS_RUN][DIMS];

    DEVICE run(const hs_operator &A, const int64_t stride[3], patch at, int rows) {
        length = min((int)HS_RUN, rows - at.offset[1]);
        EACH (n, HS_RUN) {
            index[n] = at.index + min(n, length - 1) * stride[1];
            const double *c = A.c + index[n];
            EACH (d, DIMS) {
                lower[n][d] = face_between(A, d, c[0], c[-stride[d]]);
                upper[n][d] = face_between(A, d, c[0], c[stride[d]]);
            }
        }
    }

    DEVICE double times(int n, const int64_t stride[3], const double *field) const {
        const double *x = field + index[n];
        double product = x[0];
        EACH (d, DIMS)
            product += HS_OUTFLOW(lower[n][d], upper[n][d], x[-stride[d]], x[0], x[stride[d]]);
        return product;
    }

    // z = M⁻¹z
    DEVICE void solve(bool joined, double z[HS_RUN]) const {
        double diagonal[HS_RUN], face[HS_RUN];
        EACH (n, HS_RUN) {
            diagonal[n] = 1;
            EACH (d, DIMS)
                diagonal[n] += lower[n][d] + upper[n][d];
            face[n] = joined && n < length ? lower[n][1] : 0;
        }
        HS_SOLVE_RUN(HS_RUN, diagonal, face, z);
    }
};

template <int SUMS> struct run_walker : walker<1, SUMS, HS_RUN> {
    hs_operator A;
    int64_t stride[3];
    int rows;

    run_walker(const hs_region *at, const hs_operator *matrix)
        : A(*matrix), stride{1, at->tile->stride[1], at->tile->stride[2]},
          rows((int)hs_box_extent(at->box, 1)) {
    }
};

template <int DIMS> struct precondition_op : run_walker<1> {
    bool joined;
    const double *r;
    double *z;

    DEVICE void operator()(patch at, double *sums) const {
        const run<DIMS> cells(A, stride, at, rows);
        double given[HS_RUN], solved[HS_RUN];
        EACH (n, HS_RUN)
            solved[n] = given[n] = r[cells.index[n]];
        cells.solve(joined, solved);
        EACH (n, HS_RUN)
            if (n < cells.length) {
                z[cells.index[n]] = solved[n];
                sums[0] += given[n] * solved[n];
            }
    }
};

static void precondition(const hs_region *at, const hs_operator *A, hs_preconditioner M,
                         const double *r, double *z) {
    if (at->tile->dims == 2)
        walk(at, precondition_op<2>{{at, A}, M == HS_JAC_BLOCK, r, z});
    else
        walk(at, precondition_op<3>{{at, A}, M == HS_JAC_BLOCK, r, z});
}

template <int DIMS> struct relax_runs_op : run_walker<0> {
    double momentum, weight;
    const double *b, *x;
    double *x_old;

    DEVICE void operator()(patch at, double *) const {
        const run<DIMS> cells(A, stride, at, rows);
        double z[HS_RUN], now[HS_RUN], old[HS_RUN];
        EACH (n, HS_RUN) {
            now[n] = x[cells.index[n]];
            old[n] = x_old[cells.index[n]];
            z[n] = b[cells.index[n]] - cells.times(n, stride, x);
        }
        cells.solve(true, z);
        EACH (n, HS_RUN)
            if (n < cells.length)
                x_old[cells.index[n]] = HS_RELAXED(now[n], old[n], z[n], momentum, weight);
    }
};

static void relax_runs(const hs_region *at, const hs_operator *A, double momentum, double weight,
                       const double *b, const double *x, double *x_old) {
    if (at->tile->dims == 2)
        walk(at, relax_runs_op<2>{{at, A}, momentum, weight, b, x, x_old});
    else
        walk(at, relax_runs_op<3>{{at, A}, momentum, weight, b, x, x_old});
}

void add_run_kernels(hs_kernels *table) {
    table->precondition = precondition;
    table->relax_runs = relax_runs;
}

} // namespace hs_cuda
