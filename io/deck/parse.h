// What a deck says, line by line: each value is sound, but nothing is checked against the rest.
#pragma once

#include "io/deck/keys.h"

typedef struct {
    const hs_key *key; // NULL if the deck does not give it
    double value;
    int line;
} hs_setting;

typedef struct {
    int line; // 0 for a number that the deck skips
    hs_setting slots[HS_STATE_SLOTS];
} hs_state_settings;

typedef struct {
    hs_setting slots[HS_SLOTS];
    hs_state_settings *states; // by number; the caller frees them, also after a failure
    int state_count;
    int fortran_keys, cpp_keys; // how many belong to one dialect alone
    char idle_keys[320];        // those that change nothing, as a list
    int stray_line; // the first outside *tea ... *endtea that holds settings and is ignored, or 0
} hs_settings;

// Messages call the deck `name`.
bool hs_settings_read(hs_settings *settings, const char *name, const char *text, hs_error *error);
