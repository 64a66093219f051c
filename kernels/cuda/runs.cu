// The preconditioners, with one thread for each two runs of HS_RUN cells along y.
#include "kernels/cuda/star.cuh"

namespace hs_cuda {

// The rows of M for a pair of runs.
struct block {
    pair diagonal[HS_RUN], face[HS_RUN];

    // z = M⁻¹z
    DEVICE void solve(pair z[HS_RUN]) {
        HS_SOLVE_RUN(pair, diagonal, face, z);
    }
};

// A short run is padded with copies of its last cell, joined to nothing.
template <int DIMS, int SUMS> struct run_walker : star_walker<SUMS, HS_RUN> {
    enum { BLOCKS = 2 };

    using star_walker<SUMS, HS_RUN>::star_walker;

    DEVICE int64_t index_of(patch at, int n) const {
        return at.index + min(n, at.rows - 1) * this->stride[1];
    }

    // Sets row n of M, and returns that row of A x.
    DEVICE pair take_row(block &M, patch at, int n, bool joined, const star<DIMS> &x) const {
        const star<DIMS> c(this->A.c + this->index_of(at, n), this->stride);
        pair Ax = x.centre;
        M.diagonal[n] = pair::all(1);
        M.face[n] = joined && n < at.rows ? this->lower_face(c, 1) : pair{};
        EACH (d, DIMS) {
            const pair lower = this->lower_face(c, d);
            const pair upper = face_between(this->A, d, c.centre, c.upper[d]);
            M.diagonal[n] += lower + upper;
            Ax += HS_OUTFLOW(lower, upper, x.lower[d], x.centre, x.upper[d]);
        }
        return Ax;
    }
};

template <int DIMS> struct precondition_op : run_walker<DIMS, 1> {
    bool joined;
    const double *r;
    double *z;

    DEVICE void operator()(patch at, double *sums) const {
        block M;
        pair given[HS_RUN], solved[HS_RUN];
        EACH (n, HS_RUN) {
            const star<DIMS> row(r + this->index_of(at, n), this->stride);
            this->take_row(M, at, n, joined, row);
            solved[n] = given[n] = row.centre;
        }
        M.solve(solved);
        EACH (n, HS_RUN)
            if (n < at.rows) {
                store(z + n * this->stride[1], at, solved[n]);
                add_dot(sums[0], at, given[n], solved[n]);
            }
    }
};

static void precondition(const hs_region *at, const hs_operator *A, hs_preconditioner M,
                         const double *r, double *z) {
    walk_stars<precondition_op>(at, A, M == HS_JAC_BLOCK, r, z);
}

template <int DIMS> struct relax_runs_op : run_walker<DIMS, 0> {
    double momentum, weight;
    const double *b, *x;
    double *x_old;

    DEVICE void operator()(patch at, double *) const {
        block M;
        pair z[HS_RUN], coasted[HS_RUN];
        EACH (n, HS_RUN) {
            const int64_t index = this->index_of(at, n);
            const star<DIMS> now(x + index, this->stride);
            coasted[n] = now.centre + momentum * (now.centre - load_pair(x_old, index));
            z[n] = load_pair(b, index) - this->take_row(M, at, n, true, now);
        }
        M.solve(z);
        EACH (n, HS_RUN)
            if (n < at.rows)
                store(x_old + n * this->stride[1], at, coasted[n] + weight * z[n]);
    }
};

static void relax_runs(const hs_region *at, const hs_operator *A, double momentum, double weight,
                       const double *b, const double *x, double *x_old) {
    walk_stars<relax_runs_op>(at, A, momentum, weight, b, x, x_old);
}

void add_run_kernels(hs_kernels *table) {
    table->precondition = precondition;
    table->relax_runs = relax_runs;
}

} // namespace hs_cuda
