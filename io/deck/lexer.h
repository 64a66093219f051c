// Text as people type it, cut into words and numbers.
#pragma once

#include "base/error.h"

#include <stdint.h>

typedef struct {
    const char *at;
    int line;
} hs_cursor;

// In lower case. Bytes outside ASCII become '?', and a word that does not fit ends in "...".
typedef struct {
    char text[80];
    int line;
    bool starts_line; // a line that ends in a lone backslash runs on
    bool assigned;    // an '=' or a ':' comes before it on its line
    bool foreign;     // it held bytes outside ASCII
} hs_word;

hs_cursor hs_cursor_make(const char *text);

// Skips blanks, '=', ':', commas outside numbers, and comments from '!', '#' or ';'.
// Returns false at the end of the text.
bool hs_word_next(hs_cursor *cursor, hs_word *word);

// The values that a setting may take. A bound that is `open` is not among them.
typedef struct {
    double low, high;
    bool whole, open;
} hs_range;

// Reads a number, with an exponent after e or d. Messages call it `what`.
bool hs_read_number(const char *what, const char *text, hs_range range, double *value,
                    hs_error *error);

// Finds `text`, in any case, among `names`, which end with NULL.
bool hs_read_choice(const char *what, const char *text, const char *const names[], int *choice,
                    hs_error *error);

// The insertions, deletions and replacements that turn a word into a name.
int hs_edit_distance(const char *word, const char *name);

// Adds to the string in a buffer of `size` bytes, as far as it fits.
void hs_append(char *text, size_t size, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

// Puts "NAME:LINE: ", or "NAME: " for line 0, before the error's message. Returns false.
bool hs_locate(hs_error *error, const char *name, int line);
