// Marks the arithmetic that the C, CUDA and OpenCL compilers all read.
#pragma once

#ifdef __CUDACC__
#define HS_INLINE static __host__ __device__ __forceinline__
#else
#define HS_INLINE static inline __attribute__((always_inline))
#endif
