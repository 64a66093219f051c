// A portable kernel and its arguments, as the host hands them to a device. This header and walk.h,
// with all that they include, are in the C that C11 and OpenCL C share.
#pragma once

#include "kernels/arithmetic.h"
#include "kernels/cg_state.h"

// The address space of fields, where a language has several.
#ifndef HS_GLOBAL
#define HS_GLOBAL
#endif

// What a kernel is to do, where its function in cells.h has a choice.
enum {
    HS_SINGLE_CELLS = 1, // floats, not doubles
    HS_BY_DIAGONAL = 2,  // M = D, not I
    HS_WITH_U = 4,
    HS_WITH_P = 8,
    HS_AS_GIVEN = -1, // in the list below: read the flags from the arguments
};

// Each kernel: its name, its function in cells.h, how many sums it adds, how many rows a GPU's
// thread takes at once (up to 4), and its flags. Those that take most of the time have their flags
// compiled in, and take several rows, which then share their loads and faces.
// clang-format off
#define HS_WEIGHTED_KERNELS(X)                                                                     \
    X(COUNT_GAPS,        count_gaps,        1,          1, 0)                                      \
    X(STIFFNESS,         stiffness,         2,          1, 0)                                      \
    X(COARSEN_ALONG,     coarsen_along,     0,          1, 0)                                      \
    X(RESTRICT_ALONG,    restrict_along,    0,          1, 0)                                      \
    X(PROLONG_ALONG,     prolong_along,     0,          1, 0)
#define HS_KERNELS(X)                                                                              \
    X(CLEAR,             clear,             0,          1, 0)                                      \
    X(PACK,              pack,              0,          1, HS_AS_GIVEN)                            \
    X(UNPACK,            unpack,            0,          1, HS_AS_GIVEN)                            \
    X(FILL,              fill,              0,          1, 0)                                      \
    X(AXPBY,             axpby,             0,          2, 0)                                      \
    X(DOT,               dot,               1,          2, 0)                                      \
    X(MIX,               mix,               0,          1, 0)                                      \
    X(APPLY,             apply,             1,          2, 0)                                      \
    X(RESIDUAL,          residual,          2,          1, 0)                                      \
    X(JAC_DIAG,          jac_diag,          1,          1, 0)                                      \
    X(JAC_BLOCK,         jac_block,         1,          1, 0)                                      \
    X(ASSEMBLE,          assemble,          0,          1, HS_AS_GIVEN)                            \
    X(COARSEN,           coarsen,           0,          1, 0)                                      \
    X(CONVERT,           convert,           0,          1, HS_AS_GIVEN)                            \
    X(APPLY_DIAGONAL,    apply_diagonal,    0,          1, 0)                                      \
    X(RELAX_STEP,        relax_step,        1,          2, HS_AS_GIVEN)                            \
    X(SMOOTH,            relax_step,        1,          4, HS_SINGLE_CELLS | HS_BY_DIAGONAL)       \
    X(PROLONG,           prolong,           0,          4, 0)                                      \
    X(RESTRICT,          restrict_residual, 0,          1, 0)                                      \
    HS_WEIGHTED_KERNELS(X)                                                                         \
    X(DESCEND,           descend,           1,          2, 0)                                      \
    X(CG_UPDATE,         cg_update,         0,          1, HS_AS_GIVEN)                            \
    X(CG_DOTS,           cg_dots,           HS_CG_SUMS, 1, HS_AS_GIVEN)                            \
    X(CG_PASS,           cg_pass,           HS_CG_SUMS, 4, 0)                                      \
    X(CG_PASS_WITH_U,    cg_pass,           HS_CG_SUMS, 4, HS_WITH_U)                              \
    X(CG_PASS_DIAGONAL,  cg_pass,           HS_CG_SUMS, 2, HS_AS_GIVEN)                            \
    X(CG_ADVANCE,        cg_advance,        0,          1, 0)                                      \
    X(OPERATOR_DOTS,     operator_dots,     3,          2, HS_AS_GIVEN)                            \
    X(PCG_TURN,          pcg_turn,          0,          2, HS_AS_GIVEN)                            \
    X(PCG_DESCEND,       pcg_descend,       1,          2, 0)
// clang-format on

#define HS_KERNEL_NUMBER(name, function, sums, rows, flags) HS_KERNEL_##name,
enum { HS_KERNELS(HS_KERNEL_NUMBER) HS_KERNEL_COUNT };

enum { HS_KERNEL_SUMS = HS_CG_SUMS, HS_INPUTS = 7, HS_OUTPUTS = 4 };
enum { HS_FACES_ALONG = HS_INPUTS - 1 }; // the input that holds the faces along a halved axis

// Cell (i, j, k) of the mesh is element zero + i + j stride[1] + k stride[2] of a field.
typedef struct {
    int64_t zero, stride[3];
} hs_indexing;

// On a GPU, neighbouring threads of a group take neighbouring cells. On a CPU a group is one
// thread, which takes a span of cells along a row.
enum { HS_GPU_GROUP = 256, HS_CPU_SPAN = 512 };

// How the threads share the box, which they take in patches. A patch is `across` threads wide and
// `down` high; a thread takes some rows of a span.
typedef struct {
    int across, down;
    int patches[3]; // along each axis
    int groups;     // of threads; group g takes patches g, g + groups and so on
} hs_patches;

typedef struct {
    int64_t lo[3], extent[3]; // of the box
    hs_indexing tile;
    hs_indexing other; // a dense buffer, or the other tile of a multigrid level
    int64_t mesh[3];   // the cells of the other tile's mesh
    int64_t rows[2];   // the tile's lowest, and the one past its highest
    hs_pairing pairing;
    double scale[3]; // of the faces
    double a[4];     // the kernel's coefficients
    int number;      // of the kernel, in HS_KERNELS
    int dims, flags, shift[3];
    hs_patches threads;
} hs_arguments;

// A field that a kernel updates in place is both an input and an output. A device may load inputs
// ahead of any store, so the kernel then reads each element only to compute that same element.
typedef struct {
    HS_GLOBAL const void *in[HS_INPUTS];
    HS_GLOBAL void *out[HS_OUTPUTS];
} hs_operands;
