// Comes first in the program, in place of the C headers that the portable kernels include.
#pragma OPENCL EXTENSION cl_khr_fp64 : enable

#define HS_GLOBAL __global

typedef long int64_t;
typedef ulong uint64_t;
