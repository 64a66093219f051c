// The physics of a run: the mesh, the materials in it and the time step.
#pragma once

#include "base/box.h"
#include "base/error.h"

// In 3D a rectangle is a cuboid and a circle a sphere.
typedef enum { HS_RECTANGLE, HS_CIRCLE, HS_POINT } hs_shape;

typedef struct {
    double density, energy;
    hs_shape shape;
    double lo[3], hi[3]; // lo is also a circle's centre, and the point
    double radius;
} hs_state;

typedef struct {
    int dims;
    int64_t cells[3];  // before mirroring; 1 along z in 2D
    int64_t mirror[3]; // copies along each axis, each the reflection of the last; at least 1
    double lo[3], hi[3];
    double timestep;
    bool inverse_density; // conductivity is the density, not its inverse
    double exchange_fraction;
    double noise; // each cell's energy is off its state's by a share of up to this
    int state_count;
    hs_state *states; // the first fills the domain; later ones paint over earlier ones
} hs_problem;

// The cells along each axis, mirroring included.
void hs_problem_mesh(const hs_problem *problem, int64_t mesh[3]);

// Of the deck, by mirroring.
static inline int64_t hs_problem_copies(const hs_problem *problem) {
    return problem->mirror[0] * problem->mirror[1] * problem->mirror[2];
}

double hs_problem_spacing(const hs_problem *problem, int axis);
double hs_problem_cell_volume(const hs_problem *problem);

// A face is this, Δt/Δx², times the mean conductivity of its two cells; 0 on an axis without faces.
double hs_problem_face_scale(const hs_problem *problem, int axis);
double hs_problem_conductivity(const hs_problem *problem, double density);

// The greatest that a face along each axis can be, by the states' densities.
void hs_problem_max_faces(const hs_problem *problem, double max_face[3]);
double hs_problem_stiffness(const hs_problem *problem); // their sum

// Refuses a problem, sound in each of its values, that doubles cannot solve.
bool hs_problem_check(const hs_problem *problem, hs_error *error);

// Writes the number (from 0) of the state in each cell of a box in the mesh, x fastest.
void hs_problem_paint(const hs_problem *problem, hs_box box, int *states);
