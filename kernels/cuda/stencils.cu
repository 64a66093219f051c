// Operations that apply A once.
#include "kernels/cuda/product.cuh"

namespace hs_cuda {

struct apply_op : product_op<0, 1> {
    double *y;

    DEVICE void operator()(spot at, product of, const pair *, double *sums) const {
        if (y)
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

struct descend_narrow_op : product_op<2, 1> {
    enum { U, R };
    double alpha, scale;
    double *u, *r;
    float *narrow;

    DEVICE void operator()(spot at, product of, const pair *in, double *sums) const {
        const pair r_new = in[R] - alpha * of.Ax;
        store(u, at, in[U] + alpha * of.x);
        store(r, at, r_new);
        store(narrow, at, (scale * r_new).as<float>());
        add_dot(sums[0], at, r_new, r_new);
    }
};

static void descend_narrow(const hs_region *at, const hs_operator *A, double alpha, const double *p,
                           double *u, double *r, double scale, float *narrow) {
    multiply(at, descend_narrow_op{{*A, p, {u, r}}, alpha, scale, u, r, narrow});
}

void add_stencil_kernels(hs_kernels *table) {
    table->apply = apply;
    table->residual = residual;
    table->descend_narrow = descend_narrow;
}

} // namespace hs_cuda
