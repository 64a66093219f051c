#include "kernels/cuda/relax.cuh"

namespace hs_cuda {

void relax_single(const hs_region *at, const hs_stencil *A, const hs_relaxation *given) {
    if (at->tile->dims == 2)
        relax_as<tuned<2>::relax_single>(at, A, given);
    else
        relax_as<tuned<3>::relax_single>(at, A, given);
}

} // namespace hs_cuda
