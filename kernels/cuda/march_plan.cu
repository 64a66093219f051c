#include "kernels/cuda/march_plan.cuh"

#include <limits.h>

namespace hs_cuda {

static void cut_evenly(cut *axis, int64_t pieces, int multiple) {
    const int extent = axis->hi - axis->start;
    axis->length = (int)hs_round_up(hs_ceil_div(extent, pieces), multiple);
    axis->pieces = (int)hs_ceil_div(extent, axis->length);
}

march_plan cut_across(const hs_region *at, margins reach, int width, const int room[2]) {
    const hs_tile *tile = at->tile;
    march_plan plan = {};
    plan.origin = tile->origin;
    plan.target = sums_of(at);
    plan.tasks = 1;
    for (int d = 0; d < tile->dims; d++) {
        const int multiple = d == 0 ? width : 1;
        cut *axis = &plan.axis[d];
        plan.stride[d] = tile->stride[d];
        axis->lo = (int)(at->box.lo[d] - tile->box.lo[d]);
        axis->hi = (int)(at->box.hi[d] - tile->box.lo[d]);
        axis->start = axis->lo & -multiple;
        axis->below = (int)hs_round_up(reach.below[d], multiple);
        axis->above = reach.above[d];
        axis->mesh_lo = (int)hs_max(-tile->box.lo[d], INT_MIN / 2);
        axis->mesh_hi = (int)hs_min(tile->mesh[d] - tile->box.lo[d], INT_MAX);
        if (d < tile->dims - 1) {
            const int longest = (room[d] - axis->below - axis->above) & -multiple;
            cut_evenly(axis, hs_ceil_div(axis->hi - axis->start, longest), multiple);
            plan.tasks *= axis->pieces;
        }
    }
    return plan;
}

// Long pieces read their margins least often, but a last wave that is part empty costs a full one.
// In 3D they stay short even so: teams drift apart, and then find their margins gone from L2.
void cut_along(march_plan *plan, int dims, int64_t resident_teams) {
    enum { SHORTEST = 2, LONGEST_IN_3D = 40, START_COST = 2 }; // in planes
    enum { WAVES_TRIED = 8 };
    cut *axis = &plan->axis[dims - 1];
    const int extent = axis->hi - axis->lo;
    const int64_t fewest = dims == 3 ? hs_ceil_div(extent, LONGEST_IN_3D) : 1;
    const int64_t most = hs_ceil_div(extent, SHORTEST);
    const int64_t first = hs_ceil_div(fewest * plan->tasks, resident_teams);

    cut trial = *axis;
    int64_t least_cost = INT64_MAX;
    for (int64_t waves = first; waves < first + WAVES_TRIED; waves++) {
        cut_evenly(&trial, hs_min(waves * resident_teams / plan->tasks, most), 1);
        const int64_t cost = hs_ceil_div((int64_t)plan->tasks * trial.pieces, resident_teams) *
                             (trial.length + trial.below + trial.above + START_COST);
        if (cost < least_cost) {
            least_cost = cost;
            *axis = trial;
        }
    }
    plan->tasks *= axis->pieces;
}

} // namespace hs_cuda
