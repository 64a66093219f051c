// Seeded properties of the deck reader: however a problem is typed, it reads back the same; and
// however a deck is damaged, it is read as a sound problem or refused in one line.
#include "io/deck/deck.h"
#include "io/deck/lexer.h"

#include <ctype.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

enum { TRIALS = 2000, MOST_STATES = 5 };

static unsigned short seed[3] = {2, 7, 1828};

static int below(size_t limit) {
    return (int)((size_t)nrand48(seed) % limit);
}

#define ONE_OF(...)                                                                                \
    ((const char *const[]){                                                                        \
        __VA_ARGS__}[below(sizeof(const char *[]){__VA_ARGS__} / sizeof(char *))])

// Eighths are exact in every spelling.
static double eighths(int least, int most) {
    return (least + below((size_t)most - least + 1)) / 8.0;
}

typedef struct {
    hs_problem problem;
    hs_state states[MOST_STATES];
    int64_t steps;
    char text[16384];
    const char *line_end;
} sample;

static void invent(sample *s) {
    hs_problem *problem = &s->problem;
    *s = (sample){.steps = 1 + below(50), .line_end = ONE_OF("\n", "\r\n", "\r")};
    *problem = (hs_problem){.dims = 2 + below(2), .timestep = eighths(1, 7), .states = s->states};
    problem->state_count = 1 + below(MOST_STATES);
    for (int d = 0; d < problem->dims; d++) {
        problem->cells[d] = 1 + below(500); // finer meshes can be too stiff to accept
        problem->lo[d] = eighths(-80, 80);
        problem->hi[d] = problem->lo[d] + eighths(1, 80);
    }
    for (hs_state *state = s->states; state < s->states + problem->state_count; state++) {
        *state = (hs_state){eighths(1, 900), eighths(0, 90), .shape = below(3)};
        state->radius = state->shape == HS_CIRCLE ? eighths(1, 40) : 0;
        for (int d = 0; d < problem->dims; d++) {
            state->lo[d] = eighths(-80, 80);
            state->hi[d] = state->lo[d] + (state->shape == HS_RECTANGLE ? eighths(1, 80) : 0);
        }
    }
}

static void put(sample *s, const char *text) {
    hs_append(s->text, sizeof s->text, "%s", text);
}

static void put_word(sample *s, const char *word) {
    const int style = below(3);
    for (const char *c = word; *c; c++)
        put(s, (char[]){(char)(style == 0 || (style == 1 && c == word) ? toupper(*c) : *c), 0});
}

static void end_line(sample *s) {
    put(s, ONE_OF("", "", " \t", " ! x_cells=3", "# tl_use_dpcg", "; caf\xE9, 1,5"));
    put(s, s->line_end);
    put(s, ONE_OF("", "", "  ", "\t", s->line_end));
}

static void put_number(sample *s, double value) {
    char text[40];
    const int style = below(5);
    snprintf(text, sizeof text,
             style == 0   ? "%g"
             : style == 1 ? "%+.3f"
             : style == 2 ? "%#g"
                          : "%e",
             value);
    if (style == 3)
        *strchr(text, 'e') = 'd';
    put_word(s, text + (!strncmp(text, "0.", 2) && below(2)));
}

static void put_key(sample *s, const char *key) {
    put_word(s, key);
    put(s, ONE_OF("=", " ", " = ", "\t", "\t=\t", ": ", ",", "\xC2\xA0"));
}

static void put_gap(sample *s, bool in_state) {
    if (below(4)) {
        put(s, ONE_OF(" ", "  ", "\t", ", ", ","));
        return;
    }
    put(s, in_state ? " \\" : "");
    put(s, s->line_end);
}

static void put_setting(sample *s, const char *key, double value, bool in_state) {
    put_key(s, key);
    put_number(s, value);
    put_gap(s, in_state);
}

static const char *const lo_keys[] = {"xmin", "ymin", "zmin"};
static const char *const hi_keys[] = {"xmax", "ymax", "zmax"};

static void put_state(sample *s, int k) {
    const hs_state *state = &s->states[k];
    const char *const shapes[] = {s->problem.dims == 3 ? "cuboid" : "rectangle",
                                  ONE_OF("circle", "circular"), "point"};
    put_setting(s, "state", k + 1, true);
    put_setting(s, "energy", state->energy, true);
    for (int d = 0; d < (s->problem.dims == 3 ? 3 : 2) && k > 0; d++) {
        put_setting(s, lo_keys[d], state->lo[d], true);
        if (state->shape == HS_RECTANGLE)
            put_setting(s, hi_keys[d], state->hi[d], true);
    }
    if (k > 0) {
        put_setting(s, "radius", state->radius, true);
        put_key(s, "geometry");
        put_word(s, shapes[state->shape]);
        put_gap(s, true);
    }
    put_key(s, "density");
    put_number(s, state->density);
    end_line(s);
}

