#include "solvers/preconditioners/hierarchy.h"

#include "solvers/preconditioners/stencil.h"

#include <math.h>

// Once the mass is this close to the faces, a few Chebyshev steps solve a level.
static const double EASY_FACES = 2;

// An axis is halved if its faces are at least this share of the strongest axis's. Point smoothing
// leaves the error rough along a weaker one.
static const double STRONG_SHARE = 0.4;

static bool has_thin_tile(const hs_partition *partition, int axis, int64_t extent) {
    for (int p = 0; p < partition->grid[axis]; p += partition->group[axis])
        if (hs_partition_cut(partition, axis, p + 1) - hs_partition_cut(partition, axis, p) <
            extent)
            return true;
    return false;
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

static int smoothing_steps(const hs_partition *partition) {
    const int halvings = partition->shift[0] + partition->shift[1] + partition->shift[2];
    return halvings < 3 ? HS_FINE_SMOOTHING : HS_MAX_SMOOTHING;
}

static hs_level_part *new_part(hs_worker *worker, const hs_partition *partition, bool finest) {
    hs_level_part *layout = hs_new_state(worker, sizeof *layout);
    layout->partition = *partition;
    layout->tile =
        hs_worker_tile(worker, partition, hs_smoothing_ghosts(smoothing_steps(partition)));
    layout->stencil = hs_new_stencil(worker, &layout->tile, true);
    layout->stencil.mass = finest ? NULL : hs_new_mass(worker, &layout->tile);
    layout->b = hs_new_field(worker, &layout->tile, sizeof(float));
    layout->z = hs_new_field(worker, &layout->tile, sizeof(float));
    return layout;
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

static double face_sum(const double faces[3]) {
    return 2 * (faces[0] + faces[1] + faces[2]);
}

// Picks the axes to halve, if any. `faces` holds each axis's greatest face over the mass, and
// becomes the next level's: halving an axis divides it by 4.
static bool choose_axes(double faces[3], int shift[3]) {
    if (face_sum(faces) <= EASY_FACES)
        return false;
    const double strongest = fmax(faces[0], fmax(faces[1], faces[2]));
    for (int d = 0; d < 3; d++) {
        shift[d] = faces[d] >= STRONG_SHARE * strongest;
        faces[d] /= shift[d] ? 4 : 1;
    }
    return true;
}

int hs_level_count(const double max_face[3]) {
    double faces[3] = {max_face[0], max_face[1], max_face[2]};
    int count = 1, shift[3];
    while (choose_axes(faces, shift))
        count++;
    return count;
}

static hs_level_part *coarsen(hs_worker *worker, const hs_level *level) {
    hs_partition partition = level->own->partition;
    for (int d = 0; d < 3; d++)
        partition.shift[d] += level->shift[d];
    hs_level_part *coarse = new_part(worker, &partition, false);
    worker->kernels->coarsen(&(hs_region){&coarse->tile, coarse->tile.box, NULL}, &level->own->tile,
                             &level->own->stencil, level->shift, &coarse->stencil);
    return coarse;
}

static hs_level *build(hs_worker *worker, hs_level_part *given, bool finest, double faces[3]) {
    hs_level *level = hs_new_state(worker, sizeof *level);
    hs_partition partition = given->partition;
    level->given = level->own = given;
    level->steps = smoothing_steps(&partition);
    // Even the finest tiles must be two cells thick, so that each holds a coarse cell.
    if (gather(&partition, finest ? 2 : worker->kernels->tuning.least_extent[partition.dims - 2]))
        level->own = new_part(worker, &partition, finest);
    hs_spread_stencil(worker, between(given, level->own, 0), &given->stencil, &level->own->stencil);

    level->b_halo = new_halo(worker, given, level->own, hs_relax_reach(level->steps, true, true));
    if (!finest || level->own != given)
        level->z_halo = new_halo(worker, level->own, given, level->steps);
    for (int d = 0; d < 3; d++)
        if (level->own->tile.mesh[d] == 1)
            faces[d] = 0;
    level->faces = face_sum(faces);
    if (choose_axes(faces, level->shift)) {
        level->x = hs_new_field(worker, &level->own->tile, sizeof(float));
        level->x_halo = new_halo(worker, level->own, level->own, level->steps);
        level->coarser = build(worker, coarsen(worker, level), false, faces);
    }
    return level;
}

hs_level *hs_hierarchy_create(hs_worker *worker, float *b) {
    hs_level_part *given = hs_new_state(worker, sizeof *given);
    given->partition = *hs_comm_partition(worker->comm);
    given->tile = worker->tile;
    given->stencil = hs_assemble_stencil(worker, true);
    given->b = b;
    given->z = hs_new_field(worker, &given->tile, sizeof(float));
    double faces[3] = {worker->max_face[0], worker->max_face[1], worker->max_face[2]};
    return build(worker, given, true, faces);
}
