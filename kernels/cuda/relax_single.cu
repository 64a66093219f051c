#include "kernels/cuda/relax.cuh"

namespace hs_cuda {

void relax_single(const hs_region *at, const hs_stencil *A, const hs_relaxation *given) {
    if (given->coarse_b)
        relax_as<float, RESTRICTING>(at, A, given);
    else if (given->coarse_x)
        relax_as<float, PROLONGING>(at, A, given);
    else if (given->diagonal)
        relax_as<float, SCALED>(at, A, given);
    else
        relax_as<float, PLAIN>(at, A, given);
}

} // namespace hs_cuda
