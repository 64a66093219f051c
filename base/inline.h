// Marks the arithmetic that the C, CUDA and OpenCL compilers all read.
#pragma once

#if defined(__FAST_MATH__) || __FINITE_MATH_ONLY__
#error "heatscale's checks need NaN and exact rounding: remove -ffast-math, -Ofast and the like"
#endif

#ifdef __CUDACC__
#define HS_INLINE static __host__ __device__ __forceinline__
#else
#define HS_INLINE static inline __attribute__((always_inline))
#endif

// Before a short loop whose arrays are to stay in a GPU's registers.
#ifdef __CUDA_ARCH__
#define HS_UNROLL _Pragma("unroll")
#else
#define HS_UNROLL
#endif
