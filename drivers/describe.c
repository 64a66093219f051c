// The table of options in words, for --help, and as JSON, for --describe and the record.
#include "drivers/option_table.h"

#include "io/build.h"
#include "io/json.h"

#include <string.h>

static unsigned traits_of(const hs_driver *driver) {
    return (driver->without_mpi ? 0 : HS_WITH_MPI) | (driver->threaded ? HS_WITH_THREADS : 0) |
           (driver->open_gpu ? HS_ON_DEVICE : HS_ON_CPU);
}

static bool has_use(const hs_driver *driver, const hs_option *option) {
    return (traits_of(driver) & option->needs) == option->needs;
}

// ---- For people

static void print_option(FILE *stream, const hs_driver *driver, const hs_option *option) {
    enum { USAGE_COLUMNS = 27 };
    char usage[256] = "", remarks[256] = "";
    if (option->letter)
        hs_append(usage, sizeof usage, "-%c%s", option->letter, option->name ? ", " : "");
    if (option->name)
        hs_append(usage, sizeof usage, "--%s", option->name);
    if (option->value)
        hs_append(usage, sizeof usage, " %s", option->value);
    for (int k = 0; option->choices && option->choices[k]; k++)
        hs_append(usage, sizeof usage, "%c%s", k ? '|' : ' ', option->choices[k]);

    for (int s = 0; option->serves && hs_solver_names[s]; s++)
        if (option->serves(s))
            hs_append(remarks, sizeof remarks, "%s%s", *remarks ? ", " : "", hs_solver_names[s]);
    if (option->fallback && has_use(driver, option))
        hs_append(remarks, sizeof remarks, "%sdefault: %s", *remarks ? "; " : "", option->fallback);

    if (strlen(usage) >= USAGE_COLUMNS) {
        fprintf(stream, "  %s\n", usage);
        *usage = '\0';
    }
    fprintf(stream, "  %-*s", USAGE_COLUMNS, usage);
    if (!has_use(driver, option))
        fputs("(no effect on this driver)\n", stream);
    else
        fprintf(stream, *remarks ? "%s (%s)\n" : "%s%s\n", option->help, remarks);
}

void hs_options_help(FILE *stream, const hs_driver *driver) {
    fprintf(stream,
            "Usage: heatscale-%s [DECK] [options]\n"
            "Solves the heat-conduction problem in DECK (default: tea.in) and checks the answer.\n"
            "Options override the deck.%s\n",
            driver->name, driver->threaded ? " Threads come from OMP_NUM_THREADS." : "");
    for (int k = 0; k < hs_option_count; k++) {
        if (hs_option_table[k].heading)
            fprintf(stream, "\n%s:\n", hs_option_table[k].heading);
        print_option(stream, driver, &hs_option_table[k]);
    }
    fputs("\nExit status: 0 good, 1 not converged or wrong, 2 bad input, 3 machine fault, "
          "4 interrupted.\n",
          stream);
}

// ---- For programs

static json_t *list(const char *const *names) {
    json_t *array = json_array();
    for (; *names; names++)
        json_array_append_new(array, json_string(*names));
    return array;
}

static json_t *solvers_served(const hs_option *option) {
    json_t *array = json_array();
    for (int s = 0; hs_solver_names[s]; s++)
        if (!option->serves || option->serves(s))
            json_array_append_new(array, json_string(hs_solver_names[s]));
    return array;
}

static json_t *describe_option(const hs_driver *driver, const hs_option *option) {
    return OBJECT({"help", text(option->help)}, {"value", text(option->value)},
                  {"choices", option->choices ? list(option->choices) : json_null()},
                  {"default", text(option->fallback)}, {"variant", json_boolean(option->variant)},
                  {"used", json_boolean(has_use(driver, option))},
                  {"solvers", solvers_served(option)});
}

void hs_options_describe(FILE *stream, const hs_driver *driver) {
    json_t *options = json_object();
    for (int k = 0; k < hs_option_count; k++)
        if (hs_option_table[k].name)
            json_object_set_new(options, hs_option_table[k].name,
                                describe_option(driver, &hs_option_table[k]));
    const unsigned traits = traits_of(driver);
    char *json = dump(OBJECT({"driver", text(driver->name)}, {"version", text(hs_build_version)},
                             {"mpi", json_boolean(traits & HS_WITH_MPI)},
                             {"threaded", json_boolean(traits & HS_WITH_THREADS)},
                             {"device", json_boolean(traits & HS_ON_DEVICE)},
                             {"cpu_device", json_boolean(driver->device_may_be_cpu)},
                             {"solvers", list(hs_solver_names)}, {"options", options}));
    fputs(json, stream);
    free(json);
}

// The member of `model` that an option sets, or NULL.
static const void *member_of(const hs_model *model, const hs_option *option) {
    const size_t start = offsetof(hs_options, model);
    const bool inside =
        option->read && option->offset >= start && option->offset < start + sizeof *model;
    return inside ? (const char *)model + (option->offset - start) : NULL;
}

json_t *hs_options_variants(const hs_driver *driver, const hs_model *model) {
    json_t *variants = json_object();
    for (int k = 0; k < hs_option_count; k++) {
        const hs_option *option = &hs_option_table[k];
        const void *value = member_of(model, option);
        if (!value || !option->variant || !option->choices)
            continue;
        char key[64];
        snprintf(key, sizeof key, "%s", option->name);
        for (char *dash = key; (dash = strchr(dash, '-'));)
            *dash = '_';
        json_object_set_new(variants, key,
                            !has_use(driver, option) ? json_null()
                            : option->when_true      ? json_boolean(*(const bool *)value)
                                                     : text(option->choices[*(const int *)value]));
    }
    return variants;
}
