// Marks the arithmetic that both the C and the CUDA compiler read.
#pragma once

#ifdef __CUDACC__
#define HS_INLINE static __host__ __device__ __forceinline__
#else
#define HS_INLINE static inline __attribute__((always_inline))
#endif
