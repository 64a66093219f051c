// The parts that a CPU kernel table is put together from. Each fills in its own slots.
#pragma once

#include "kernels/kernels.h"

// The same for every instruction set.
void hs_cpu_install_memory(hs_kernels *table);
void hs_cpu_install_scalar(hs_kernels *table);

// simd/ is compiled once per instruction set, with HS_ISA naming it.
#define HS_DECLARE_ISA(isa)                                                                        \
    void hs_install_pointwise_##isa(hs_kernels *table);                                            \
    void hs_install_operator_##isa(hs_kernels *table);                                             \
    void hs_install_precondition_##isa(hs_kernels *table);                                         \
    void hs_install_cg_##isa(hs_kernels *table);                                                   \
    void hs_install_pcg_##isa(hs_kernels *table);                                                  \
    void hs_install_sstep_##isa(hs_kernels *table);                                                \
    void hs_install_weighted_##isa(hs_kernels *table);                                             \
    void hs_relax_double_##isa(const hs_region *, const hs_stencil *, const hs_relaxation *);      \
    void hs_relax_single_##isa(const hs_region *, const hs_stencil *, const hs_relaxation *);

HS_DECLARE_ISA(baseline)
HS_DECLARE_ISA(avx2)
HS_DECLARE_ISA(avx512)

// One core's share of the cache, in bytes.
size_t hs_cpu_cache(void);
// Whether so many bytes a cell overflow the cache of the threads that work on the tile.
bool hs_cpu_overflows(const hs_tile *tile, int64_t cell_bytes);
// Whether a solver's few fields do.
bool hs_cpu_streams(const hs_tile *tile);

// Kernels march along the last axis, through blocks of the other axes.
typedef struct {
    int64_t extent[3];
} hs_blocking;

// The blocks that `box` is cut into, if each cell of a block's cross-section keeps `live_bytes` in
// cache. An axis of `least` cells or fewer is never cut.
hs_blocking hs_cpu_blocking(hs_box box, int dims, int64_t live_bytes, int64_t least);

// With HS_BOTH, a kernel does the second phase on the box and the first one slice further along the
// last axis.
enum { HS_FIRST = 1, HS_SECOND = 2, HS_BOTH = 3 };
typedef void hs_phase_kernel(void *context, const hs_tile *tile, const hs_box *box,
                             unsigned phases);

// Covers the region with one phase or with both, so that the first is done with a cell's neighbours
// in the box before the second comes to it.
void hs_cpu_run_phases(const hs_region *at, bool first, bool second, hs_phase_kernel *kernel,
                       void *context);

// Steps to the next block of `box`; start with an empty block. False after the last.
HS_INLINE bool hs_next_block(hs_box box, hs_blocking blocking, hs_box *block) {
    if (hs_box_empty(*block)) {
        *block = box;
    } else if (block->hi[0] < box.hi[0]) {
        block->lo[0] = block->hi[0];
    } else {
        block->lo[0] = box.lo[0];
        block->lo[1] = block->hi[1];
    }
    for (int d = 0; d < 2; d++)
        block->hi[d] = hs_min(block->lo[d] + blocking.extent[d], box.hi[d]);
    return !hs_box_empty(*block);
}
