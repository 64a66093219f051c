// The painter against the rules of docs/decks.md, applied to each state in each cell.
#include "solvers/problem.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

enum { TRIALS = 150, MOST_STATES = 60 };

static unsigned short seed[3] = {3, 1, 415};

static int64_t below(int64_t limit) {
    return nrand48(seed) % limit;
}

static bool holds(const hs_problem *problem, const hs_state *state, const int64_t cell[3]) {
    bool inside = true;
    double squared = 0;
    for (int d = 0; d < problem->dims; d++) {
        const double h = hs_problem_spacing(problem, d);
        const double left = problem->lo[d] + (double)cell[d] * h;
        const double right = problem->lo[d] + (double)(cell[d] + 1) * h;
        const double lo = state->lo[d] + 0.01 * h, hi = state->hi[d] - 0.01 * h;
        const double offset = (left + right) / 2 - lo;
        squared += offset * offset;
        if (state->shape == HS_RECTANGLE)
            inside = inside && right >= lo && left < hi;
        else if (state->lo[d] == problem->hi[d])
            inside = inside && cell[d] == problem->cells[d] - 1;
        else
            inside = inside && left <= lo && lo < right;
    }
    return state->shape == HS_CIRCLE ? sqrt(squared) <= state->radius : inside;
}

static int state_of(const hs_problem *problem, int64_t cell[3]) {
    for (int d = 0; d < 3; d++) {
        const int64_t count = problem->cells[d], within = cell[d] % count;
        cell[d] = cell[d] / count % 2 ? count - 1 - within : within;
    }
    int last = 0;
    for (int s = 1; s < problem->state_count; s++)
        last = holds(problem, &problem->states[s], cell) ? s : last;
    return last;
}

// Centres lie on mesh lines or, once nudged, on the middles of cells. Radii are whole numbers of
// cells, so that many cells lie on a rim and rounding decides.
static void invent(hs_problem *problem) {
    const double h = below(2) ? 0.25 : 0.1;
    for (int d = 0; d < 3; d++) {
        const bool used = d < problem->dims;
        problem->cells[d] = used ? 1 + below(d == 0 ? 200 : problem->dims == 2 ? 80 : 24) : 1;
        problem->mirror[d] = used && below(4) == 0 ? 3 : 1;
        problem->lo[d] = (double)below(3) - 1;
        problem->hi[d] = problem->lo[d] + h * (double)problem->cells[d];
    }
    const int64_t size = 1 + below(below(2) ? 12 : 120);
    for (hs_state *s = problem->states; s < problem->states + problem->state_count; s++) {
        *s =
            (hs_state){.shape = below(2) ? HS_CIRCLE : below(3), .radius = h * (double)below(size)};
        for (int d = 0; d < problem->dims; d++) {
            const double shift = s->shape == HS_CIRCLE ? 0.49 : 0.5 * (double)below(2);
            s->lo[d] = problem->lo[d] + h * ((double)(below(problem->cells[d] + 6) - 3) + shift);
            s->hi[d] = s->lo[d] + h * (double)below(size);
        }
    }
}

static void any_box_of_any_deck_is_painted_by_the_rules(void **state) {
    (void)state;
    int64_t covered = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        hs_state states[MOST_STATES];
        hs_problem problem = {
            .dims = 2 + trial % 2, .state_count = 1 + (int)below(MOST_STATES), .states = states};
        invent(&problem);
        hs_box box;
        hs_problem_mesh(&problem, box.hi);
        for (int d = 0; d < 3; d++) {
            box.lo[d] = below(1 + box.hi[d] / 3);
            box.hi[d] -= below(1 + box.hi[d] / 3);
        }
        int *painted = hs_calloc((size_t)hs_box_cells(box), sizeof *painted), *next = painted;
        hs_problem_paint(&problem, box, painted);
        for (int64_t k = box.lo[2]; k < box.hi[2]; k++)
            for (int64_t j = box.lo[1]; j < box.hi[1]; j++)
                for (int64_t i = box.lo[0]; i < box.hi[0]; i++, next++) {
                    assert_int_equal(*next, state_of(&problem, (int64_t[]){i, j, k}));
                    covered += *next > 0;
                }
        free(painted);
    }
    assert_true(covered > 100000);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_box_of_any_deck_is_painted_by_the_rules),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