static void put_axis(sample *s, int d) {
    static const char *const cell_keys[] = {"x_cells", "y_cells", "z_cells"};
    put_setting(s, lo_keys[d], s->problem.lo[d], false);
    put_setting(s, cell_keys[d], (double)s->problem.cells[d], false);
    put_setting(s, hi_keys[d], s->problem.hi[d], false);
}

// States and axes come in turn from a random start, so states are seldom in order.
static void type_up(sample *s) {
    const bool marked = below(4);
    put(s, ONE_OF("", "\xEF\xBB\xBF"));
    if (marked) {
        put(s, ONE_OF("", "State of the pipe, 2 May", "eps study: a *tea deck"));
        end_line(s);
        put_word(s, "*tea");
        end_line(s);
    }
    const int parts = s->problem.state_count + s->problem.dims, first = below((size_t)parts);
    for (int n = 0; n < parts; n++) {
        const int part = (first + n) % parts;
        if (part < s->problem.dims)
            put_axis(s, part);
        else
            put_state(s, part - s->problem.dims);
    }
    put_setting(s, "initial_timestep", s->problem.timestep, false);
    put_key(s, "end_step");
    put_number(s, (double)s->steps);
    if (marked && below(4)) {
        end_line(s);
        put_word(s, ONE_OF("*endtea", "*tea"));
    }
    put(s, ONE_OF("", s->line_end));
}

static bool reads_back(const sample *s, const hs_deck *deck) {
    const hs_problem *a = &s->problem, *b = &deck->problem;
    bool same = deck->steps == s->steps && a->dims == b->dims && a->timestep == b->timestep &&
                a->state_count == b->state_count && !*deck->note;
    for (int d = 0; d < a->dims; d++)
        same = same && a->cells[d] == b->cells[d] && a->lo[d] == b->lo[d] && a->hi[d] == b->hi[d];
    for (int k = 0; same && k < a->state_count; k++) {
        const hs_state *p = &a->states[k], *q = &b->states[k];
        same = p->density == q->density && p->energy == q->energy;
        for (int d = 0; d < a->dims && k > 0; d++)
            same = same && p->shape == q->shape && p->radius == q->radius && p->lo[d] == q->lo[d] &&
                   p->hi[d] == q->hi[d];
    }
    return same;
}

static void every_spelling_reads_back(void **state) {
    (void)state;
    static sample s;
    for (int trial = 0; trial < TRIALS; trial++) {
        invent(&s);
        type_up(&s);
        hs_deck deck;
        hs_error error;
        if (!hs_deck_parse(&deck, "deck", s.text, NULL, &error))
            fail_msg("trial %d: %s\n%s", trial, error.message, s.text);
        if (!reads_back(&s, &deck))
            fail_msg("trial %d was misread:\n%s", trial, s.text);
        hs_deck_free(&deck);
    }
}

static void damage_is_read_soundly_or_refused(void **state) {
    (void)state;
    static sample s;
    int refused = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        invent(&s);
        type_up(&s);
        const size_t length = strlen(s.text);
        for (int hits = 1 + below(3); hits > 0; hits--)
            s.text[below(length)] = (char)(below(2) ? below(256) : "0-.,e\n!\\ "[below(9)]);
        hs_deck deck;
        hs_error error;
        if (hs_deck_parse(&deck, "deck", s.text, NULL, &error)) {
            assert_true(deck.steps > 0 && deck.problem.timestep > 0);
            assert_true(deck.problem.cells[0] > 0 && deck.problem.lo[0] < deck.problem.hi[0]);
            assert_true(deck.problem.states[deck.problem.state_count - 1].density > 0);
            hs_deck_free(&deck);
            continue;
        }
        refused++;
        assert_memory_equal(error.message, "deck:", 5);
        for (const char *c = error.message; *c; c++)
            assert_true(isprint((unsigned char)*c));
    }
    assert_in_range(refused, TRIALS / 2, TRIALS - 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_spelling_reads_back),
        cmocka_unit_test(damage_is_read_soundly_or_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
