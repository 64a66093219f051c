// What the passes of s-step CG share in 2D (sstep_2d.cu) and in 3D (sstep_3d.cu). In both, each
// layer is a stage of a pipeline in registers, one plane behind the stage before it. The faces are
// computed from c in the first stage, and handed on.
#pragma once

#include "kernels/cuda/launch_shapes.cuh"
#include "kernels/cuda/operator.cuh"

namespace hs_cuda {

enum { IN_P, IN_Z, IN_C, IN_U }; // in 3D, u is read directly

struct sstep_job : hs_sstep {
    hs_operator A;
};

// With M = I, faces scaled by 2 / radius give 2 Y x = 2 x - Σ face (x - x_Q).
template <bool DIAGONAL> DEVICE hs_operator chebyshev_operator(const sstep_job &job) {
    hs_operator A = job.A;
    EACH (d, 3)
        A.scale[d] *= DIAGONAL ? 1 : 2 / job.state->radius;
    return A;
}

// Clears the upper words of the cells outside the mask, which costs far less than to leave out
// their products. What remains is subnormal, and vanishes in any sum.
template <int N> DEVICE pack<double, N> masked(pack<double, N> x, unsigned mask) {
    EACH (n, N)
        x.cell[n] = __hiloint2double(mask >> n & 1 ? __double2hiint(x.cell[n]) : 0,
                                     __double2loint(x.cell[n]));
    return x;
}

// The sums of layer j (kernels/sstep_state.h). The last layer has no z_next. D is the diagonal,
// which only M = D reads.
template <int DEPTH, bool DIAGONAL, typename P>
DEVICE void add_layer(double *sums, int j, unsigned mask, P D, P p, P p_next, P z, P z_next) {
    const spot all = {0, ~0u};
    const bool last = j == DEPTH - 1;
    p = masked(p, mask);
    z = masked(z, mask);
    if (last)
        p_next = masked(p_next, mask);
    const P Mp = DIAGONAL ? D * p : p, Mz = DIAGONAL ? D * z : z;
    double *layer = sums + HS_LAYER_SUMS * j;
    add_dot(layer[HS_PP], all, Mp, p);
    add_dot(layer[HS_PP_NEXT], all, Mp, p_next);
    add_dot(layer[HS_PZ], all, Mz, p);
    add_dot(layer[HS_PZ_NEXT], all, Mz, p_next);
    add_dot(layer[HS_ZZ], all, Mz, z);
    add_dot(layer[HS_ZZ_NEXT], all,
            !last      ? Mz
            : DIAGONAL ? D * p_next
                       : p_next,
            last ? p_next : z_next);
    if (DIAGONAL && j == 0)
        add_dot(sums[HS_LAYER_SUMS * DEPTH], all, Mz, Mz);
}

// A block's coefficients, for shared memory. In a short block the last stages hand their vectors on
// as they are.
template <int DEPTH> struct coefficients {
    double alpha[DEPTH], beta[DEPTH], share_of_z[DEPTH];

    // All threads call it.
    DEVICE void read(const hs_sstep_state *state) {
        if (threadIdx.x < DEPTH) {
            const bool taken = (int)threadIdx.x < state->steps;
            alpha[threadIdx.x] = taken ? state->alpha[threadIdx.x] : 0;
            beta[threadIdx.x] = taken ? state->beta[threadIdx.x] : 1;
            share_of_z[threadIdx.x] = taken;
        }
        __syncthreads();
    }
};

// Neighbouring pieces march opposite ways, and so read their margins at the same time. The second
// pass marches back, to start on what the L2 cache still holds.
DEVICE int way_of(const track &t, bool back) {
    return (t.piece + back) % 2 ? -1 : 1;
}

// Calls work(std::integral_constant) for `depth`, which is at most MOST.
template <int MOST, typename Work> void with_depth(int depth, Work work) {
    if constexpr (MOST > 1)
        if (depth < MOST)
            return with_depth<MOST - 1>(depth, work);
    work(std::integral_constant<int, MOST>{});
}

// Calls work(depth, diagonal) with the job's values as constants.
template <int DIMS, typename Work> void with_constants(const sstep_job &job, Work work) {
    with_depth<tuned<DIMS>::MAX_BLOCK>(job.depth, [&](auto depth) {
        job.diagonal ? work(depth, std::true_type{}) : work(depth, std::false_type{});
    });
}

void moments_2d(const hs_region *at, const sstep_job &job);
void moments_3d(const hs_region *at, const sstep_job &job);
void iterate_2d(const hs_region *at, const sstep_job &job);
void iterate_3d(const hs_region *at, const sstep_job &job);

} // namespace hs_cuda
