// The portable kernels, each a function of one cell. kernels/kernels.h has their formulas, and
// operations.c puts their operands in the order that they are read here.
#pragma once

#include "kernels/reference/launch.h"

// All that a kernel knows. Once its function is inlined, `dims`, `flags` and `step` are constants,
// so the compiler sees which loads and faces neighbouring cells have in common.
typedef struct {
    const hs_arguments *args;
    const hs_operands *fields;
    int dims, flags;
    int64_t index[3], element; // of the first cell that the thread took
    int step[3];               // from there to this cell
    int64_t stride[3];
    double *sums;
} hs_cell;

typedef HS_GLOBAL const double *hs_doubles;
typedef HS_GLOBAL const float *hs_floats;
typedef HS_GLOBAL const hs_cg_state *hs_cg_scalars;

#if defined(__OPENCL_C_VERSION__) || defined(__clang__) || defined(__CUDA_ARCH__)
#define HS_UNROLLED _Pragma("unroll")
#define HS_ROLLED _Pragma("unroll 1")
#elif defined(                                                                                     \
    __CUDACC__) // the host's half of a CUDA file, whose two compilers share no such pragma
#define HS_UNROLLED
#define HS_ROLLED
#else
#define HS_UNROLLED _Pragma("GCC unroll 8")
#define HS_ROLLED _Pragma("GCC unroll 1")
#endif
// NOLINTNEXTLINE(bugprone-macro-parentheses): d is declared
#define EACH_AXIS(d, cell) HS_UNROLLED for (int d = 0; d < 3; d++) if (d < (cell).dims)

// ---- Finding a cell's values

// Indexing `step` by the axis would keep the cell in memory until the loop over axes is unrolled,
// which is too late to merge loads: CG then takes three times as long on a GPU.
HS_INLINE hs_cell beside(hs_cell cell, int axis, int steps) {
    cell.step[0] += axis == 0 ? steps : 0;
    cell.step[1] += axis == 1 ? steps : 0;
    cell.step[2] += axis == 2 ? steps : 0;
    return cell;
}

HS_INLINE int64_t index_of(hs_cell cell, int axis) {
    return cell.index[axis] + cell.step[axis];
}

HS_INLINE int64_t element_of(hs_cell cell) {
    return cell.element + cell.step[1] * cell.stride[1] + cell.step[2] * cell.stride[2] +
           cell.step[0];
}

HS_INLINE int64_t element_at(const hs_indexing *field, int64_t i, int64_t j, int64_t k) {
    return field->zero + i + j * field->stride[1] + k * field->stride[2];
}

// The cell with this one's index, or with its coarse cell's, in the other layout.
HS_INLINE int64_t other_element(hs_cell cell) {
    const int *shift = cell.args->shift;
    return element_at(&cell.args->other, index_of(cell, 0) >> shift[0],
                      index_of(cell, 1) >> shift[1], index_of(cell, 2) >> shift[2]);
}

HS_INLINE bool given(hs_cell cell, int input) {
    return cell.fields->in[input] != 0;
}

HS_INLINE double get(hs_cell cell, int input) {
    return ((hs_doubles)cell.fields->in[input])[element_of(cell)];
}

HS_INLINE float get_float(hs_cell cell, int input) {
    return ((hs_floats)cell.fields->in[input])[element_of(cell)];
}

HS_INLINE void put(hs_cell cell, int output, double value) {
    ((HS_GLOBAL double *)cell.fields->out[output])[element_of(cell)] = value;
}

HS_INLINE void put_float(hs_cell cell, int output, double value) {
    ((HS_GLOBAL float *)cell.fields->out[output])[element_of(cell)] = (float)value;
}

// In the precision that the flags name. The arithmetic is in doubles either way.
HS_INLINE double get_either(hs_cell cell, int input) {
    return cell.flags & HS_SINGLE_CELLS ? get_float(cell, input) : get(cell, input);
}

HS_INLINE void put_either(hs_cell cell, int output, double value) {
    if (cell.flags & HS_SINGLE_CELLS)
        put_float(cell, output, value);
    else
        put(cell, output, value);
}

// ---- Copies and vectors

HS_INLINE void clear_cell(hs_cell cell) {
    ((HS_GLOBAL char *)cell.fields->out[0])[element_of(cell)] = 0;
}

HS_INLINE void copy_element(hs_cell cell, int64_t from, int64_t to) {
    if (cell.flags & HS_SINGLE_CELLS)
        ((HS_GLOBAL float *)cell.fields->out[0])[to] = ((hs_floats)cell.fields->in[0])[from];
    else
        ((HS_GLOBAL double *)cell.fields->out[0])[to] = ((hs_doubles)cell.fields->in[0])[from];
}

HS_INLINE void pack_cell(hs_cell cell) {
    copy_element(cell, element_of(cell), other_element(cell));
}

HS_INLINE void unpack_cell(hs_cell cell) {
    copy_element(cell, other_element(cell), element_of(cell));
}

HS_INLINE void fill_cell(hs_cell cell) {
    put_float(cell, 0, cell.args->a[0]);
}

