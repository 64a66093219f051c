// Reads a command line by the table of options.
#include "drivers/option_table.h"

#include <getopt.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

// What getopt returns besides letters: for a word that is no option, and for the table's first row.
enum { POSITIONAL = 1, FIRST_ROW = 256 };

typedef struct {
    hs_options *options;
    bool cpp_flag, positional_deck;
    hs_error *error;
} parser;

static bool take(const parser *in, const hs_option *option, const char *text) {
    hs_options *options = in->options;
    if (option->action > options->action)
        options->action = option->action;
    hs_argument argument = {option, {'-', option->letter}, text, in->error};
    if (option->name)
        snprintf(argument.name, sizeof argument.name, "--%s", option->name);
    return !option->read || option->read(&argument, (char *)options + option->offset);
}

static bool take_deck(parser *in, const char *path) {
    in->positional_deck = true;
    return hs_option_deck(&(hs_argument){NULL, "the deck", path, in->error}, &in->options->deck);
}

// `word` is the option as it was typed.
static bool take_found(parser *in, int found, const char *word, const char *text) {
    const hs_option *option = &hs_option_table[found < FIRST_ROW ? 0 : found - FIRST_ROW];
    while (found < FIRST_ROW && option->letter != found)
        option++;
    in->cpp_flag |= option->cpp || (option->letter && word[1] != '-');
    return take(in, option, text);
}

static bool refuse_option(const char *word, hs_error *error) {
    char typed[64], meant[1024] = "";
    const char *start = word + strspn(word, "-"), *nearest = "";
    snprintf(typed, sizeof typed, "%.*s", (int)strcspn(start, "="), start);
    int completions = 0, least = INT_MAX;
    for (int k = 0; k < hs_option_count; k++) {
        const char *name = hs_option_table[k].name;
        if (name && !strncmp(name, typed, strlen(typed)))
            hs_append(meant, sizeof meant, "%s--%s", completions++ ? " or " : "", name);
        if (name && hs_edit_distance(typed, name) < least) {
            least = hs_edit_distance(typed, name);
            nearest = name;
        }
    }
    if (completions == 1 || least == 0)
        return hs_fail(error, HS_EXIT_INPUT, "--%s takes no value", typed);
    if (completions > 1)
        return hs_fail(error, HS_EXIT_INPUT, "'%s' may be short for %s", word, meant);
    return hs_fail(error, HS_EXIT_INPUT, "unknown option '%s'; the nearest is --%s (see --help)",
                   word, nearest);
}

static bool read_words(parser *in, int argc, char **argv, const char *letters,
                       const struct option *names) {
    optind = 0;
    for (const char *word = argv[1];; word = argv[optind]) {
        const int found = getopt_long_only(argc, argv, letters, names, NULL);
        if (found == -1)
            break;
        if (found == '?')
            return refuse_option(word, in->error);
        if (found == ':' || (found != POSITIONAL && optarg && optarg == argv[optind - 1] &&
                             !strncmp(optarg, "--", 2)))
            return hs_fail(in->error, HS_EXIT_INPUT, "%s needs a value", word);
        if (!(found == POSITIONAL ? take_deck(in, optarg) : take_found(in, found, word, optarg)))
            return false;
    }
    for (; optind < argc; optind++) // those after "--"
        if (!take_deck(in, argv[optind]))
            return false;
    return true;
}

static bool read_line(parser *in, int argc, char **argv) {
    // "-" hands over other words where they stand, and ":" tells a missing value from a bad name.
    char letters[128] = "-:";
    struct option *names = hs_calloc((size_t)hs_option_count + 1, sizeof *names), *next = names;
    for (int k = 0; k < hs_option_count; k++) {
        const hs_option *option = &hs_option_table[k];
        if (option->letter)
            hs_append(letters, sizeof letters, "%c%s", option->letter, option->read ? ":" : "");
        if (option->name)
            *next++ = (struct option){option->name, option->read != NULL, NULL, FIRST_ROW + k};
    }
    const bool ok = read_words(in, argc, argv, letters, names);
    free(names);
    return ok;
}

bool hs_options_parse(hs_options *options, int argc, char **argv, hs_error *error) {
    *options = (hs_options){0};
    parser in = {options, .error = error};
    for (const hs_option *option = hs_option_table; option < hs_option_table + hs_option_count;
         option++)
        if (option->fallback && !take(&in, option, option->fallback))
            return false;
    if (!read_line(&in, argc, argv))
        return false;

    if (!options->deck)
        options->deck = "tea.in";
    if (!options->log && options->action == HS_DO_SOLVE)
        options->log = "tea.out";
    // A script that was written for the C++ code searches its log. That code takes no bare deck.
    if (!options->overrides.log_style && in.cpp_flag && !in.positional_deck)
        options->overrides.log_style = 1 + HS_DIALECT_CPP;
    return true;
}
