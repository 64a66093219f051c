// CG around a single-precision preconditioner.
#include "kernels/cuda/product.cuh"
#include "kernels/cuda/star.cuh"

namespace hs_cuda {

template <int DIMS, bool WITH_P> struct operator_dots_op : star_walker<WITH_P ? 3 : 1> {
    const float *z_field;
    const double *p_field;

    static DEVICE void add_terms(double *sums, spot at, pair weight, pair z, pair p) {
        add_dot(sums[0], at, weight * z, z);
        if constexpr (WITH_P) {
            add_dot(sums[1], at, weight * z, p);
            add_dot(sums[2], at, weight * p, p);
        }
    }

    DEVICE void operator()(patch at, double *sums) const {
        const star<DIMS> c(this->A.c + at.index, this->stride), z(z_field + at.index, this->stride);
        const star<DIMS> p = WITH_P ? star<DIMS>(p_field + at.index, this->stride) : z;
        add_terms(sums, at, pair::all(1), z.centre, p.centre);
        EACH (d, DIMS)
            add_terms(sums, at, this->lower_face(c, d), z.centre - z.lower[d],
                      p.centre - p.lower[d]);
    }
};

template <int DIMS> using dots_of_z = operator_dots_op<DIMS, false>;
template <int DIMS> using dots_of_both = operator_dots_op<DIMS, true>;

static void operator_dots(const hs_region *at, const hs_operator *A, const float *z,
                          const double *p) {
    if (p)
        walk_stars<dots_of_both>(at, A, z, p);
    else
        walk_stars<dots_of_z>(at, A, z, p);
}

struct turn_op : walker<2>, hs_pcg_step {
    DEVICE void operator()(patch at, double *) const {
        const pair p_old = load_pair(p, at.index), p_new = a * load_pair(z, at.index) + b * p_old;
        if (u)
            store(u, at, load_pair(u, at.index) + (alpha_old * p_old + alpha * p_new));
        store(p, at, p_new);
    }
};

struct descend_narrow_op : product_op<1, 1> {
    hs_pcg_step step;

    DEVICE void operator()(spot at, product p, const pair *r, double *sums) const {
        const pair r_new = *r - step.alpha * p.Ax;
        store(step.r, at, r_new);
        store(step.narrow, at, (step.scale * r_new).as<float>());
        add_dot(sums[0], at, r_new, r_new);
    }
};

// Two passes, since teams that overlap cannot turn p in place.
static void pcg_step(const hs_region *at, const hs_operator *A, const hs_pcg_step *step) {
    if (step->turn)
        walk_group(at, turn_op{{}, *step});
    if (step->descend)
        multiply(at, descend_narrow_op{{*A, step->p, {step->r}}, *step});
}

void add_pcg_kernels(hs_kernels *table) {
    table->operator_dots = operator_dots;
    table->pcg_step = pcg_step;
}

} // namespace hs_cuda
