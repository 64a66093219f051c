// Input decks, in the dialects of TeaLeaf's Fortran and C++ codes. docs/decks.md lists the keys.
#pragma once

#include "solvers/method.h"
#include "solvers/problem.h"

enum {
    HS_MAX_DECK_BYTES = 4 << 20,
    HS_MAX_STATES = 10000,
    HS_MAX_COUNT = 2147483647, // of steps, of iterations, and of cells along an axis
};

typedef enum { HS_DIALECT_FORTRAN, HS_DIALECT_CPP } hs_dialect;
extern const char *const hs_dialect_names[]; // ended by NULL

enum { HS_GIVEN_ZERO = -1 };

// What the command line puts in place of the deck's values. Zero leaves the deck's.
typedef struct {
    int64_t cells[3], mirror[3];
    int64_t steps, max_iters, fixed_iterations, inner_steps, halo_depth;
    double eps;
    double noise; // HS_GIVEN_ZERO for none
    hs_cg_form cg_form;
    bool history;
    int solver, preconditioner, criterion, log_style, profile; // 1 + the enum's or bool's value
} hs_overrides;

typedef struct {
    hs_problem problem;
    hs_method method;
    int64_t steps;
    hs_dialect dialect; // of the log: the deck's own, unless overridden
    int64_t summary_frequency, visit_frequency, test_problem;
    bool profile, print_true_residual;
    char note[512]; // what in the deck has no effect; may be empty
} hs_deck;

// Reads a deck whose problem and method have passed their checks. Messages call it `name`.
// `overrides` may be NULL. After a failure there is nothing to free.
bool hs_deck_parse(hs_deck *deck, const char *name, const char *text, const hs_overrides *overrides,
                   hs_error *error);

// The same, from a file.
bool hs_deck_load(hs_deck *deck, const char *path, const hs_overrides *overrides, hs_error *error);

void hs_deck_free(hs_deck *deck);
