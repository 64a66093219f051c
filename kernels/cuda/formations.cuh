// The shapes of the marching teams, as measured best on an H100.
#pragma once

#include "kernels/cuda/march.cuh"

namespace hs_cuda {

template <int DIMS> struct tuned;

// The numbers are dimensions, lanes, rows, planes ahead and blocks.
template <> struct tuned<2> {
    typedef formation<double, 2, 32, 4, 3, 4> product;
    typedef formation<double, 2, 32, 4, 3, 3> cg;
    typedef formation<double, 2, 32, 4, 2, 2> relax_double;
    typedef formation<float, 2, 32, 4, 2, 2> relax_single;
    enum { BEST_STEPS = 8, MAX_STEPS = 8 };
};

template <> struct tuned<3> {
    typedef formation<double, 3, 16, 32, 3, 1> product;
    typedef formation<double, 3, 16, 32, 2, 1> cg;
    typedef formation<double, 3, 16, 24, 2, 1> relax_double;
    typedef formation<float, 3, 8, 32, 2, 1> relax_single;
    enum { BEST_STEPS = 3, MAX_STEPS = HS_MAX_SMOOTHING };
};

} // namespace hs_cuda
