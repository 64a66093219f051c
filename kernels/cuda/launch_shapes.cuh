// The shapes of the marching teams, as measured best on an H100.
#pragma once

#include "kernels/cuda/march.cuh"

#include <type_traits>

namespace hs_cuda {

template <int DIMS> struct tuned;

// The numbers are dimensions, lanes, rows, planes ahead and blocks. A deeper block of s-step CG
// would not fit the registers.
template <> struct tuned<2> {
    typedef launch_shape<double, 2, 32, 4, 3, 4> product;
    typedef launch_shape<double, 2, 32, 4, 3, 3> cg;
    template <typename T, int STAGES> using relax = launch_shape<T, 2, 32, 4, 2, 2>;
    typedef launch_shape<double, 2, 32, 4, 4, 2> moments;
    typedef launch_shape<double, 2, 32, 4, 4, 2> iterate;
    enum { BEST_STEPS = 8, MAX_STEPS = 8, MAX_BLOCK = 5 };
};

template <> struct tuned<3> {
    typedef launch_shape<double, 3, 32, 8, 3, 3> product;
    typedef launch_shape<double, 3, 16, 32, 2, 1> cg;
    // Floats in more than three stages need the registers of a smaller team.
    template <typename T, int STAGES>
    using relax =
        std::conditional_t<std::is_same_v<T, float> && (STAGES > 3),
                           launch_shape<T, 3, 8, 32, 3, 1>, launch_shape<T, 3, 16, 24, 2, 1>>;
    // These two count rows of quads (quad_march.cuh).
    typedef launch_shape<double, 3, 16, 16, 2, 1> moments;
    typedef launch_shape<double, 3, 16, 16, 2, 1> iterate;
    enum { BEST_STEPS = 3, MAX_STEPS = HS_MAX_SMOOTHING, MAX_BLOCK = 3 };
};

} // namespace hs_cuda
