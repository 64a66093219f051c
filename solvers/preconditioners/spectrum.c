#include "solvers/preconditioners/spectrum.h"

#include <math.h>

// Room for the rounding of faces to single precision.
static const double MARGIN = 1.001;

hs_spectrum hs_spectrum_of_splitting(double faces) {
    return (hs_spectrum){1 / (1 + faces), MARGIN * (1 + faces / (1 + faces))};
}

// jac_block leaves out at most one of a cell's faces along y, unless some tile below another ends
// in a run of one cell.
static bool has_lone_run(const hs_worker *worker) {
    const hs_partition *partition = hs_comm_partition(worker->comm);
    if (partition->grid[1] == 1)
        return false;
    const hs_extents heights = hs_partition_extents(partition, 1);
    return heights.least % HS_RUN == 1 || heights.most % HS_RUN == 1;
}

hs_spectrum hs_spectrum_of_faces(const double max_face[3], hs_preconditioner M) {
    const double faces = 2 * (max_face[0] + max_face[1] + max_face[2]);
    if (M == HS_NO_PRECONDITIONER) // constants have eigenvalue 1; Gershgorin gives the rest
        return (hs_spectrum){1, MARGIN * (1 + 2 * faces)};
    return hs_spectrum_of_splitting(M == HS_JAC_BLOCK ? faces - max_face[1] : faces);
}

hs_spectrum hs_spectrum_of(const hs_worker *worker, hs_preconditioner M) {
    return hs_spectrum_of_faces(worker->max_face,
                                M == HS_JAC_BLOCK && has_lone_run(worker) ? HS_JAC_DIAG : M);
}

void hs_recurrence_next(hs_recurrence *recurrence, double *momentum, double *weight) {
    const double centre = (recurrence->spectrum.hi + recurrence->spectrum.lo) / 2;
    const double mu = (recurrence->spectrum.hi - centre) / centre;
    const double previous = recurrence->step == 1 ? 2 : recurrence->omega;
    recurrence->omega = recurrence->step == 0 ? 1 : 1 / (1 - mu * mu * previous / 4);
    recurrence->step++;
    *momentum = recurrence->omega - 1;
    *weight = recurrence->omega / centre;
}

void hs_recurrence_plan(hs_recurrence *recurrence, int steps, hs_relaxation *relaxation) {
    relaxation->steps = steps;
    for (int k = 0; k < steps; k++)
        hs_recurrence_next(recurrence, &relaxation->momentum[k], &relaxation->weight[k]);
}

void hs_plan_by_roots(hs_spectrum spectrum, int steps, hs_relaxation *relaxation) {
    const double centre = (spectrum.hi + spectrum.lo) / 2, radius = spectrum.hi - centre;
    relaxation->steps = steps;
    for (int k = 0; k < steps; k++) {
        relaxation->momentum[k] = 0;
        relaxation->weight[k] = 1 / (centre - radius * cos(M_PI * (k + 0.5) / steps));
    }
}

double hs_chebyshev_rate(hs_spectrum spectrum) {
    return 2 * atanh(sqrt(spectrum.lo / spectrum.hi));
}

double hs_chebyshev_steps(hs_spectrum spectrum, double factor) {
    return ceil(acosh(factor) / hs_chebyshev_rate(spectrum));
}
