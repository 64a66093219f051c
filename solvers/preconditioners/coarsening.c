// Joining cells in pairs is cheapest, but where a pair spans a gap it shorts two conductors.
// Weighted transfers keep them apart. They keep only the even cells, though, so a conductor that is
// one cell thick and lies on odd ones is lost. Then only the smoother can find its temperature. So
// each level measures how stiff its odd cells are along each axis (compatible relaxation: Brandt,
// Electron. Trans. Numer. Anal. 10, 2000), halves the axes that lose least, and smooths for as long
// as that loss asks.
#include "solvers/preconditioners/coarsening.h"

#include <math.h>

// By its number of steps, the eigenvalues that one pass damps most. They belong to the errors that
// are too rough for the coarser level. Those from there up to 2 still shrink.
static const hs_spectrum ROUGH[] = {
    [HS_FINE_SMOOTHING] = {0.52, 1.8}, [HS_MAX_SMOOTHING] = {0.22, 1.85}};

// The finest level is the only one if its faces sum to at most this.
static const double EASY_FACES = 2;

// Going by the mesh, an axis is halved if its faces are at least this share of the strongest
// axis's. Point smoothing leaves the error rough along a weaker one.
static const double STRONG_SHARE = 0.4;
// Going by the matrix, it is halved if that leaves at most so many times the least stiffness.
static const double STIFFER = 1.5;

// Chebyshev steps for each √stiffness, to smooth a level and to solve the coarsest.
static const double SMOOTHING_EFFORT = 2, SOLVING_EFFORT = 2.5;
// A smoothing does at most the work of BUDGET steps on the finest level. Single precision bears
// MAX_STEPS.
static const double BUDGET = 8, MAX_STEPS = 256;

// A weighted level's transfers take about as long as so many passes.
enum { TRANSFER_PASSES = 3 };

static int halvings(const hs_partition *partition) {
    return partition->shift[0] + partition->shift[1] + partition->shift[2];
}

int hs_smoothing_steps(const hs_partition *partition) {
    return halvings(partition) < 3 ? HS_FINE_SMOOTHING : HS_MAX_SMOOTHING;
}

static double face_sum(const double faces[3]) {
    return 2 * (faces[0] + faces[1] + faces[2]);
}

// The choice that the mesh alone suggests. A second pass costs little on a sixteenth of the cells.
static hs_coarsening by_mesh(const hs_partition *partition, const double faces[3]) {
    hs_coarsening level = {hs_smoothing_steps(partition),
                           .passes = halvings(partition) < 4 ? 1 : 2};
    const double strongest = fmax(faces[0], fmax(faces[1], faces[2]));
    for (int d = 0; d < 3; d++) {
        level.faces[d] = faces[d];
        level.shift[d] = faces[d] >= STRONG_SHARE * strongest;
    }
    return level;
}

// Ends the hierarchy if solving the level takes no more passes than a cycle through it would.
static hs_coarsening conclude(hs_coarsening level, bool finest) {
    const double faces = face_sum(level.faces), half_degree = level.passes * level.steps / 2.0;
    const int passes = finest ? 1 : (int)fmax(ceil(SOLVING_EFFORT * sqrt(faces) / level.steps), 1);
    if (finest ? faces <= EASY_FACES : passes <= 2 * level.passes + TRANSFER_PASSES)
        return (hs_coarsening){level.steps, passes, hs_spectrum_of_splitting(faces),
                               .coarsest = true};
    level.spectrum = level.passes == 1 ? ROUGH[level.steps]
                                       : hs_spectrum_of_splitting(half_degree * half_degree);
    for (int d = 0; d < 3; d++)
        level.faces[d] /= level.shift[d] ? 4 : 1;
    return level;
}

static bool has_gaps(hs_worker *worker, const hs_region *all, const hs_stencil *A) {
    worker->kernels->count_gaps(all, A);
    return hs_total_one(worker) > 0;
}

// Returns the stiffness that the halving leaves to the smoother. The mean favours the stiffest
// cells, but not a lone one, which CG removes in an iteration or two.
static double halve_softest_axes(hs_worker *worker, const hs_region *all, const hs_stencil *A,
                                 hs_coarsening *level) {
    const int dims = all->tile->dims;
    double sums[3][2], stiffness[3], least = INFINITY, greatest = 0;
    for (int d = 0; d < dims; d++)
        worker->kernels->stiffness(&(hs_region){all->tile, all->box, all->sums + 2L * d}, A, d);
    hs_total(worker, (double *)sums, 2 * dims);
    for (int d = 0; d < dims; d++) {
        stiffness[d] = all->tile->mesh[d] > 1 ? sums[d][1] / sums[d][0] : INFINITY;
        least = fmin(least, stiffness[d]);
    }
    if (!isfinite(least)) // a faulty reduction, which will fail the run
        return 0;
    for (int d = 0; d < dims; d++) {
        level->shift[d] = stiffness[d] <= STIFFER * least;
        greatest = fmax(greatest, level->shift[d] ? stiffness[d] : 0);
    }
    return greatest;
}

hs_coarsening hs_choose_coarsening(hs_worker *worker, const hs_partition *partition,
                                   const hs_tile *tile, const hs_stencil *A,
                                   const hs_coarsening *above) {
    const hs_region all = {tile, tile->box, worker->all.sums};
    const bool finest = halvings(partition) == 0;
    double faces[3];
    for (int d = 0; d < 3; d++)
        faces[d] = tile->mesh[d] > 1 ? above->faces[d] : 0;
    hs_coarsening level = by_mesh(partition, faces);
    if (conclude(level, finest).coarsest)
        return conclude(level, finest);

    // A face averages two cells, so on the finest level a conductor is three cells thick or more.
    // Two levels down it may be one, and then its gaps no longer show in the faces along an axis.
    level.weighted =
        above->weighted || level.steps != HS_FINE_SMOOTHING || has_gaps(worker, &all, A);
    if (level.weighted && !finest) {
        const double wanted = SMOOTHING_EFFORT * sqrt(halve_softest_axes(worker, &all, A, &level));
        const double affordable = fmin(ldexp(BUDGET, halvings(partition)), MAX_STEPS);
        level.passes = (int)fmax(round(fmin(wanted, affordable) / level.steps), level.passes);
    }
    return conclude(level, finest);
}

int hs_cycle_exchanges(const double max_face[3]) {
    hs_coarsening level = {.faces = {max_face[0], max_face[1], max_face[2]}};
    hs_partition partition = {0};
    for (int exchanges = 0;; exchanges += 2 * level.passes + 1) {
        level = conclude(by_mesh(&partition, level.faces), exchanges == 0);
        if (level.coarsest)
            return exchanges + level.passes;
        for (int d = 0; d < 3; d++)
            partition.shift[d] += level.shift[d];
    }
}