// The flags give the output's precision, and the input has the other.
HS_INLINE void convert_cell(hs_cell cell) {
    const double x = cell.flags & HS_SINGLE_CELLS ? get(cell, 0) : get_float(cell, 0);
    put_either(cell, 0, cell.args->a[0] * x);
}

HS_INLINE void axpby_cell(hs_cell cell) {
    enum { X, Y };
    const double a = cell.args->a[0], b = cell.args->a[1];
    put(cell, 0, a * get(cell, X) + (b == 0 ? 0 : b * get(cell, Y)));
}

// Kahan's compensated sum, with the compensation in sums[1].
HS_INLINE void dot_cell(hs_cell cell) {
    enum { X, Y };
    const double term = get(cell, X) * (given(cell, Y) ? get(cell, Y) : 1) - cell.sums[1];
    const double sum = cell.sums[0] + term;
    cell.sums[1] = (sum - cell.sums[0]) - term;
    cell.sums[0] = sum;
}

HS_INLINE void mix_cell(hs_cell cell) {
    enum { WHOLE, U };
    const int64_t partner = hs_partner(cell.args->pairing, other_element(cell));
    const double fraction = cell.args->a[0], far = ((hs_doubles)cell.fields->in[WHOLE])[partner];
    put(cell, 0, (1 - fraction) * get(cell, U) + fraction * far);
}

HS_INLINE void descend_cell(hs_cell cell) {
    enum { U, R, P, W }; // the first two are outputs too
    const double alpha = cell.args->a[0], r = get(cell, R) - alpha * get(cell, W);
    put(cell, U, get(cell, U) + alpha * get(cell, P));
    put(cell, R, r);
    cell.sums[0] += r * r;
}

// ---- The operator in its compact form. Input 0 is c.

// Between the cell and its lower neighbour.
HS_INLINE double face_of(hs_cell cell, int axis) {
    const double sum = get(beside(cell, axis, -1), 0) + get(cell, 0);
    return cell.args->scale[axis] * (sum > 0 ? sum : 0);
}

HS_INLINE double diagonal_of(hs_cell cell) {
    double sum = 1;
    EACH_AXIS (d, cell)
        sum += face_of(cell, d) + face_of(beside(cell, d, 1), d);
    return sum;
}

// One axis's part of A x, from the values of x below, at and above the cell.
HS_INLINE double outflow(hs_cell cell, int axis, double below, double x, double above) {
    return face_of(cell, axis) * (x - below) - face_of(beside(cell, axis, 1), axis) * (above - x);
}

HS_INLINE double product_of(hs_cell cell, int input) {
    const double x = get(cell, input);
    double sum = 0;
    EACH_AXIS (d, cell)
        sum += outflow(cell, d, get(beside(cell, d, -1), input), x, get(beside(cell, d, 1), input));
    return x + sum;
}

HS_INLINE void apply_cell(hs_cell cell) {
    enum { X = 1 };
    const double y = product_of(cell, X);
    cell.sums[0] += get(cell, X) * y;
    put(cell, 0, y);
}

HS_INLINE void apply_diagonal_cell(hs_cell cell) {
    enum { X = 1 };
    put(cell, 0, diagonal_of(cell) * get(cell, X));
}

HS_INLINE void residual_cell(hs_cell cell) {
    enum { B = 1, U };
    const double r = get(cell, B) - product_of(cell, U), du = diagonal_of(cell) * get(cell, U);
    if (cell.fields->out[0])
        put(cell, 0, r);
    cell.sums[0] += r * r;
    cell.sums[1] += du * du;
}

HS_INLINE void jac_diag_cell(hs_cell cell) {
    enum { R = 1 };
    const double r = get(cell, R), z = r / diagonal_of(cell);
    put(cell, 0, z);
    cell.sums[0] += r * z;
}

// The lowest cell of each run solves it. A run that the tile cuts short is padded with rows of I.
HS_INLINE void jac_block_cell(hs_cell cell) {
    enum { R = 1 };
    const int64_t row = index_of(cell, 1), length = cell.args->rows[1] - row;
    if ((row - cell.args->rows[0]) % HS_RUN != 0)
        return;
    double diagonal[HS_RUN], face[HS_RUN], r[HS_RUN], z[HS_RUN];
    HS_UNROLLED for (int n = 0; n < HS_RUN; n++) {
        diagonal[n] = n < length ? diagonal_of(beside(cell, 1, n)) : 1;
        face[n] = n < length ? face_of(beside(cell, 1, n), 1) : 0;
        z[n] = r[n] = n < length ? get(beside(cell, 1, n), R) : 0;
    }
    HS_SOLVE_RUN(double, diagonal, face, z);
    HS_UNROLLED for (int n = 0; n < HS_RUN; n++) {
        if (n < length)
            put(beside(cell, 1, n), 0, z[n]);
        cell.sums[0] += r[n] * z[n];
    }
}

HS_INLINE void assemble_cell(hs_cell cell) {
    EACH_AXIS (d, cell)
        put_either(cell, d, face_of(cell, d));
}
