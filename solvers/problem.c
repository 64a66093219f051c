#include "solvers/problem.h"

#include <math.h>

// Beyond these, rounding in the faces costs u its seventh digit, or r·r leaves a double's range.
static const double MAX_STIFFNESS = 1e9, MAX_MAGNITUDE = 1e100;

void hs_problem_mesh(const hs_problem *problem, int64_t mesh[3]) {
    for (int d = 0; d < 3; d++)
        mesh[d] = problem->cells[d] * problem->mirror[d];
}

double hs_problem_spacing(const hs_problem *problem, int axis) {
    return (problem->hi[axis] - problem->lo[axis]) / (double)problem->cells[axis];
}

double hs_problem_cell_volume(const hs_problem *problem) {
    double volume = 1;
    for (int d = 0; d < problem->dims; d++)
        volume *= hs_problem_spacing(problem, d);
    return volume;
}

double hs_problem_face_scale(const hs_problem *problem, int axis) {
    if (axis >= problem->dims || problem->cells[axis] * problem->mirror[axis] == 1)
        return 0;
    const double spacing = hs_problem_spacing(problem, axis);
    return problem->timestep / (spacing * spacing);
}

double hs_problem_conductivity(const hs_problem *problem, double density) {
    return problem->inverse_density ? density : 1 / density;
}

void hs_problem_max_faces(const hs_problem *problem, double max_face[3]) {
    double conductivity = 0;
    for (int s = 0; s < problem->state_count; s++)
        conductivity =
            fmax(conductivity, hs_problem_conductivity(problem, problem->states[s].density));
    for (int d = 0; d < 3; d++)
        max_face[d] = hs_problem_face_scale(problem, d) * conductivity;
}

double hs_problem_stiffness(const hs_problem *problem) {
    double max_face[3];
    hs_problem_max_faces(problem, max_face);
    return max_face[0] + max_face[1] + max_face[2];
}

static bool in_range(double magnitude) {
    return magnitude >= 1 / MAX_MAGNITUDE && magnitude <= MAX_MAGNITUDE;
}

bool hs_problem_check(const hs_problem *problem, hs_error *error) {
    if (!in_range(hs_problem_cell_volume(problem)))
        return hs_fail(error, HS_EXIT_INPUT,
                       "a cell's volume, %g, is not within %g to %g; change the units",
                       hs_problem_cell_volume(problem), 1 / MAX_MAGNITUDE, MAX_MAGNITUDE);
    double scales = 0;
    for (int d = 0; d < problem->dims; d++)
        scales += hs_problem_face_scale(problem, d);

    for (int s = 0; s < problem->state_count; s++) {
        const hs_state *state = &problem->states[s];
        const double u = fabs(state->density * state->energy);
        if (!in_range(state->density) || (state->energy != 0 && !in_range(u)))
            return hs_fail(error, HS_EXIT_INPUT,
                           "density %g with energy %g: the density and the product must lie "
                           "within %g to %g; change the units",
                           state->density, state->energy, 1 / MAX_MAGNITUDE, MAX_MAGNITUDE);
        const double stiffness = scales * hs_problem_conductivity(problem, state->density);
        if (!(stiffness <= MAX_STIFFNESS))
            return hs_fail(error, HS_EXIT_INPUT,
                           "at density %g, timestep x conductivity / spacing^2 is %g, and double "
                           "precision solves up to %g; shorten initial_timestep",
                           state->density, stiffness, MAX_STIFFNESS);
    }
    return true;
}
