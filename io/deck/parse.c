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

static bool looks_numeric(const hs_word *word) {
    return *word->text && strchr("0123456789+-.,", word->text[0]);
}

typedef enum { NOT_A_TRUTH, IS_FALSE, IS_TRUE } truth;

static truth truth_of(const hs_word *word) {
    static const char *const pairs[][2] = {{"0", "1"},    {"false", "true"}, {".false.", ".true."},
                                           {"no", "yes"}, {"off", "on"},     {"f", "t"}};
    for (size_t k = 0; k < sizeof pairs / sizeof *pairs; k++)
        for (int value = 0; value < 2; value++)
            if (!word->starts_line && !strcmp(word->text, pairs[k][value]))
                return value ? IS_TRUE : IS_FALSE;
    return NOT_A_TRUTH;
}

static bool refuse_word(reader *in, const hs_word *word) {
    if (word->foreign)
        return hs_fail(in->error, HS_EXIT_INPUT,
                       "'%s' has a character outside ASCII, such as a typographic minus or quote",
                       word->text);
    if (looks_numeric(word))
        return hs_fail(in->error, HS_EXIT_INPUT, "the value '%s' follows no key that takes it",
                       word->text);
    return hs_fail(in->error, HS_EXIT_INPUT, "unknown key '%s'; the nearest is '%s'", word->text,
                   hs_key_nearest(word->text).text);
}

static bool could_be_value(const hs_word *word) {
    return *word->text && word->text[0] != '*' && !hs_key_find(word->text);
}

// Any other word is left, so that a mistyped key after an idle one is still an error.
static void skip_idle_value(reader *in, const hs_key *key) {
    const bool words = key->kind == HS_KEY_IDLE_WORDS;
    for (hs_word next = peek(in->cursor); could_be_value(&next); next = peek(in->cursor)) {
        if (!looks_numeric(&next) && !next.assigned && !truth_of(&next) &&
            !(words && !next.starts_line))
            return;
        hs_word_next(&in->cursor, &next);
    }
}

// TeaLeaf turns a flag on whatever its value, so a false one is refused where that matters to the
// solve. Elsewhere it cancels the setting, whose key becomes NULL.
static bool read_flag(reader *in, const char *name, hs_setting *setting) {
    const hs_key *key = setting->key;
    hs_word next = peek(in->cursor);
    setting->value = hs_key_flag(key, name);
    if (truth_of(&next))
        hs_word_next(&in->cursor, &next);
    if (truth_of(&next) != IS_FALSE)
        return true;
    setting->key = NULL;
    return key->refusal || key->slot == HS_SLOT_PROFILE || key->slot == HS_SLOT_TRUE_RESIDUAL ||
           hs_fail(in->error, HS_EXIT_INPUT,
                   "%s=%s is unclear, since TeaLeaf would turn it on; remove the key or the value",
                   name, next.text);
}

static bool read_value(reader *in, const char *name, hs_setting *setting) {
    const hs_key *key = setting->key;
    if (key->kind == HS_KEY_FLAG || key->kind == HS_KEY_SOLVER)
        return read_flag(in, name, setting);
    if (key->kind == HS_KEY_IDLE || key->kind == HS_KEY_IDLE_WORDS) {
        skip_idle_value(in, key);
        return true;
    }
    hs_word word;
    hs_word_next(&in->cursor, &word);
    if (!could_be_value(&word))
        return hs_fail(in->error, HS_EXIT_INPUT, "%s has no value", name);
    if (word.foreign)
        return refuse_word(in, &word);
    if (key->kind != HS_KEY_CHOICE)
        return hs_read_number(name, word.text, key->range, &setting->value, in->error);
    int choice = 0;
    const bool ok = hs_read_choice(name, word.text, key->choices, &choice, in->error);
    setting->value = choice;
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
    if (in->state && slot < HS_STATE_SLOTS) {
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
    // An unsupported key is noted too: the run starts only if another setting overrides it.
    if (slot == HS_SLOT_NONE || setting.key->refusal)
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
    if (word.starts_line || (setting.key->slot >= HS_STATE_SLOTS && !setting.key->of_state))
        in->state = NULL;
    in->settings->cpp_keys += setting.key->cpp;
    in->settings->fortran_keys += !strncmp(word.text, "tl_", 3);
    if (!read_value(in, word.text, &setting))
        return false;
    if (!setting.key)
        return true;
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
        hs_setting setting = {.key = hs_key_find(word.text)};
        if (!setting.key || !read_value(&trial, word.text, &setting))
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
