// The table of options. Parsing, --help and --describe, and through that the harness, follow it.
#pragma once

#include "drivers/options.h"
#include "io/deck/lexer.h"

// What a driver is, as bits.
enum { HS_WITH_MPI = 1, HS_WITH_THREADS = 2, HS_ON_CPU = 4, HS_ON_DEVICE = 8 };

typedef struct hs_option hs_option;

// An option as the user gave it.
typedef struct {
    const hs_option *option;
    char name[32]; // with its dashes
    const char *text;
    hs_error *error;
} hs_argument;

// Checks the argument's text, and stores its value in the member of hs_options at `place`.
typedef bool hs_option_reader(const hs_argument *argument, void *place);

struct hs_option {
    const char *name; // NULL if it has only a letter
    char letter;
    const char *heading; // of the group that this option opens
    const char *help;

    // Its value. An option without a reader takes none.
    hs_option_reader *read;
    size_t offset;              // of its member in hs_options
    const char *value;          // what --help calls it, unless there are choices
    const char *const *choices; // ended by NULL
    int shift;                  // added to the index of a choice
    const char *when_true;      // the choice that sets a bool
    hs_range range;             // of a number
    const char *fallback;       // read before the command line; NULL if the deck or the run decides

    hs_action action;
    bool cpp; // only TeaLeaf's C++ code spells it so

    // A variant changes how a problem is solved but not its answer, so a sweep may compare them.
    bool variant;
    unsigned needs;                      // the traits of the drivers that have a use for it
    bool (*serves)(hs_solver_id solver); // NULL if every solver has a use for it
};

extern const hs_option hs_option_table[];
extern const int hs_option_count;

// ---- option_values.c, by the type of the member

hs_option_reader hs_option_whole;                                // int64_t
hs_option_reader hs_option_real, hs_option_real_or_zero;         // double
hs_option_reader hs_option_shape;                                // int64_t[3]; 0 if there is no z
hs_option_reader hs_option_grid;                                 // int[3]; 1 if there is no z
hs_option_reader hs_option_choice, hs_option_solver;             // int or an enum
hs_option_reader hs_option_switch;                               // bool
hs_option_reader hs_option_word, hs_option_path, hs_option_deck; // const char *
hs_option_reader hs_option_text_path, hs_option_fields_path;     // const char *
