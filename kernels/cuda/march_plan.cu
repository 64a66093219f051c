#include "kernels/cuda/march_plan.cuh"

#include <limits.h>

namespace hs_cuda {

static void cut_evenly(cut *axis, int64_t pieces) {
    axis->length = (int)hs_ceil_div(axis->hi - axis->lo, pieces);
    axis->pieces = (int)hs_ceil_div(axis->hi - axis->lo, axis->length);
}

// No heat crosses a wall, so a row's margin need only reach the first ghost cell beyond it.
static line_of_rows line_up(const cut &x, int width, int lanes) {
    const auto pack_of = [=](int64_t cell) { return (int)((cell & -width) / width); };
    const int first = pack_of(x.lo), last = pack_of(x.hi - 1);
    const int above = (int)hs_ceil_div(x.above, width);
    line_of_rows line = {};
    line.below = (int)hs_ceil_div(x.below, width);
    line.share = lanes - line.below - above;
    line.lead = (int)hs_min(line.below, first - pack_of(x.mesh_lo - 1));
    line.first = first - line.lead;
    const int64_t end = hs_min(last + above, pack_of((int64_t)x.mesh_hi + 1)) + 1;
    // With an even number of packs a row, teams meet at the edges of 32-byte sectors.
    line.row = (int)hs_round_up(end - line.first, 2);
    line.trail = line.first + line.row - 1 - last;
    return line;
}

march_plan cut_across(const hs_region *at, margins reach, int width, int lanes, int rows) {
    const hs_tile *tile = at->tile;
    march_plan plan = {};
    plan.origin = tile->origin;
    plan.target = sums_of(at);
    for (int d = 0; d < tile->dims; d++) {
        cut *axis = &plan.axis[d];
        plan.stride[d] = tile->stride[d];
        axis->lo = (int)(at->box.lo[d] - tile->box.lo[d]);
        axis->hi = (int)(at->box.hi[d] - tile->box.lo[d]);
        axis->below = reach.below[d];
        axis->above = reach.above[d];
        axis->first_ghost = -tile->halo;
        axis->last_ghost = (int)hs_box_extent(tile->box, d) + tile->halo - 1;
        axis->mesh_lo = (int)hs_max(-tile->box.lo[d], INT_MIN / 2);
        axis->mesh_hi = (int)hs_min(tile->mesh[d] - tile->box.lo[d], INT_MAX);
    }
    plan.line = line_up(plan.axis[0], width, lanes);
    cut *y = &plan.axis[1];
    if (tile->dims == 3)
        cut_evenly(y, hs_ceil_div(y->hi - y->lo, rows - y->below - y->above));
    return plan;
}

void keep_pieces_apart(line_of_rows *line) {
    line->first += line->lead;
    line->row = (int)hs_round_up(line->row - line->lead - line->trail, line->share);
    line->lead = line->trail = 0;
}

// Long pieces read their margins least often, but a last wave that is part empty costs a full one.
static void cut_along(march_plan *plan, int dims, int longest, int64_t resident_teams) {
    enum { SHORTEST = 2, START_COST = 2 }; // in planes
    enum { WAVES_TRIED = 8 };
    cut *axis = &plan->axis[dims - 1];
    line_of_rows *line = &plan->line;
    const int ends = line->lead + line->trail, across = dims == 3 ? plan->axis[1].pieces : 1;
    const auto tasks_for = [=](int64_t pieces) {
        return hs_ceil_div(pieces * line->row - ends, line->share) * across;
    };
    const int extent = axis->hi - axis->lo;
    const int64_t fewest = hs_ceil_div(extent, longest);
    const int64_t first = hs_ceil_div(tasks_for(fewest), resident_teams);

    cut trial = *axis;
    int64_t least_cost = INT64_MAX;
    for (int64_t waves = first; waves < first + WAVES_TRIED; waves++) {
        const int64_t most = (waves * resident_teams / across * line->share + ends) / line->row;
        cut_evenly(&trial, hs_min(most, hs_ceil_div(extent, SHORTEST)));
        const int64_t cost = hs_ceil_div(tasks_for(trial.pieces), resident_teams) *
                             (trial.length + trial.below + trial.above + START_COST);
        if (cost < least_cost) {
            least_cost = cost;
            *axis = trial;
        }
    }
    line->length = axis->pieces * line->row;
    line->shares = (int)(tasks_for(axis->pieces) / across);
    plan->tasks = (unsigned)tasks_for(axis->pieces);
}

march_plan join_plans(march_plan *parts, int count, int dims, int longest, int64_t resident_teams) {
    march_plan plan = parts[0];
    for (int n = 0; n < count; n++) {
        cut_along(&parts[n], dims, longest, hs_ceil_div(resident_teams, count));
        plan.boxes[n] = parts[n];
        plan.tasks += parts[n].tasks;
    }
    return plan;
}

} // namespace hs_cuda
