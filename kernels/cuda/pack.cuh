// A pack is the few cells of a row that one thread holds, and loads or stores in one access.
#pragma once

#include "kernels/cuda/runtime.cuh"

namespace hs_cuda {

#define EACH(n, count) _Pragma("unroll") for (int n = 0; n < (count); n++)

template <typename T, int N> struct alignas(N * sizeof(T)) pack {
    T cell[N];

    static DEVICE pack all(T value) {
        pack result;
        EACH (n, N)
            result.cell[n] = value;
        return result;
    }

    template <typename U> DEVICE pack<U, N> as(void) const {
        pack<U, N> result;
        EACH (n, N)
            result.cell[n] = (U)cell[n];
        return result;
    }
};

#define PACK_OPERATOR(op)                                                                          \
    template <typename T, int N> DEVICE pack<T, N> operator op(pack<T, N> a, pack<T, N> b) {       \
        EACH (n, N)                                                                                \
            a.cell[n] = a.cell[n] op b.cell[n];                                                    \
        return a;                                                                                  \
    }                                                                                              \
    template <typename T, int N> DEVICE pack<T, N> operator op(T a, pack<T, N> b) {                \
        return pack<T, N>::all(a) op b;                                                            \
    }                                                                                              \
    template <typename T, int N> DEVICE void operator op##=(pack<T, N> &a, pack<T, N> b) {         \
        a = a op b;                                                                                \
    }

PACK_OPERATOR(+)
PACK_OPERATOR(-)
PACK_OPERATOR(*)

// 1 / x to within rounding, for an x of normal size. Unlike a division it has no slow path.
template <int N> DEVICE pack<double, N> reciprocal(pack<double, N> x) {
    pack<double, N> guess;
    EACH (n, N)
        asm("rcp.approx.ftz.f64 %0, %1;" : "=d"(guess.cell[n]) : "d"(x.cell[n]));
    const pack<double, N> error = 1.0 - x * guess;
    return guess + guess * (error + error * error);
}

template <int N> DEVICE pack<float, N> reciprocal(pack<float, N> x) {
    EACH (n, N)
        asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x.cell[n]));
    return x;
}

template <typename T, int N> DEVICE pack<T, N> operator/(int a, pack<T, N> b) {
    return (T)a * reciprocal(b);
}

typedef pack<double, 2> pair;

// Where a pack lies in its tile's fields. Bit n of `mask` says that cell n is to be worked on; the
// other cells may be read, but hold anything.
struct spot {
    int64_t index;
    unsigned mask;

    DEVICE bool has(int n) const {
        return mask >> n & 1;
    }
};

// Calls work(at) unless the mask is empty, and lets the compiler drop the tests of a full one.
template <int N, typename Work> DEVICE void work_on(spot at, Work work) {
    constexpr unsigned FULL = (1u << N) - 1;
    if (at.mask == FULL)
        work(spot{at.index, FULL});
    else if (at.mask)
        work(at);
}

// The mask of the cells from x on that lie in [lo, hi).
template <int N> DEVICE unsigned mask_within(int x, int lo, int hi) {
    unsigned mask = 0;
    EACH (n, N)
        mask |= (unsigned)(lo <= x + n && x + n < hi) << n;
    return mask;
}

template <typename T> DEVICE pair load_pair(const T *field, int64_t index) {
    const pack<T, 2> cells = *(const pack<T, 2> *)(field + index);
    return cells.template as<double>();
}

template <typename T, int N> DEVICE void store(T *field, spot at, pack<T, N> value) {
    if (at.mask == (1u << N) - 1) {
        *(pack<T, N> *)(field + at.index) = value;
    } else {
        EACH (n, N)
            if (at.has(n))
                field[at.index + n] = value.cell[n];
    }
}

template <typename T, int N> DEVICE void add_dot(T &sum, spot at, pack<T, N> a, pack<T, N> b) {
    EACH (n, N)
        if (at.has(n))
            sum += a.cell[n] * b.cell[n];
}

} // namespace hs_cuda
