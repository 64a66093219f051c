#include "solvers/mirror.h"

#include "base/hash.h"

// Along each axis of the deck. A prime, so that few cuts between workers fall between blocks.
enum { BLOCKS = 7 };

// The deck's cell, of `cells` along an axis, that the mesh's cell i mirrors.
static int64_t unfold(int64_t i, int64_t cells) {
    const int64_t within = i % (2 * cells);
    return within < cells ? within : 2 * cells - 1 - within;
}

void hs_add_noise(const hs_problem *problem, hs_box box, double *u) {
    const int64_t *cells = problem->cells;
    for (int64_t k = box.lo[2]; k < box.hi[2]; k++)
        for (int64_t j = box.lo[1]; j < box.hi[1]; j++) {
            const uint64_t row = hs_hash(hs_hash(0, unfold(k, cells[2])), unfold(j, cells[1]));
            for (int64_t i = box.lo[0]; i < box.hi[0]; i++) {
                const double fraction = hs_hash_fraction(hs_hash(row, unfold(i, cells[0])));
                *u++ *= 1 + problem->noise * (2 * fraction - 1);
            }
        }
}

// The block that holds the mesh's cell i along an axis, and the first cell after i that it does
// not.
static int64_t find_block(int64_t i, int64_t cells, int64_t *end) {
    const int64_t cell = unfold(i, cells), block = cell * BLOCKS / cells;
    const int64_t lo = hs_ceil_div(block * cells, BLOCKS);
    const int64_t hi = hs_ceil_div((block + 1) * cells, BLOCKS);
    *end = i + (i / cells % 2 ? cell - lo + 1 : hi - cell);
    return block;
}

static double sum_blocks(hs_worker *worker, const int64_t cells[3], hs_box box, int axis,
                         uint64_t hash) {
    double sum = 0;
    if (axis < 0) {
        worker->kernels->dot(&(hs_region){&worker->tile, box, worker->all.sums}, worker->u, NULL);
        hs_take_sums(worker, &sum, 1);
        return (1 - hs_hash_fraction(hash)) * sum;
    }
    for (int64_t i = box.lo[axis], end; i < box.hi[axis]; i = end) {
        const int64_t block = find_block(i, cells[axis], &end);
        sum += sum_blocks(worker, cells, hs_box_slice(box, axis, i, end), axis - 1,
                          hs_hash(hash, block));
    }
    return sum;
}

double hs_weighted_sum(hs_worker *worker, const hs_problem *problem) {
    return sum_blocks(worker, problem->cells, worker->tile.box, 2, 0);
}
