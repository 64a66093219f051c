// Operations that apply A once.
#include "kernels/cuda/product.cuh"

namespace hs_cuda {

struct apply_op : product_op<0, 1> {
    double *y;

    DEVICE void operator()(spot at, product of, const pair *, double *sums) const {
        store(y, at, of.Ax);
        add_dot(sums[0], at, of.x, of.Ax);
    }
};

static void apply(const hs_region *at, const hs_operator *A, const double *x, double *y) {
    multiply(at, apply_op{{*A, x, {}}, y});
}

struct residual_op : product_op<1, 2> {
    enum { B };
    double *r;

    DEVICE void operator()(spot at, product of, const pair *in, double *sums) const {
        const pair difference = in[B] - of.Ax, Du = of.D * of.x;
        if (r)
            store(r, at, difference);
        add_dot(sums[0], at, difference, difference);
        add_dot(sums[1], at, Du, Du);
    }
};

static void residual(const hs_region *at, const hs_operator *A, const double *b, const double *u,
                     double *r) {
    multiply(at, residual_op{{*A, u, {b}}, r});
}

void add_stencil_kernels(hs_kernels *table) {
    table->apply = apply;
    table->residual = residual;
}

} // namespace hs_cuda
