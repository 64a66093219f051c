// The operations of s-step CG.
#include "kernels/cuda/sstep.cuh"

namespace hs_cuda {

static void moments(const hs_region *at, const hs_operator *A, const hs_sstep *block) {
    (at->tile->dims == 2 ? moments_2d : moments_3d)(at, {*block, *A});
}

static void iterate(const hs_region *at, const hs_operator *A, const hs_sstep *block) {
    (at->tile->dims == 2 ? iterate_2d : iterate_3d)(at, {*block, *A});
}

template <int DEPTH> __global__ void sstep_advance_kernel(hs_sstep_state *state) {
    await_turn();
    hs_sstep_state copy = *state;
    hs_sstep_advance(&copy, DEPTH);
    *state = copy;
}

static void advance(hs_sstep_state *state, int depth) {
    with_depth<tuned<2>::MAX_BLOCK>(depth, [&](auto known) {
        launch(sstep_advance_kernel<decltype(known)::value>, 1, 1, 0, state);
    });
}

void add_sstep_kernels(hs_kernels *table) {
    table->sstep_moments = moments;
    table->sstep_iterate = iterate;
    table->sstep_advance = advance;
}

} // namespace hs_cuda
