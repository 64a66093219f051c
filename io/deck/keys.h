// The keys that a deck may hold.
#pragma once

#include "io/deck/deck.h"
#include "io/deck/lexer.h"

// Where a key's value goes. Those before HS_STATE_SLOTS may stand on a state's line.
typedef enum {
    HS_SLOT_DENSITY,
    HS_SLOT_ENERGY,
    HS_SLOT_GEOMETRY,
    HS_SLOT_RADIUS,
    HS_SLOT_LO,                  // x, y and z
    HS_SLOT_HI = HS_SLOT_LO + 3, // x, y and z
    HS_STATE_SLOTS = HS_SLOT_HI + 3,
    HS_SLOT_CELLS = HS_STATE_SLOTS, // x, y and z
    HS_SLOT_TIMESTEP = HS_SLOT_CELLS + 3,
    HS_SLOT_TIMESTEP_RISE,
    HS_SLOT_MAX_TIMESTEP,
    HS_SLOT_END_STEP,
    HS_SLOT_END_TIME,
    HS_SLOT_INVERSE_DENSITY,
    HS_SLOT_EXCHANGE_FRACTION,
    HS_SLOT_NOISE,
    HS_SLOT_SOLVER,
    HS_SLOT_PRECONDITIONER,
    HS_SLOT_EPS,
    HS_SLOT_MAX_ITERS,
    HS_SLOT_INNER_STEPS,
    HS_SLOT_HALO_DEPTH,
    HS_SLOT_SUMMARY_FREQUENCY,
    HS_SLOT_VISIT_FREQUENCY,
    HS_SLOT_TEST_PROBLEM,
    HS_SLOT_PROFILE,
    HS_SLOT_TRUE_RESIDUAL,
    HS_SLOT_NONE, // the key changes nothing
    HS_SLOTS
} hs_slot;

typedef enum {
    HS_KEY_FLAG,   // may be followed by a truth value
    HS_KEY_SOLVER, // a flag whose '*' stands for a solver's name, with '_' for '-'
    HS_KEY_NUMBER,
    HS_KEY_CHOICE,
    HS_KEY_STATE,
    HS_KEY_IDLE,       // changes nothing, and may have a value
    HS_KEY_IDLE_WORDS, // likewise, and its value may be any words
} hs_key_kind;

typedef struct {
    const char *name; // a '*' stands for any text
    hs_key_kind kind;
    int slot;
    int flag; // the value that a flag sets
    hs_range range;
    const char *const *choices;
    bool cpp;            // only the C++ dialect has it; only the Fortran one has "tl_" keys
    bool of_state;       // an idle key that stands on a state's line
    const char *refusal; // why it is not supported
} hs_key;

// The values of `geometry`, in the order of its choices.
typedef enum {
    HS_GEOMETRY_RECTANGLE,
    HS_GEOMETRY_CIRCLE,
    HS_GEOMETRY_CIRCULAR,
    HS_GEOMETRY_POINT,
    HS_GEOMETRY_CUBOID,
    HS_GEOMETRY_SPHERE
} hs_geometry;

// NULL if there is no such key.
const hs_key *hs_key_find(const char *word);

// The value that the flag `key`, spelled `word`, gives its slot.
int hs_key_flag(const hs_key *key, const char *word);

// The supported key that is most like `word`.
hs_word hs_key_nearest(const char *word);

// The name of the first key that fills a slot.
const char *hs_slot_name(int slot);
