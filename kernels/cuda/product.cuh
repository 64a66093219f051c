// The march for operations that apply A to one vector.
//
// An operation derives from `product_op`, names the other fields that it reads in `extra` (NULL for
// one that it can do without), and is called as op(spot, product, extra packs, sums).
#pragma once

#include "kernels/cuda/launch_shapes.cuh"
#include "kernels/cuda/operator.cuh"

namespace hs_cuda {

struct product {
    pair x, Ax, D, inverse_D;
};

template <int EXTRAS_, int SUMS_> struct product_op {
    enum { EXTRAS = EXTRAS_, SUMS = SUMS_ };
    hs_operator A;
    const double *x;
    const double *extra[EXTRAS > 0 ? EXTRAS : 1];

    // False ends the kernel.
    DEVICE bool start(void) {
        return true;
    }
};

template <int DIMS, typename Op>
using product_team = team<typename tuned<DIMS>::product, 2 + Op::EXTRAS, 2>;

template <typename Team, typename Op>
__global__ void __launch_bounds__(Team::THREADS, Team::BLOCKS)
    product_kernel(const march_plan plan, Op op) {
    enum { X, C, EXTRA };
    Team team;
    double sums[Op::SUMS + 1] = {};
    await_turn();
    if (!op.start())
        return;

    team.share(plan, [&](track t) {
        window<pair> x = {};
        pair c = {};
        faces<Team> face = {};
        // A step takes in one plane and finishes the one before.
        const auto request = [&](position next) {
            team.fetch(X, op.x + next.index);
            team.fetch(C, op.A.c + next.index);
            EACH (k, Op::EXTRAS)
                if (next.owns(1) && op.extra[k])
                    team.fetch(EXTRA + k, op.extra[k] + (next.index - t.stride));
        };
        team.march(t, plan.axis[Team::ALONG], 1, request, [&](position now, const pair *in) {
            team.show(X, x.here);
            team.show(C, c);
            team.meet();
            face.advance(team, C, op.A, c, in[C]);
            const pair Ax = x.here + face.outflow(team, X, x, in[X]), D = 1.0 + face.sum();
            work_on<2>({now.index - t.stride, now.owns(1) ? t.mask : 0}, [&](spot at) {
                op(at, product{x.here, Ax, D, reciprocal(D)}, in + EXTRA, sums);
            });
            x.slide(in[X]);
            c = in[C];
        });
    });
    if constexpr (Op::SUMS > 0)
        add_to_sums<Op::SUMS>(plan.target, sums);
}

template <typename Op> void multiply(const hs_region *at, Op op) {
    typedef product_team<2, Op> flat;
    typedef product_team<3, Op> solid;
    if (at->tile->dims == 2)
        launch_march<flat, product_kernel<flat, Op>>(at, all_around(1), op);
    else
        launch_march<solid, product_kernel<solid, Op>>(at, all_around(1), op);
}

} // namespace hs_cuda
