// One thread's way through a box. The host, OpenCL and OpenMP offload differ only in how they start
// the threads and add up their sums.
#pragma once

#include "kernels/reference/cg_cells.h"
#include "kernels/reference/weighted_cells.h"

typedef struct {
    bool on_gpu;
    int dims;
    int group, member;
    double *sums; // HS_KERNEL_SUMS of them, which start as zeros
} hs_thread;

// The passes of CG stand together in HS_KERNELS, and do nothing once it has stopped.
HS_INLINE bool has_stopped(int number, const hs_operands *fields) {
    return number >= HS_KERNEL_CG_UPDATE && number < HS_KERNEL_CG_ADVANCE &&
           scalars_of(fields)->stopped;
}

// The first cell that a thread takes in a patch, counted from the box's corner.
HS_INLINE void find_start(const hs_patches *threads, hs_thread thread, unsigned patch, int span,
                          int rows, int64_t *start) {
    const unsigned line = patch / threads->patches[0], member = thread.member;
    const int64_t column = patch % threads->patches[0], row = line % threads->patches[1];
    start[0] = (column * threads->across + member % threads->across) * span;
    start[1] = (row * threads->down + member / threads->across) * rows;
    start[2] = line / threads->patches[1];
}

HS_INLINE hs_cell cell_at(const hs_arguments *args, const hs_operands *fields, hs_thread thread,
                          int flags, const int64_t *offset) {
    const int64_t i = args->lo[0] + offset[0], j = args->lo[1] + offset[1];
    const int64_t k = thread.dims == 3 ? args->lo[2] + offset[2] : 0;
    const hs_cell cell = {args,        fields,
                          thread.dims, flags == HS_AS_GIVEN ? args->flags : flags,
                          {i, j, k},   element_at(&args->tile, i, j, k),
                          {0, 0, 0},   {1, args->tile.stride[1], args->tile.stride[2]},
                          thread.sums};
    return cell;
}

// Written out, because compilers unroll a loop too late to merge what its rows have in common.
#define HS_FOUR_ROWS(function, cell, rows)                                                         \
    function(cell);                                                                                \
    if ((rows) > 1)                                                                                \
        function(beside(cell, 1, 1));                                                              \
    if ((rows) > 2)                                                                                \
        function(beside(cell, 1, 2));                                                              \
    if ((rows) > 3)                                                                                \
        function(beside(cell, 1, 3));

// Defines hs_walk_NAME.
#define HS_DEFINE_WALK(name, function, sums, gpu_rows, flags)                                      \
    HS_INLINE void hs_walk_##name(const hs_arguments *args, const hs_operands *fields,             \
                                  hs_thread thread) {                                              \
        const int *patches = args->threads.patches;                                                \
        const int span = thread.on_gpu ? 1 : HS_CPU_SPAN,                                          \
                  rows = 1 + thread.on_gpu * ((gpu_rows)-1);                                       \
        if (has_stopped(HS_KERNEL_##name, fields))                                                 \
            return;                                                                                \
        for (int patch = thread.group; patch < patches[0] * patches[1] * patches[2];               \
             patch += args->threads.groups) {                                                      \
            int64_t at[3];                                                                         \
            find_start(&args->threads, thread, patch, span, rows, at);                             \
            const int64_t left = args->extent[1] - at[1];                                          \
            for (int n = 0; n < span && at[0] < args->extent[0]; n++, at[0]++) {                   \
                const hs_cell cell = cell_at(args, fields, thread, flags, at);                     \
                if (left >= rows) {                                                                \
                    HS_FOUR_ROWS(function##_cell, cell, rows)                                      \
                } else if (rows > 1) {                                                             \
                    HS_ROLLED for (int row = 0; row < left; row++)                                 \
                        function##_cell(beside(cell, 1, row));                                     \
                }                                                                                  \
            }                                                                                      \
        }                                                                                          \
    }
HS_KERNELS(HS_DEFINE_WALK)

// Whichever kernel the arguments name, for a CPU, where compiling each apart would gain little.
HS_INLINE void hs_walk(const hs_arguments *args, const hs_operands *fields, hs_thread thread) {
#define HS_WALK_CASE(name, function, sums, rows, flags)                                            \
    case HS_KERNEL_##name:                                                                         \
        hs_walk_##name(args, fields, thread);                                                      \
        break;
    switch (args->number) { HS_KERNELS(HS_WALK_CASE) }
}
