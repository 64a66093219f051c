// One pass for an operation in two phases, of which the first updates a vector in place and the
// second applies A to it. The second follows one slice behind the first.
#include "kernels/cpu/cpu.h"

enum { LIVE_BYTES = 14 * sizeof(double), LEAST_BLOCK = 32, SEAM_CELLS = 8 };

typedef struct {
    const hs_region *at;
    hs_phase_kernel *kernel;
    void *context;
    hs_blocking blocking;
} phased_pass;

static void run(const phased_pass *it, hs_box box, unsigned phases) {
    if (!hs_box_empty(box))
        it->kernel(it->context, it->at->tile, &box, phases);
}

// A block ends in a seam wherever another follows: a row, or a cache line of each row. Seams take
// the first phase before all blocks and the second after them, so that no block waits for another.
static hs_box without_seams(hs_box block, hs_box box) {
    block.hi[0] -= block.hi[0] < box.hi[0] ? SEAM_CELLS : 0;
    block.hi[1] -= block.hi[1] < box.hi[1] ? 1 : 0;
    return block;
}

static void run_seams(const phased_pass *it, unsigned phase) {
    for (hs_box block = {0}; hs_next_block(it->at->box, it->blocking, &block);) {
        const hs_box inner = without_seams(block, it->at->box);
        run(it, hs_box_slice(block, 0, inner.hi[0], block.hi[0]), phase);
        const hs_box narrowed = hs_box_slice(block, 0, block.lo[0], inner.hi[0]);
        run(it, hs_box_slice(narrowed, 1, inner.hi[1], block.hi[1]), phase);
    }
}

void hs_cpu_run_phases(const hs_region *at, bool first, bool second, hs_phase_kernel *kernel,
                       void *context) {
    const int axis = at->tile->dims - 1;
    phased_pass it = {.at = at, .kernel = kernel, .context = context};
    if (!first || !second) {
        run(&it, at->box, first ? HS_FIRST : HS_SECOND);
        return;
    }
    it.blocking = hs_cpu_blocking(at->box, axis + 1, LIVE_BYTES, LEAST_BLOCK);
    run_seams(&it, HS_FIRST);
    for (hs_box block = {0}; hs_next_block(at->box, it.blocking, &block);) {
        const hs_box inner = without_seams(block, at->box);
        const int64_t lo = inner.lo[axis], hi = inner.hi[axis];
        run(&it, hs_box_slice(inner, axis, lo, lo + 1), HS_FIRST);
        run(&it, hs_box_slice(inner, axis, lo, hi - 1), HS_BOTH);
        run(&it, hs_box_slice(inner, axis, hi - 1, hi), HS_SECOND);
    }
    run_seams(&it, HS_SECOND);
}
