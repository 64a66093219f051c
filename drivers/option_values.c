// The kinds of value that options take.
#include "drivers/option_table.h"

#include <string.h>
#include <strings.h>

// ---- Numbers

bool hs_option_real(const hs_argument *argument, void *place) {
    return hs_read_number(argument->name, argument->text, argument->option->range, place,
                          argument->error);
}

// An override of 0 leaves the deck's value, so a 0 that the user gives is stored as HS_GIVEN_ZERO.
bool hs_option_real_or_zero(const hs_argument *argument, void *place) {
    double *value = place;
    if (!hs_option_real(argument, value))
        return false;
    *value = *value == 0 ? HS_GIVEN_ZERO : *value;
    return true;
}

bool hs_option_whole(const hs_argument *argument, void *place) {
    double value = 0;
    if (!hs_option_real(argument, &value))
        return false;
    *(int64_t *)place = (int64_t)value;
    return true;
}

bool hs_option_shape(const hs_argument *argument, void *place) {
    const hs_range range = {1, HS_MAX_COUNT, .whole = true};
    const char *rest = argument->text;
    int64_t *shape = place;
    shape[2] = 0;
    bool more = true;
    for (int axis = 0; more && axis < 3; axis++) {
        char number[32];
        double value = 0;
        const size_t length = strcspn(rest, "xX");
        snprintf(number, sizeof number, "%.*s", (int)length, rest);
        if (!hs_read_number(argument->name, number, range, &value, argument->error))
            break;
        shape[axis] = (int64_t)value;
        more = rest[length];
        rest += length + more;
        if (!more && axis > 0)
            return true;
    }
    return hs_fail(argument->error, HS_EXIT_INPUT,
                   "%s takes two or three whole numbers from 1 to %d, like 4x2 or 4x2x2, not '%s'",
                   argument->name, HS_MAX_COUNT, argument->text);
}

bool hs_option_grid(const hs_argument *argument, void *place) {
    int64_t shape[3] = {0};
    if (!hs_option_shape(argument, shape))
        return false;
    for (int d = 0; d < 3; d++)
        ((int *)place)[d] = (int)hs_max(shape[d], 1);
    return true;
}

// ---- Choices

static bool find_choice(const hs_argument *argument, int *index) {
    return hs_read_choice(argument->name, argument->text, argument->option->choices, index,
                          argument->error);
}

bool hs_option_choice(const hs_argument *argument, void *place) {
    int index = 0;
    if (!find_choice(argument, &index))
        return false;
    *(int *)place = index + argument->option->shift;
    return true;
}

// Also takes the name that TeaLeaf's C++ code has for Chebyshev.
bool hs_option_solver(const hs_argument *argument, void *place) {
    hs_argument renamed = *argument;
    if (!strcasecmp(argument->text, "cheby"))
        renamed.text = "chebyshev";
    return hs_option_choice(&renamed, place);
}

bool hs_option_switch(const hs_argument *argument, void *place) {
    int index = 0;
    *(bool *)place = !strcasecmp(argument->text, argument->option->when_true);
    return find_choice(argument, &index);
}

bool hs_option_word(const hs_argument *argument, void *place) {
    const char *const *choices = argument->option->choices;
    int index = 0;
    if (choices && !find_choice(argument, &index))
        return false;
    *(const char **)place = choices ? choices[index] : argument->text;
    return true;
}

// ---- Files

bool hs_option_path(const hs_argument *argument, void *place) {
    *(const char **)place = argument->text;
    return *argument->text ||
           hs_fail(argument->error, HS_EXIT_INPUT, "%s needs a file name", argument->name);
}

bool hs_option_deck(const hs_argument *argument, void *place) {
    const char *earlier = *(const char **)place;
    if (earlier)
        return hs_fail(argument->error, HS_EXIT_INPUT, "give one deck, not both '%s' and '%s'",
                       earlier, argument->text);
    return hs_option_path(argument, place);
}

// --out is easily typed for --output, and the log would then replace saved fields.
bool hs_option_text_path(const hs_argument *argument, void *place) {
    static const char *const endings[] = {".h5", ".hdf5", ".xdmf"};
    const char *dot = strrchr(argument->text, '.');
    for (size_t k = 0; dot && k < sizeof endings / sizeof *endings; k++)
        if (!strcasecmp(dot, endings[k]))
            return hs_fail(argument->error, HS_EXIT_INPUT,
                           "%s writes text, but %s is a name for the fields, which --output writes",
                           argument->name, argument->text);
    hs_argument named = *argument;
    if (!strcmp(named.text, "-"))
        named.text = "/dev/stdout";
    return hs_option_path(&named, place);
}

bool hs_option_fields_path(const hs_argument *argument, void *place) {
    if (!strcmp(argument->text, "-"))
        return hs_fail(argument->error, HS_EXIT_INPUT, "%s needs a file: HDF5 cannot be streamed",
                       argument->name);
    return hs_option_path(argument, place);
}
