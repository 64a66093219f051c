// libFuzzer's entry to the deck reader: any text gives a sound deck or one line that says why not.
#include "io/answers.h"
#include "io/deck/deck.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool condition) {
    if (!condition)
        abort();
}

static void try_deck(const char *text, const hs_overrides *overrides) {
    hs_deck deck;
    hs_error error;
    if (!hs_deck_parse(&deck, "deck", text, overrides, &error)) {
        require(!strncmp(error.message, "deck:", 5) && !strchr(error.message, '\n'));
        return;
    }
    const hs_problem *problem = &deck.problem;
    require(deck.steps >= 1 && problem->state_count >= 1 && deck.method.eps > 0);
    require(isfinite(problem->timestep) && problem->timestep > 0);
    for (int d = 0; d < 3; d++)
        require(problem->cells[d] >= 1 && problem->lo[d] < problem->hi[d]);

    int state = -1;
    hs_problem_paint(problem, (hs_box){{0, 0, 0}, {1, 1, 1}}, &state);
    require(state >= 0 && state < problem->state_count && problem->states[state].density > 0);

    hs_answer answer;
    hs_answer_find(problem, deck.steps, &answer);
    hs_deck_free(&deck);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *text = memcpy(hs_calloc(size + 1, 1), data, size);
    try_deck(text, NULL);
    try_deck(text, &(hs_overrides){.cells = {7, 5, 3}, .mirror = {2, 1, 3}, .solver = 1 + HS_MGCG});

    const hs_problem problem = {.dims = 2, .cells = {10, 10, 1}, .mirror = {1, 1, 1}};
    hs_answer answer;
    hs_error error;
    hs_answer_from_table("table", text, &problem, 10, &answer, &error);
    free(text);
    return 0;
}
