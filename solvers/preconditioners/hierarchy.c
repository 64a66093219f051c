#include "solvers/preconditioners/hierarchy.h"

#include "solvers/preconditioners/stencil.h"

// Where exchanges are too cheap to hide, gathering a level pays only once it is smaller.
static int least_extent(const hs_worker *worker) {
    const int extent = worker->kernels->tuning.least_extent[worker->tile.dims - 2];
    return hs_comm_hides_halos(worker->comm) ? extent : extent / 2;
}

static bool has_thin_tile(const hs_partition *partition, int axis, int64_t extent) {
    const int end = partition->grid[axis], last = end - 1 - (end - 1) % partition->group[axis];
    return hs_partition_extents(partition, axis).least < extent ||
           hs_partition_cut(partition, axis, end) - hs_partition_cut(partition, axis, last) <
               extent;
}

// Doubles the groups until no tile is thinner than `extent`, and says whether any was.
static bool gather(hs_partition *partition, int64_t extent) {
    bool gathered = false;
    for (int d = 0; d < partition->dims; d++)
        while (partition->group[d] < partition->grid[d] && has_thin_tile(partition, d, extent)) {
            partition->group[d] *= 2;
            gathered = true;
        }
    return gathered;
}

static float *new_floats(hs_worker *worker, const hs_level_part *part) {
    return hs_new_field(worker, &part->tile, sizeof(float));
}

// Its z is its b, which serves a stage between two levels.
static hs_level_part *new_stage(hs_worker *worker, const hs_partition *partition, bool finest) {
    hs_level_part *part = hs_new_state(worker, sizeof *part);
    part->partition = *partition;
    part->tile =
        hs_worker_tile(worker, partition, hs_smoothing_ghosts(hs_smoothing_steps(partition)));
    part->stencil = hs_new_stencil(worker, &part->tile, true);
    part->stencil.mass = finest ? NULL : hs_new_mass(worker, &part->tile);
    part->z = part->b = new_floats(worker, part);
    return part;
}

static hs_halo_shape between(const hs_level_part *from, const hs_level_part *to, int depth) {
    return (hs_halo_shape){&from->partition,
                           &to->partition,
                           &from->tile,
                           &to->tile,
                           depth,
                           .corners = true,
                           .fields = 1,
                           .cell_bytes = sizeof(float)};
}

static hs_halo *new_halo(hs_worker *worker, const hs_level_part *from, const hs_level_part *to,
                         int depth) {
    const hs_halo_shape shape = between(from, to, depth);
    return hs_new_halo(worker, &shape);
}

static hs_level_part *join_pairs(hs_worker *worker, const hs_level *level) {
    hs_partition partition = level->own->partition;
    for (int d = 0; d < 3; d++)
        partition.shift[d] += level->plan.shift[d];
    hs_level_part *coarse = new_stage(worker, &partition, false);
    worker->kernels->coarsen(&(hs_region){&coarse->tile, coarse->tile.box, NULL}, &level->own->tile,
                             &level->own->stencil, level->plan.shift, &coarse->stencil);
    return coarse;
}

// x comes last, on the fewest cells, because halving rows vectorises least well.
static hs_level_part *halve_by_axes(hs_worker *worker, hs_level *level) {
    hs_level_part *fine = level->stages[0] = level->own;
    for (int axis = 2; axis >= 0; axis--) {
        if (!level->plan.shift[axis])
            continue;
        if (fine != level->own)
            hs_spread_stencil(worker, between(fine, fine, 0), &fine->stencil, &fine->stencil);
        hs_partition partition = fine->partition;
        partition.shift[axis]++;
        hs_level_part *coarse = new_stage(worker, &partition, false);
        const hs_halving halving = {&fine->tile, &coarse->tile, &fine->stencil, axis};
        worker->kernels->coarsen_along(&(hs_region){&coarse->tile, coarse->tile.box, NULL},
                                       &halving, &coarse->stencil);
        level->halvings[level->halving_count++] = halving;
        fine = level->stages[level->halving_count] = coarse;
    }
    return fine;
}

static void add_pairs(hs_worker *worker, hs_level *level) {
    for (int n = 0; n < 4; n++)
        level->pairs[n / 2][n % 2] = new_floats(worker, level->own);
    hs_halo_shape shape = between(level->own, level->own, level->plan.steps);
    shape.fields = 2;
    level->pair_halo = hs_new_halo(worker, &shape);
}

static hs_level *build(hs_worker *worker, hs_level_part *given, bool finest,
                       const hs_coarsening *above) {
    hs_level *level = hs_new_state(worker, sizeof *level);
    hs_partition partition = given->partition;
    hs_level_part *own = given;
    given->z = new_floats(worker, given);
    // Even the finest tiles must be two cells thick, so that each holds a coarse cell.
    if (gather(&partition, finest ? 2 : least_extent(worker))) {
        own = new_stage(worker, &partition, finest);
        own->z = new_floats(worker, own);
    }
    hs_spread_stencil(worker, between(given, own, 0), &given->stencil, &own->stencil);
    level->given = given;
    level->own = own;
    level->plan = hs_choose_coarsening(worker, &partition, &own->tile, &own->stencil, above);

    const int steps = level->plan.steps;
    level->b_halo = new_halo(worker, given, own, hs_relax_reach(steps, true, true));
    if (!finest || own != given)
        level->z_halo = new_halo(worker, own, given, steps);
    if (level->plan.passes > 1)
        add_pairs(worker, level);
    if (level->plan.coarsest)
        return level;
    level->x = new_floats(worker, own);
    level->x_halo = new_halo(worker, own, own, steps);
    hs_level_part *coarse =
        level->plan.weighted ? halve_by_axes(worker, level) : join_pairs(worker, level);
    level->coarser = build(worker, coarse, false, &level->plan);
    return level;
}

hs_level *hs_hierarchy_create(hs_worker *worker, float *b) {
    hs_level_part *given = hs_new_state(worker, sizeof *given);
    given->partition = *hs_comm_partition(worker->comm);
    given->tile = worker->tile;
    given->stencil = hs_assemble_stencil(worker, true);
    given->b = b;
    const double *faces = worker->max_face;
    return build(worker, given, true, &(hs_coarsening){.faces = {faces[0], faces[1], faces[2]}});
}
