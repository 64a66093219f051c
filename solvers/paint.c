// Which state each cell starts in.
#include "solvers/problem.h"

#include <math.h>
#include <string.h>

// TeaLeaf moves a state's bounds inward by this much of a cell, and a centre or point with them.
static const double NUDGE = 0.01;
// A point that lands on a mesh line belongs to the cell above it, whichever way the line rounds.
static const double POINT_SLACK = 1e-9;

static double vertex(const hs_problem *problem, int axis, int64_t i) {
    return problem->lo[axis] + (double)i * hs_problem_spacing(problem, axis);
}

// The least i with vertex i at or above x, or one more than the cell count.
static int64_t first_vertex_from(const hs_problem *problem, int axis, double x) {
    int64_t lo = 0, hi = problem->cells[axis] + 1;
    while (lo < hi) {
        const int64_t middle = (lo + hi) / 2;
        if (vertex(problem, axis, middle) >= x)
            hi = middle;
        else
            lo = middle + 1;
    }
    return lo;
}

// The cells that a state covers; for a circle, a box around them.
static hs_box state_bounds(const hs_problem *problem, const hs_state *state) {
    hs_box box = hs_box_of(problem->cells);
    for (int d = 0; d < problem->dims; d++) {
        const double spacing = hs_problem_spacing(problem, d);
        double lo = state->lo[d] + NUDGE * spacing, hi = state->hi[d] - NUDGE * spacing;
        if (state->shape == HS_CIRCLE) {
            hi = lo + state->radius;
            lo -= state->radius;
        } else if (state->shape == HS_POINT) {
            lo += POINT_SLACK * spacing;
            if (state->lo[d] <= problem->hi[d]) // the nudge pushes no point out of the domain
                lo = fmin(lo, problem->hi[d] - spacing / 2);
            hi = lo;
        }
        box = hs_box_slice(box, d, first_vertex_from(problem, d, lo) - 1,
                           first_vertex_from(problem, d, hi));
    }
    return box;
}

static bool in_circle(const hs_problem *problem, const hs_state *state, const int64_t cell[3]) {
    double squared = 0;
    for (int d = 0; d < problem->dims; d++) {
        const double middle = (vertex(problem, d, cell[d]) + vertex(problem, d, cell[d] + 1)) / 2;
        const double offset = middle - (state->lo[d] + NUDGE * hs_problem_spacing(problem, d));
        squared += offset * offset;
    }
    return sqrt(squared) <= state->radius;
}

// Narrows a row of a circle's bounds to the cells inside it, which are consecutive.
static void trim_to_circle(const hs_problem *problem, const hs_state *state, int64_t j, int64_t k,
                           int64_t *lo, int64_t *hi) {
    while (*lo < *hi && !in_circle(problem, state, (int64_t[]){*lo, j, k}))
        ++*lo;
    while (*lo < *hi && !in_circle(problem, state, (int64_t[]){*hi - 1, j, k}))
        --*hi;
}

// One copy of the deck as it shows in the box being painted: the deck's cell (i, j, k) is element
// origin + i step[0] + j step[1] + k step[2] of the box.
typedef struct {
    hs_box visible;
    int64_t origin, step[3];
} deck_copy;

static deck_copy locate_copy(const hs_problem *problem, hs_box box, const int64_t copy[3]) {
    deck_copy view = {.visible = hs_box_of(problem->cells)};
    int64_t stride = 1;
    for (int d = 0; d < 3; d++) {
        const int64_t start = copy[d] * problem->cells[d], end = start + problem->cells[d];
        const bool reflected = copy[d] % 2;
        view.visible = reflected
                           ? hs_box_slice(view.visible, d, end - box.hi[d], end - box.lo[d])
                           : hs_box_slice(view.visible, d, box.lo[d] - start, box.hi[d] - start);
        view.origin += ((reflected ? end - 1 : start) - box.lo[d]) * stride;
        view.step[d] = reflected ? -stride : stride;
        stride *= hs_box_extent(box, d);
    }
    return view;
}

static void paint_copy(const hs_problem *problem, deck_copy view, int *states) {
    for (int s = 1; s < problem->state_count; s++) {
        const hs_state *state = &problem->states[s];
        const hs_box box = hs_box_intersect(view.visible, state_bounds(problem, state));
        for (int64_t k = box.lo[2]; k < box.hi[2]; k++)
            for (int64_t j = box.lo[1]; j < box.hi[1]; j++) {
                int64_t lo = box.lo[0], hi = box.hi[0];
                if (state->shape == HS_CIRCLE)
                    trim_to_circle(problem, state, j, k, &lo, &hi);
                const int64_t row = view.origin + j * view.step[1] + k * view.step[2];
                const int64_t first = row + (view.step[0] > 0 ? lo : 1 - hi);
                for (int64_t n = 0; n < hi - lo; n++)
                    states[first + n] = s;
            }
    }
}

void hs_problem_paint(const hs_problem *problem, hs_box box, int *states) {
    memset(states, 0, (size_t)hs_box_cells(box) * sizeof *states);
    const int64_t *cells = problem->cells;
    for (int64_t c = box.lo[2] / cells[2]; c * cells[2] < box.hi[2]; c++)
        for (int64_t b = box.lo[1] / cells[1]; b * cells[1] < box.hi[1]; b++)
            for (int64_t a = box.lo[0] / cells[0]; a * cells[0] < box.hi[0]; a++)
                paint_copy(problem, locate_copy(problem, box, (int64_t[]){a, b, c}), states);
}
