// Which state each cell starts in: the last that holds it.
//
// Painting state over state would cost states x cells. Instead a box is halved again and again, and
// each part keeps only the states that can show in it: those that reach into it, down to the first
// that fills it. The smallest parts are painted from the top state down, each cell once.
#include "solvers/problem.h"

#include <math.h>
#include <stdlib.h>

// Parts are halved down to this. The unpainted cells of a row are the bits of one word.
enum { ROW_CELLS = 64, ROWS = 8 };
static const int64_t SMALLEST_PART[3] = {ROW_CELLS, ROWS, ROWS};

// TeaLeaf moves a state's bounds inward by this much of a cell, and a centre or point with them.
static const double NUDGE = 0.01;
// A point that lands on a mesh line belongs to the cell above it, whichever way the line rounds.
static const double POINT_SLACK = 1e-9;

// ---- A state on the mesh

typedef struct {
    int dims;
    const int64_t *cells;
    double lo[3], spacing[3];
} mesh;

static double vertex(const mesh *grid, int axis, int64_t i) {
    return grid->lo[axis] + (double)i * grid->spacing[axis];
}

static double middle(const mesh *grid, int axis, int64_t i) {
    return (vertex(grid, axis, i) + vertex(grid, axis, i + 1)) / 2;
}

// The least i whose position is at or above x, or one more than the cell count.
static int64_t first_from(double position(const mesh *, int, int64_t), const mesh *grid, int axis,
                          double x) {
    int64_t lo = 0, hi = grid->cells[axis] + 1;
    while (lo < hi) {
        const int64_t i = (lo + hi) / 2;
        if (position(grid, axis, i) >= x)
            hi = i;
        else
            lo = i + 1;
    }
    return lo;
}

typedef struct {
    int state;
    hs_box bounds; // the cells that it holds; for a circle, a box around them
    bool round;
    double centre[3], reach; // a circle holds the cells within a squared distance of `reach`
    int64_t above[3];        // the first cell whose middle is not below the centre
} shape;

// The greatest number whose rounded root is at most `radius`. TeaLeaf compares roots.
static double greatest_square(double radius) {
    double square = radius * radius;
    if (!isnormal(square)) // the drivers flush subnormal numbers to zero, and would step for ever
        return square;
    while (sqrt(square) > radius)
        square = nextafter(square, 0);
    while (sqrt(nextafter(square, INFINITY)) <= radius)
        square = nextafter(square, INFINITY);
    return square;
}

static shape shape_of(const hs_problem *problem, const mesh *grid, int number) {
    const hs_state *state = &problem->states[number];
    shape it = {number, hs_box_of(grid->cells), state->shape == HS_CIRCLE,
                .reach = greatest_square(state->radius)};
    for (int d = 0; d < grid->dims; d++) {
        const double spacing = grid->spacing[d];
        double lo = state->lo[d] + NUDGE * spacing, hi = state->hi[d] - NUDGE * spacing;
        if (it.round) {
            it.centre[d] = lo;
            it.above[d] = first_from(middle, grid, d, lo);
            hi = lo + state->radius;
            lo -= state->radius;
        } else if (state->shape == HS_POINT) {
            lo += POINT_SLACK * spacing;
            if (state->lo[d] <= problem->hi[d]) // the nudge pushes no point out of the domain
                lo = fmin(lo, problem->hi[d] - spacing / 2);
            hi = lo;
        }
        it.bounds = hs_box_slice(it.bounds, d, first_from(vertex, grid, d, lo) - 1,
                                 first_from(vertex, grid, d, hi));
    }
    return it;
}

static double squared(double x) {
    return x * x;
}

// One axis's term of the squared distance from a circle's centre to the middle of cell i.
static double distance_term(const mesh *grid, const shape *circle, int axis, int64_t i) {
    return axis < grid->dims ? squared(middle(grid, axis, i) - circle->centre[axis]) : 0;
}

typedef enum { MISSES, CROSSES, FILLS } overlap;

