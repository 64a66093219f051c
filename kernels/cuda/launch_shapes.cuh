// The shapes of the marching teams, as measured best on an H100.
#pragma once

#include "kernels/cuda/march.cuh"

#include <type_traits>

#ifndef AHEAD2
#define AHEAD2 4
#define BLOCKS2 2
#define ROWS3M 16
#define ROWS3I 24
#define AHEAD3 2
#define UNROLL_ 2
#endif
namespace hs_cuda {

template <int DIMS> struct tuned;

// The numbers are dimensions, lanes, rows, planes ahead and blocks.
template <> struct tuned<2> {
    typedef launch_shape<double, 2, 32, 4, 3, 4> product;
    typedef launch_shape<double, 2, 32, 4, 3, 3> cg;
    template <typename T, int STAGES> using relax = launch_shape<T, 2, 32, 4, 2, 2>;
    template <int DEPTH> using moments = launch_shape<double, 2, 32, 4, AHEAD2, 2>;
    template <int DEPTH> using iterate = launch_shape<double, 2, 32, 4, AHEAD2, BLOCKS2>;
    enum { BEST_STEPS = 8, MAX_STEPS = 8, BEST_BLOCK = 5, MAX_BLOCK = 6 };
};

template <> struct tuned<3> {
    typedef launch_shape<double, 3, 32, 8, 3, 3> product;
    typedef launch_shape<double, 3, 16, 32, 2, 1> cg;
    // Floats in more than three stages need the registers of a smaller team.
    template <typename T, int STAGES>
    using relax =
        std::conditional_t<std::is_same_v<T, float> && (STAGES > 3),
                           launch_shape<T, 3, 8, 32, 3, 1>, launch_shape<T, 3, 16, 24, 2, 1>>;
    template <int DEPTH> using moments = launch_shape<double, 3, 16, ROWS3M, AHEAD3, 1>;
    template <int DEPTH> using iterate = launch_shape<double, 3, 16, ROWS3I, AHEAD3, 1>;
    enum { BEST_STEPS = 3, MAX_STEPS = HS_MAX_SMOOTHING, BEST_BLOCK = 3, MAX_BLOCK = 4 };
};

} // namespace hs_cuda
