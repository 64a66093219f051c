#include "io/answers.h"

#include "io/build.h"
#include "io/deck/deck.h"
#include "io/deck/lexer.h"

#include <jansson.h>
#include <math.h>

// TeaLeaf's own tolerance, for values of unknown accuracy.
static const double table_accuracy = 1e-5;

static bool same_state(const hs_state *a, const hs_state *b) {
    bool same = a->density == b->density && a->energy == b->energy && a->shape == b->shape &&
                a->radius == b->radius;
    for (int d = 0; d < 3; d++)
        same = same && a->lo[d] == b->lo[d] && a->hi[d] == b->hi[d];
    return same;
}

// All but the mesh and the time step, in which the answers of a family differ.
static bool same_physics(const hs_problem *a, const hs_problem *b) {
    bool same = a->dims == b->dims && a->inverse_density == b->inverse_density &&
                a->exchange_fraction == b->exchange_fraction && a->noise == b->noise &&
                a->state_count == b->state_count;
    for (int d = 0; d < 3; d++)
        same = same && a->lo[d] == b->lo[d] && a->hi[d] == b->hi[d];
    for (int k = 0; same && k < a->state_count; k++)
        same = same_state(&a->states[k], &b->states[k]);
    return same;
}

static bool in_family(const hs_problem *problem, const json_t *family) {
    char text[4096] = "";
    const json_t *lines = json_object_get(family, "deck");
    for (size_t k = 0; k < json_array_size(lines); k++)
        hs_append(text, sizeof text, "%s\n", json_string_value(json_array_get(lines, k)));
    hs_deck deck;
    hs_error error;
    if (!hs_deck_parse(&deck, "answers.json", text, &(hs_overrides){.steps = 1}, &error))
        hs_die("%s", error.message);
    const bool same = same_physics(problem, &deck.problem);
    hs_deck_free(&deck);
    return same;
}

static double number(const json_t *object, const char *key) {
    return json_number_value(json_object_get(object, key));
}

static bool matches(const json_t *row, const hs_problem *problem, int64_t steps) {
    bool same =
        number(row, "steps") == (double)steps && number(row, "timestep") == problem->timestep;
    for (int d = 0; d < problem->dims; d++)
        same = same && problem->cells[d] ==
                           json_integer_value(json_array_get(json_object_get(row, "cells"), d));
    return same;
}

bool hs_answer_find(const hs_problem *problem, int64_t steps, hs_answer *answer) {
    json_error_t error;
    json_t *root = json_loads(hs_answers_text, 0, &error);
    if (!root)
        hs_die("answers.json:%d: %s", error.line, error.text);
    const json_t *families = json_object_get(root, "families");
    bool found = false;
    for (size_t f = 0; f < json_array_size(families) && !found; f++) {
        const json_t *family = json_array_get(families, f);
        const json_t *rows = json_object_get(family, "answers");
        for (size_t k = 0; k < json_array_size(rows) && !found; k++) {
            const json_t *row = json_array_get(rows, k);
            found = matches(row, problem, steps) && in_family(problem, family);
            if (found)
                *answer = (hs_answer){number(row, "U") * (double)hs_problem_copies(problem), 0,
                                      (int)number(row, "number")};
        }
    }
    json_decref(root);
    return found;
}

enum { MOST_COLUMNS = 5 };

// Reads the line that starts with `word`, and leaves there the next line's first, or an empty one.
// Returns the mesh's dimensions, or 0 after a failure.
static int read_row(hs_cursor *cursor, hs_word *word, double row[MOST_COLUMNS], hs_error *error) {
    const hs_range any = {.low = -INFINITY, .high = INFINITY};
    int count = 0;
    do {
        if (count < MOST_COLUMNS &&
            !hs_read_number("each entry", word->text, any, &row[count], error))
            return 0;
        count++;
    } while (hs_word_next(cursor, word) && !word->starts_line);
    if (count == 4 || count == 5)
        return count - 2;
    hs_fail(error, HS_EXIT_INPUT, "each line must hold Nx Ny steps U, or in 3D Nx Ny Nz steps U");
    return 0;
}

bool hs_answer_from_table(const char *name, const char *text, const hs_problem *problem,
                          int64_t steps, hs_answer *answer, hs_error *error) {
    *answer = (hs_answer){NAN, table_accuracy, 0};
    hs_cursor cursor = hs_cursor_make(text);
    hs_word word;
    for (hs_word_next(&cursor, &word); *word.text && isnan(answer->U);) {
        const int line = word.line;
        double row[MOST_COLUMNS] = {0};
        const int dims = read_row(&cursor, &word, row, error);
        if (!dims)
            return hs_locate(error, name, line);
        bool same = dims == problem->dims && row[dims] == (double)steps;
        for (int d = 0; d < dims; d++)
            same = same && row[d] == (double)problem->cells[d];
        if (same)
            answer->U = row[dims + 1] * (double)hs_problem_copies(problem);
    }
    return true;
}