// Rounded sums grow with each term, so a box's nearest and farthest cells speak for all its cells.
static overlap overlap_of(const mesh *grid, const shape *it, hs_box part) {
    const hs_box box = hs_box_intersect(it->bounds, part);
    if (hs_box_empty(box))
        return MISSES;
    const bool spans = hs_box_cells(box) == hs_box_cells(part);
    if (!it->round)
        return spans ? FILLS : CROSSES;
    double near = 0, far = 0;
    for (int d = 0; d < 3; d++) {
        const double first = distance_term(grid, it, d, box.lo[d]);
        const double last = distance_term(grid, it, d, box.hi[d] - 1);
        const bool between = box.lo[d] < it->above[d] && it->above[d] < box.hi[d];
        near += between ? 0 : first < last ? first : last;
        far += first < last ? last : first;
    }
    return near > it->reach ? MISSES : spans && far <= it->reach ? FILLS : CROSSES;
}

// ---- Where the cells go

// One copy of the deck as it shows in the box being painted: the deck's cell (i, j, k) is element
// origin + i step[0] + j step[1] + k step[2] of the box.
typedef struct {
    hs_box visible;
    int64_t origin, step[3];
    int *states; // the box's
} deck_copy;

static deck_copy locate_copy(const hs_problem *problem, hs_box box, const int64_t copy[3],
                             int *states) {
    deck_copy view = {.visible = hs_box_of(problem->cells)};
    view.states = states;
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

// The row's first cell in the part. The others follow at steps of view->step[0].
static int *row_of(const deck_copy *view, hs_box part, int64_t j, int64_t k) {
    return view->states +
           (view->origin + part.lo[0] * view->step[0] + j * view->step[1] + k * view->step[2]);
}

static void fill(const deck_copy *view, hs_box part, int state) {
    const int64_t length = hs_box_extent(part, 0);
    for (int64_t k = part.lo[2]; k < part.hi[2]; k++)
        for (int64_t j = part.lo[1]; j < part.hi[1]; j++) {
            int *row = row_of(view, part, j, k) - (view->step[0] > 0 ? 0 : length - 1);
            for (int64_t i = 0; i < length; i++)
                row[i] = state;
        }
}

// ---- The smallest parts

typedef struct {
    hs_box box;
    double middles[ROW_CELLS];    // along x
    uint64_t painted[ROWS][ROWS]; // by z and y
} small_part;

// The bits of a row's cells from `first` on, which may lie outside the row.
static uint64_t cells_from(int64_t first) {
    return first <= 0 ? UINT64_MAX : first < ROW_CELLS ? UINT64_MAX << first : 0;
}

// Which of a row's cells a circle holds, of those given on the `left` and `right` of its centre;
// y and z are the row's terms of the distance. They are tried outward, so at most two in vain.
static uint64_t cells_in_circle(const small_part *part, const shape *circle, uint64_t left,
                                uint64_t right, double y, double z) {
    const double centre = circle->centre[0];
    const uint64_t open = left | right;
    while (right &&
           squared(part->middles[__builtin_ctzll(right)] - centre) + y + z <= circle->reach)
        right &= right - 1;
    while (left) {
        const int last = ROW_CELLS - 1 - __builtin_clzll(left);
        if (squared(part->middles[last] - centre) + y + z > circle->reach)
            break;
        left ^= (uint64_t)1 << last;
    }
    return open ^ left ^ right;
}

static void paint_beneath(const mesh *grid, const deck_copy *view, small_part *part,
                          const shape *it) {
    const hs_box box = hs_box_intersect(it->bounds, part->box);
    const int64_t *corner = part->box.lo;
    const uint64_t columns = cells_from(box.lo[0] - corner[0]) & ~cells_from(box.hi[0] - corner[0]);
    const uint64_t right = cells_from(it->above[0] - corner[0]);
    double y[ROWS] = {0};
    for (int64_t j = box.lo[1]; j < box.hi[1]; j++)
        y[j - corner[1]] = distance_term(grid, it, 1, j);
    for (int64_t k = box.lo[2]; k < box.hi[2]; k++) {
        const double z = distance_term(grid, it, 2, k);
        for (int64_t j = box.lo[1]; j < box.hi[1]; j++) {
            uint64_t *painted = &part->painted[k - corner[2]][j - corner[1]];
            uint64_t held = columns & ~*painted;
            if (it->round && held)
                held = cells_in_circle(part, it, held & ~right, held & right, y[j - corner[1]], z);
            for (*painted |= held; held; held &= held - 1)
                row_of(view, part->box, j, k)[__builtin_ctzll(held) * view->step[0]] = it->state;
        }
    }
}

// ---- Halving

// The states that may show in a part, from the top down, over one that fills it.
typedef struct {
    const shape **shapes;
    int count, background;
} layers;

static void paint_layers(const mesh *grid, const deck_copy *view, hs_box box, layers stack) {
    fill(view, box, stack.background);
    small_part part = {.box = box};
    for (int i = 0; i < ROW_CELLS; i++)
        part.middles[i] = middle(grid, 0, box.lo[0] + i);
    for (int n = 0; n < stack.count; n++)
        paint_beneath(grid, view, &part, stack.shapes[n]);
}

static layers visible_layers(const mesh *grid, hs_box part, layers all) {
    layers kept = {hs_calloc((size_t)all.count, sizeof(shape *)), 0, all.background};
    for (int n = 0; n < all.count; n++) {
        const overlap found = overlap_of(grid, all.shapes[n], part);
        if (found == FILLS) {
            kept.background = all.shapes[n]->state;
            break;
        }
        if (found == CROSSES)
            kept.shapes[kept.count++] = all.shapes[n];
    }
    return kept;
}

// NOLINTNEXTLINE(misc-no-recursion): each call halves the part.
static void paint_part(const mesh *grid, const deck_copy *view, hs_box part, layers all) {
    const layers stack = visible_layers(grid, part, all);
    int axis = 0;
    for (int d = 1; d < 3; d++)
        if (hs_box_extent(part, d) * SMALLEST_PART[axis] >
            hs_box_extent(part, axis) * SMALLEST_PART[d])
            axis = d;
    const int64_t units = hs_ceil_div(hs_box_extent(part, axis), SMALLEST_PART[axis]);
    if (stack.count && units > 1) {
        const int64_t cut = part.lo[axis] + units / 2 * SMALLEST_PART[axis];
        paint_part(grid, view, hs_box_slice(part, axis, part.lo[axis], cut), stack);
        paint_part(grid, view, hs_box_slice(part, axis, cut, part.hi[axis]), stack);
    } else {
        paint_layers(grid, view, part, stack);
    }
    free((void *)stack.shapes);
}

void hs_problem_paint(const hs_problem *problem, hs_box box, int *states) {
    const int64_t *cells = problem->cells;
    mesh grid = {.dims = problem->dims, .cells = cells};
    for (int d = 0; d < problem->dims; d++) {
        grid.lo[d] = problem->lo[d];
        grid.spacing[d] = hs_problem_spacing(problem, d);
    }
    const int count = problem->state_count - 1;
    shape *shapes = hs_calloc((size_t)count, sizeof *shapes);
    const layers all = {hs_calloc((size_t)count, sizeof(shape *)), count, 0};
    for (int n = 0; n < count; n++) {
        shapes[n] = shape_of(problem, &grid, count - n);
        all.shapes[n] = &shapes[n];
    }
    for (int64_t c = box.lo[2] / cells[2]; c * cells[2] < box.hi[2]; c++)
        for (int64_t b = box.lo[1] / cells[1]; b * cells[1] < box.hi[1]; b++)
            for (int64_t a = box.lo[0] / cells[0]; a * cells[0] < box.hi[0]; a++) {
                const deck_copy view = locate_copy(problem, box, (int64_t[]){a, b, c}, states);
                paint_part(&grid, &view, view.visible, all);
            }
    free((void *)all.shapes);
    free(shapes);
}
