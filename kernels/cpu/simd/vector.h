// Vectors as wide as the instruction set being compiled for, in the compilers' portable syntax.
#pragma once

#include "kernels/cpu/cpu.h"

#ifndef HS_VECTOR_BYTES
#if defined(__AVX512F__)
#define HS_VECTOR_BYTES 64
#elif defined(__AVX2__)
#define HS_VECTOR_BYTES 32
#else
#define HS_VECTOR_BYTES 16
#endif
#if defined(__x86_64__) && !defined(__NVCOMPILER)
#define IN_X86_REGISTERS
#endif
#endif

#ifndef HS_ISA
#define HS_ISA baseline
#endif
#define HS_JOIN_(name, isa) name##_##isa
#define HS_JOIN(name, isa) HS_JOIN_(name, isa)
#define HS_PER_ISA(name) HS_JOIN(name, HS_ISA)

#ifdef HS_SINGLE
typedef float real;
typedef int32_t real_bits;
#else
typedef double real;
typedef int64_t real_bits;
#endif

enum { LANES = HS_VECTOR_BYTES / sizeof(real), LINE_CELLS = 64 / sizeof(real) };

typedef real vec __attribute__((vector_size(HS_VECTOR_BYTES), aligned(sizeof(real))));
typedef real_bits vec_mask __attribute__((vector_size(HS_VECTOR_BYTES), aligned(sizeof(real))));
typedef float vec_single
    __attribute__((vector_size(LANES * sizeof(float)), aligned(sizeof(float))));

// Given a count, Clang would unroll before it inlines, while the loop's length is still unknown.
#ifdef __clang__
#define UNROLLED _Pragma("clang loop unroll(full)")
#else
#define UNROLLED _Pragma("GCC unroll 16")
#endif

// A loop of fixed length, so that each compiler keeps what it indexes in registers. x comes last,
// because its operands take longest.
// NOLINTNEXTLINE(bugprone-macro-parentheses): d is the name that it declares.
#define EACH_AXIS(d, dims) UNROLLED for (int d = 2; d >= 0; d--) if (d < (dims))

HS_INLINE vec splat(double value) {
    return (real)value - (vec){0};
}

HS_INLINE vec load(const real *from) {
    return *(const vec *)from;
}

// For a loaded value with several uses, each of which GCC would otherwise give a load of its own.
HS_INLINE vec in_register(vec value) {
#ifdef IN_X86_REGISTERS
    __asm__("" : "+v"(value));
#endif
    return value;
}

// A row may end within a vector. Loads run on into the padding; stores and sums do not.
HS_INLINE void store(real *to, vec value, int lanes) {
    if (lanes == LANES) {
        *(vec *)to = value;
        return;
    }
    UNROLLED for (int lane = 0; lane < LANES - 1; lane++) {
        if (lane < lanes)
            to[lane] = value[lane];
    }
}

// From these lanes GCC makes one conversion, where __builtin_convertvector gives it two halves.
HS_INLINE vec load_single(const float *from) {
    vec wide = {0};
    UNROLLED for (int lane = 0; lane < LANES; lane++) {
        wide[lane] = from[lane];
    }
    return wide;
}

HS_INLINE void store_single(float *to, vec value, int lanes) {
    const vec_single narrow = __builtin_convertvector(value, vec_single);
    if (lanes == LANES) {
        *(vec_single *)to = narrow;
        return;
    }
    for (int lane = 0; lane < lanes; lane++)
        to[lane] = narrow[lane];
}

// Zeroes all but the first lanes, NaN included.
HS_INLINE vec first_lanes(vec value, int lanes) {
    if (lanes == LANES)
        return value;
    static const real_bits WINDOW[32] = {-1, -1, -1, -1, -1, -1, -1, -1,
                                         -1, -1, -1, -1, -1, -1, -1, -1};
    return (vec)((vec_mask)value & *(const vec_mask *)(WINDOW + 16 - lanes));
}

// The vector that starts one cell into `first`, or one cell before `second`, where `second` follows
// `first` in a row.
HS_INLINE vec shifted(vec first, vec second, bool by_one) {
    vec result = first;
#if defined(IN_X86_REGISTERS) && HS_VECTOR_BYTES == 64
    // GCC's own shuffle would take a register for the lanes' numbers, and overwrite an operand.
    enum { WORDS = sizeof(real) / 4 };
    if (by_one)
        __asm__("valignd %3, %1, %2, %0" : "=v"(result) : "v"(first), "v"(second), "n"(WORDS));
    else
        __asm__("valignd %3, %1, %2, %0" : "=v"(result) : "v"(first), "v"(second), "n"(16 - WORDS));
#elif defined(__clang__) || defined(__NVCOMPILER)
    UNROLLED for (int lane = 0; lane < LANES; lane++) {
        const int from = lane + (by_one ? 1 : LANES - 1);
        result[lane] = from < LANES ? first[from] : second[from - LANES];
    }
#else
    vec_mask lanes;
    UNROLLED for (int lane = 0; lane < LANES; lane++) {
        lanes[lane] = lane + (by_one ? 1 : LANES - 1);
    }
    result = __builtin_shuffle(first, second, lanes);
#endif
    return result;
}

HS_INLINE vec positive_part(vec value) {
    return (vec)((vec_mask)value & (value > splat(0)));
}

HS_INLINE double sum_lanes(vec value) {
    double sum = 0;
    UNROLLED for (int lane = 0; lane < LANES; lane++) {
        sum += value[lane];
    }
    return sum;
}

HS_INLINE void add_to_sum(const hs_region *at, int slot, vec value) {
    if (at->sums)
        at->sums[slot] += sum_lanes(value);
}
