#include "io/deck/lexer.h"

#include "base/box.h"

#include <ctype.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static const char byte_order_mark[] = "\xEF\xBB\xBF", no_break_space[] = "\xC2\xA0";

hs_cursor hs_cursor_make(const char *text) {
    return (hs_cursor){text, 0};
}

static bool starts_with(const char *text, const char *start) {
    return !strncmp(text, start, strlen(start));
}

static bool starts_comment(char c) {
    return c == '!' || c == '#' || c == ';';
}

// The bytes of the separator at `at`, or 0. A comma before a digit is left in the word, unless it
// follows a key, so that "0,5" is never read as 0 or as 5.
static size_t separator(const char *at, bool after_letter) {
    if (starts_with(at, byte_order_mark))
        return strlen(byte_order_mark);
    if (starts_with(at, no_break_space))
        return strlen(no_break_space);
    if (*at == ',')
        return after_letter || !isdigit((unsigned char)at[1]);
    return *at && ((unsigned char)*at <= ' ' || *at == '=' || *at == ':' || *at == '\x7F');
}

// Moves to the next word, and returns it as yet without its text.
static hs_word skip_to_word(hs_cursor *cursor) {
    bool new_line = cursor->line == 0, runs_on = false, assigned = false;
    cursor->line += new_line;
    for (;;) {
        const char *at = cursor->at;
        if (*at == '\n' || (*at == '\r' && at[strspn(at, "\r")] != '\n')) {
            const size_t ends = *at == '\n' ? 1 : strspn(at, "\r");
            new_line = new_line || !runs_on || ends > 1;
            runs_on = false;
            cursor->line += (int)ends;
            cursor->at += ends;
        } else if (*at == '\r') {
            cursor->at += strspn(at, "\r");
        } else if (starts_comment(*at)) {
            cursor->at += strcspn(at, "\r\n");
        } else if (*at == '\\' && (!at[1] || separator(at + 1, true))) {
            runs_on = true;
            cursor->at++;
        } else if (separator(at, false)) {
            assigned = assigned || *at == '=' || *at == ':';
            cursor->at += separator(at, false);
        } else {
            return (hs_word){
                .line = cursor->line, .starts_line = new_line, .assigned = assigned && !new_line};
        }
    }
}

bool hs_word_next(hs_cursor *cursor, hs_word *word) {
    *word = skip_to_word(cursor);
    size_t length = 0;
    bool letter = false;
    for (; *cursor->at && !starts_comment(*cursor->at) && !separator(cursor->at, letter);
         cursor->at++) {
        const unsigned char c = (unsigned char)*cursor->at;
        letter = isalpha(c);
        word->foreign = word->foreign || !isascii(c);
        if (length < sizeof word->text - 1)
            word->text[length++] = (char)(isascii(c) ? tolower(c) : '?');
        else
            memset(word->text + length - 3, '.', 3);
    }
    if (letter && *cursor->at == ',')
        cursor->at++;
    return length > 0;
}

// strtod alone would also take hexadecimal, "inf" and "nan".
static bool read_decimal(const char *text, double *value) {
    char copy[sizeof((hs_word){0}).text], *end = NULL;
    if (!*text || text[strspn(text, "0123456789+-.eEdD")] || strlen(text) >= sizeof copy)
        return false;
    snprintf(copy, sizeof copy, "%s", text);
    char *exponent = strpbrk(copy, "dD");
    if (exponent)
        *exponent = 'e';
    *value = strtod(copy, &end);
    return !*end && isfinite(*value);
}

static bool in_range(double value, hs_range range) {
    return (range.open ? value > range.low : value >= range.low) && value <= range.high &&
           (!range.whole || value == floor(value));
}

bool hs_read_number(const char *what, const char *text, hs_range range, double *value,
                    hs_error *error) {
    if (strchr(text, ','))
        return hs_fail(error, HS_EXIT_INPUT,
                       "%s is '%s': write a decimal point in place of a decimal comma, and no "
                       "comma between thousands",
                       what, text);
    if (read_decimal(text, value) && in_range(*value, range))
        return true;
    char bounds[80] = "";
    if (isfinite(range.high))
        hs_append(bounds, sizeof bounds, " from %.15g to %.15g", range.low, range.high);
    else if (isfinite(range.low))
        hs_append(bounds, sizeof bounds, range.open ? " above %g" : " of at least %g", range.low);
    return hs_fail(error, HS_EXIT_INPUT, "%s must be a %s number%s, not '%s'", what,
                   range.whole ? "whole" : "finite", bounds, text);
}

bool hs_read_choice(const char *what, const char *text, const char *const names[], int *choice,
                    hs_error *error) {
    char list[256] = "";
    for (*choice = 0; names[*choice]; ++*choice) {
        if (!strcasecmp(text, names[*choice]))
            return true;
        const char *joint = names[*choice + 1] ? ", " : " or ";
        hs_append(list, sizeof list, "%s%s", *choice ? joint : "", names[*choice]);
    }
    return hs_fail(error, HS_EXIT_INPUT, "%s must be %s, not '%s'", what, list, text);
}

int hs_edit_distance(const char *word, const char *name) {
    int64_t row[sizeof((hs_word){0}).text];
    const int64_t length = (int64_t)strnlen(word, sizeof row / sizeof *row - 1);
    for (int64_t i = 0; i <= length; i++)
        row[i] = i;
    for (; *name; name++) {
        int64_t diagonal = row[0]++;
        for (int64_t i = 1; i <= length; i++) {
            const int64_t replaced = diagonal + (word[i - 1] != *name);
            diagonal = row[i];
            row[i] = hs_min(replaced, hs_min(row[i], row[i - 1]) + 1);
        }
    }
    return (int)row[length];
}

void hs_append(char *text, size_t size, const char *format, ...) {
    const size_t used = strlen(text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + used, size - used, format, arguments);
    va_end(arguments);
}

bool hs_locate(hs_error *error, const char *name, int line) {
    const hs_error cause = *error;
    if (line)
        return hs_fail(error, cause.status, "%s:%d: %s", name, line, cause.message);
    return hs_fail(error, cause.status, "%s: %s", name, cause.message);
}
