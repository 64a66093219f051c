// The walk, for operations whose threads need nothing of each other. It numbers the patches of a
// box, x fastest, and deals them out in turn, so any shape of box keeps all threads busy.
//
// An operation derives from `walker` and is called as op(patch, sums).
#pragma once

#include "kernels/cuda/sums.cuh"

namespace hs_cuda {

// A patch is a pack of WIDTH cells and the HEIGHT - 1 packs above it.
template <int WIDTH_, int SUMS_ = 0, int HEIGHT_ = 1> struct walker {
    enum { WIDTH = WIDTH_, HEIGHT = HEIGHT_, SUMS = SUMS_ };
    enum { BLOCKS = 0 }; // that must fit a multiprocessor; 0 leaves the registers to the compiler
};

struct patch : spot {
    int64_t number;
    int offset[3]; // from the box's lowest corner
    int rows;      // of the box, from this one up
};

struct walk_plan {
    int64_t first_index, stride[3];
    int first_x, width; // the first pack starts at or before the box, at an aligned cell
    int height;
    unsigned patches[3];
    unsigned leap[3]; // a thread's way from one patch to its next
    sum_target target;
};

enum { WALK_THREADS = 256 };

template <typename Op> DEVICE void walk_box(const walk_plan &plan, Op &op, double *sums) {
    const unsigned thread = blockIdx.x * WALK_THREADS + threadIdx.x;
    const unsigned row = thread / plan.patches[0];
    unsigned i = thread % plan.patches[0], j = row % plan.patches[1], k = row / plan.patches[1];
    await_turn();

    for (int64_t number = thread; k < plan.patches[2]; number += gridDim.x * WALK_THREADS) {
        const int x = plan.first_x + (int)i * Op::WIDTH, y = (int)j * Op::HEIGHT;
        const int64_t index = plan.first_index + x + y * plan.stride[1] + k * plan.stride[2];
        const spot at = {index, mask_within<Op::WIDTH>(x, 0, plan.width)};
        op(patch{at, number, {x, y, (int)k}, plan.height - y}, sums);

        i += plan.leap[0], j += plan.leap[1], k += plan.leap[2];
        if (i >= plan.patches[0])
            i -= plan.patches[0], j++;
        if (j >= plan.patches[1])
            j -= plan.patches[1], k++;
    }
}

template <int BOXES> struct walk_plans {
    int count;
    walk_plan of[BOXES];
};

template <typename Op, int BOXES>
__global__ void __launch_bounds__(WALK_THREADS, Op::BLOCKS)
    walk_kernel(const walk_plans<BOXES> plans, Op op) {
    double sums[Op::SUMS + 1] = {};
    for (int n = 0; n < (BOXES == 1 ? 1 : plans.count); n++)
        walk_box(plans.of[n], op, sums);
    if constexpr (Op::SUMS > 0)
        add_to_sums<Op::SUMS>(plans.of[0].target, sums);
}

template <typename Op> walk_plan plan_walk(const hs_region *at) {
    const hs_tile *tile = at->tile;
    const hs_box box = at->box;
    walk_plan plan = {};
    plan.first_index = hs_tile_index(tile, box.lo[0], box.lo[1], box.lo[2]);
    plan.stride[1] = tile->stride[1];
    plan.stride[2] = tile->stride[2];
    plan.first_x = -(int)(plan.first_index % Op::WIDTH);
    plan.width = (int)hs_box_extent(box, 0);
    plan.height = (int)hs_box_extent(box, 1);
    plan.patches[0] = (unsigned)hs_ceil_div(plan.width - plan.first_x, Op::WIDTH);
    plan.patches[1] = (unsigned)hs_ceil_div(plan.height, Op::HEIGHT);
    plan.patches[2] = (unsigned)hs_box_extent(box, 2);
    plan.target = sums_of(at);
    return plan;
}

template <int BOXES, typename Op> void walk_regions(region_group regions, Op op) {
    walk_plans<BOXES> plans = {regions.count, {}};
    int64_t patches = 0;
    for (int n = 0; n < plans.count; n++) {
        const walk_plan &plan = plans.of[n] = plan_walk<Op>(&regions.parts[n]);
        patches = hs_max(patches, (int64_t)plan.patches[0] * plan.patches[1] * plan.patches[2]);
    }
    // Many short blocks even out the load, but each adds to the cost of a sum.
    const int fit = blocks_that_fit<walk_kernel<Op, BOXES>>(WALK_THREADS / WARP, 0);
    const int64_t most = Op::SUMS > 0 ? fit * multiprocessors_for(regions.parts) : MAX_BLOCKS;
    const int64_t blocks = hs_min(hs_ceil_div(patches, WALK_THREADS), most);
    for (int n = 0; n < plans.count; n++) {
        walk_plan &plan = plans.of[n];
        const unsigned threads = (unsigned)blocks * WALK_THREADS, rows = threads / plan.patches[0];
        plan.leap[0] = threads % plan.patches[0];
        plan.leap[1] = rows % plan.patches[1];
        plan.leap[2] = rows / plan.patches[1];
    }
    launch(walk_kernel<Op, BOXES>, blocks, WALK_THREADS, 0, plans, op);
}

template <typename Op> void walk(const hs_region *at, Op op) {
    if (!hs_box_empty(at->box))
        walk_regions<1>({at, 1}, op);
}

// The same for an operation that does not depend on the box, with one launch for a whole group.
template <typename Op> void walk_group(const hs_region *at, Op op) {
    const region_group regions = regions_for(at);
    if (regions.count > 1)
        walk_regions<MAX_GROUP>(regions, op);
    else if (regions.count == 1)
        walk_regions<1>(regions, op);
}

} // namespace hs_cuda
