#include "io/deck/parse.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    hs_cursor cursor;
    hs_settings *settings;
    hs_state_settings *state; // the one whose line is being read, or NULL
    int line;                 // to blame for an error
    hs_error *error;
} reader;

static hs_word peek(hs_cursor cursor) {
    hs_word word;
    hs_word_next(&cursor, &word);
    return word;
}

static bool refuse_word(reader *in, const hs_word *word) {
    if (word->foreign)
        return hs_fail(in->error, HS_EXIT_INPUT,
                       "'%s' has a character outside ASCII, such as a typographic minus or quote",
                       word->text);
    if (strchr("0123456789+-.,", word->text[0]))
        return hs_fail(in->error, HS_EXIT_INPUT, "the value '%s' follows no key that takes it",
                       word->text);
    return hs_fail(in->error, HS_EXIT_INPUT, "unknown key '%s'; the nearest is '%s'", word->text,
                   hs_key_nearest(word->text));
}

static bool read_value(reader *in, const hs_key *key, const char *name, double *value) {
    *value = key->flag;
    if (key->kind == HS_KEY_FLAG)
        return true;
    hs_word word;
    if (!hs_word_next(&in->cursor, &word) || word.text[0] == '*' || hs_key_find(word.text))
        return hs_fail(in->error, HS_EXIT_INPUT, "%s has no value", name);
    if (key->kind == HS_KEY_WORD)
        return true;
    if (word.foreign)
        return refuse_word(in, &word);
    if (key->kind != HS_KEY_CHOICE)
        return hs_read_number(name, word.text, key->range, value, in->error);
    int choice = 0;
    const bool ok = hs_read_choice(name, word.text, key->choices, &choice, in->error);
    *value = choice;
    return ok;
}

static bool begin_state(reader *in, int number) {
    hs_settings *settings = in->settings;
    if (number > settings->state_count) {
        settings->states = realloc(settings->states, (size_t)number * sizeof *settings->states);
        if (!settings->states)
            hs_die("out of memory for %d states", number);
        while (settings->state_count < number)
            settings->states[settings->state_count++] = (hs_state_settings){0};
    }
    in->state = &settings->states[number - 1];
    if (in->state->line)
        return hs_fail(in->error, HS_EXIT_INPUT, "state %d is already given on line %d", number,
                       in->state->line);
    in->state->line = in->line;
    return true;
}

static void list_once(char *list, size_t size, const char *name) {
    hs_cursor cursor = hs_cursor_make(list);
    for (hs_word listed; hs_word_next(&cursor, &listed);)
        if (!strcmp(listed.text, name))
            return;
    hs_append(list, size, "%s%s", *list ? ", " : "", name);
}

static bool store(reader *in, const char *name, hs_setting setting) {
    const int slot = setting.key->slot;
    if (in->state) {
        if (in->state->slots[slot].key)
            return hs_fail(in->error, HS_EXIT_INPUT, "%s is given twice for one state", name);
        in->state->slots[slot] = setting;
        return true;
    }
    if (slot < HS_SLOT_LO)
        return hs_fail(in->error, HS_EXIT_INPUT,
                       "%s belongs on a state's line; end a line with ' \\' to continue it", name);
    if (slot == HS_SLOT_NONE && setting.key->refusal)
        return hs_fail(in->error, HS_EXIT_INPUT, "%s %s", name, setting.key->refusal);
    if (slot == HS_SLOT_NONE)
        list_once(in->settings->idle_keys, sizeof in->settings->idle_keys, name);
    in->settings->slots[slot] = setting;
    return true;
}

// Reads one key and its value.
static bool read_setting(reader *in) {
    hs_word word;
    hs_word_next(&in->cursor, &word);
    in->line = word.line;
    hs_setting setting = {hs_key_find(word.text), .line = word.line};
    if (!setting.key || word.foreign)
        return refuse_word(in, &word);
    if (word.starts_line || setting.key->slot >= HS_STATE_SLOTS)
        in->state = NULL;
    in->settings->cpp_keys += setting.key->cpp;
    in->settings->fortran_keys += !strncmp(word.text, "tl_", 3);
    if (!read_value(in, setting.key, word.text, &setting.value))
        return false;
    if (setting.key->kind == HS_KEY_STATE)
        return begin_state(in, (int)setting.value);
    return store(in, word.text, setting);
}

static bool at_marker(const hs_word *word) {
    return !strcmp(word->text, "*tea") || !strcmp(word->text, "*endtea");
}

static bool at_line_end(hs_cursor cursor) {
    const hs_word next = peek(cursor);
    return !*next.text || next.starts_line;
}

static bool read_line(reader *in) {
    do {
        if (!read_setting(in))
            return false;
    } while (!at_line_end(in->cursor));
    return true;
}

static void skip_line(hs_cursor *cursor) {
    hs_word word;
    do
        hs_word_next(cursor, &word);
    while (!at_line_end(*cursor));
}

// Tells a line of settings from a title or a remark.
static bool holds_settings(hs_cursor cursor) {
    hs_error ignored;
    reader trial = {cursor, .error = &ignored};
    do {
        hs_word word;
        hs_word_next(&trial.cursor, &word);
        const hs_key *key = hs_key_find(word.text);
        double value = 0;
        if (!key || !read_value(&trial, key, word.text, &value))
            return false;
    } while (!at_line_end(trial.cursor));
    return true;
}

static bool has_opening(hs_cursor cursor) {
    for (hs_word word; hs_word_next(&cursor, &word);)
        if (word.starts_line && !strcmp(word.text, "*tea"))
            return true;
    return false;
}

// The block runs from *tea, or the start if there is none, to the next marker or the end.
static bool read_text(reader *in, bool with_strays) {
    enum { BEFORE, INSIDE, AFTER } place = has_opening(in->cursor) ? BEFORE : INSIDE;
    for (hs_word word = peek(in->cursor); *word.text; word = peek(in->cursor)) {
        bool ok = true;
        if (place == INSIDE ? at_marker(&word) : place == BEFORE && !strcmp(word.text, "*tea")) {
            place++;
            hs_word_next(&in->cursor, &word);
        } else if (place == INSIDE) {
            ok = read_setting(in);
        } else if (!holds_settings(in->cursor)) {
            skip_line(&in->cursor);
        } else if (with_strays) {
            ok = read_line(in);
        } else {
            in->settings->stray_line =
                in->settings->stray_line ? in->settings->stray_line : word.line;
            skip_line(&in->cursor);
        }
        if (!ok)
            return false;
    }
    return true;
}

static bool read_deck(hs_settings *settings, const char *name, const char *text, bool with_strays,
                      hs_error *error) {
    *settings = (hs_settings){0};
    reader in = {hs_cursor_make(text), settings, .error = error};
    return read_text(&in, with_strays) || hs_locate(error, name, in.line);
}

// The Fortran code reads the block alone and the C++ code the whole file, so the dialect decides
// what becomes of settings outside the block.
bool hs_settings_read(hs_settings *settings, const char *name, const char *text, hs_error *error) {
    if (!read_deck(settings, name, text, false, error))
        return false;
    const int stray_line = settings->stray_line;
    if (!stray_line || (settings->fortran_keys && settings->fortran_keys >= settings->cpp_keys))
        return true;
    free(settings->states);
    if (!read_deck(settings, name, text, true, error))
        return false;
    if (settings->cpp_keys > settings->fortran_keys)
        return true;
    hs_fail(error, HS_EXIT_INPUT,
            "this setting lies outside *tea ... *endtea; move it or remove it");
    return hs_locate(error, name, stray_line);
}
