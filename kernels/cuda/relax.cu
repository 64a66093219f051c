#include "kernels/cuda/relax.cuh"

namespace hs_cuda {

static void relax(const hs_region *at, const hs_stencil *A, const hs_relaxation *given) {
    if (A->single)
        relax_single(at, A, given);
    else if (given->diagonal)
        relax_as<double, SCALED>(at, A, given);
    else
        relax_as<double, PLAIN>(at, A, given);
}

void add_relax_kernels(hs_kernels *table) {
    table->relax = relax;
}

} // namespace hs_cuda
