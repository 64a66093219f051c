#include "drivers/options.h"

#include "io/deck/lexer.h"

#include <getopt.h>
#include <limits.h>
#include <math.h>
#include <string.h>
#include <strings.h>

// Options that TeaLeaf's C++ code has as a letter are numbered by that letter.
enum {
    POSITIONAL = 1,
    DECK = 'i',
    DECK_TOO = 'f',
    LOG = 'o',
    TABLE = 'p',
    SOLVER = 's',
    X_CELLS = 'x',
    Y_CELLS = 'y',
    DEVICE = 'd',
    HELP = 'h',
    CELLS = 256,
    STEPS,
    MIRROR,
    NOISE,
    CG_FORM,
    HISTORY,
    KERNELS,
    PRECONDITIONER,
    EPS,
    CRITERION,
    MAX_ITERS,
    ITERATIONS,
    INNER_STEPS,
    HALO_DEPTH,
    GRID,
    HALO,
    THREADING,
    SHARING,
    FIRST_TOUCH,
    HUGE_PAGES,
    ISA,
    GPU_BUFFERS,
    STAGING,
    RECORD,
    OUTPUT,
    CHECKPOINT_EVERY,
    RESTART,
    PROBE,
    PLAN,
    VERSION,
};

// "-" hands over the deck in its place, and ":" tells a missing value from an unknown option.
static const char letters[] = "-:i:f:o:p:s:x:y:d:h";

static const char *const isa_names[] = {"baseline", "avx2", "avx512", NULL};
static const char *const kernels_names[] = {"tuned", "reference", NULL};
static const char *const switch_names[] = {"on", "off", NULL};
static const char *const staging_names[] = {
    [HS_BUFFERS_AUTO] = "auto", [HS_BUFFERS_HOST] = "true", [HS_BUFFERS_DEVICE] = "false", NULL};

typedef struct {
    int id;
    const char *name, *value, *help;
    const char *const *choices; // in place of `value`
    const char *heading;        // of the group that this option opens
} option_row;

// clang-format off
static const option_row rows[] = {
    {CELLS, "cells", "NXxNY[xNZ]", "the mesh", .heading = "Problem"},
    {STEPS, "steps", "N", .help = "time steps"},
    {MIRROR, "mirror", "AxB[xC]", .help = "reflect the deck across its walls, for weak scaling"},
    {NOISE, "noise", "SHARE", .help = "vary each cell's energy by up to this share"},
    {SOLVER, "solver", .choices = hs_solver_names, .heading = "Method"},
    {PRECONDITIONER, "preconditioner", .choices = hs_preconditioner_names},
    {EPS, "eps", "E", .help = "tolerance on the residual's 2-norm"},
    {CRITERION, "criterion", .choices = hs_criterion_names},
    {MAX_ITERS, "max-iters", "N", .help = "give up after N iterations in a step"},
    {ITERATIONS, "iterations", "N", .help = "fixed work: exactly N iterations a step"},
    {INNER_STEPS, "inner-steps", "N", .help = "polynomial steps in an iteration of ppcg"},
    {HALO_DEPTH, "halo-depth", "N", .help = "steps an exchange in jacobi, chebyshev and ppcg"},
    {CG_FORM, "cg-form", .choices = hs_cg_form_names},
    {HISTORY, "history", .choices = switch_names},
    {GRID, "grid", "PXxPY[xPZ]", "worker grid (default: the least halo)", .heading = "Model"},
    {HALO, "halo", .choices = hs_halo_names},
    {THREADING, "threading", .choices = hs_threading_names},
    {SHARING, "sharing", .choices = hs_sharing_names},
    {FIRST_TOUCH, "first-touch", .choices = hs_first_touch_names},
    {HUGE_PAGES, "huge-pages", .choices = switch_names},
    {KERNELS, "kernels", .choices = kernels_names},
    {ISA, "isa", .choices = isa_names},
    {GPU_BUFFERS, "gpu-buffers", .choices = hs_gpu_buffers_names},
    {DEVICE, "device", "N", .help = "use GPU N (default: by rank within the node)"},
    {LOG, "out", "FILE", "the log (default: tea.out)", .heading = "Files"},
    {RECORD, "json", "FILE", .help = "the record of the run; - is standard output"},
    {OUTPUT, "output", "FILE.h5", .help = "the fields"},
    {CHECKPOINT_EVERY, "checkpoint-every", "N", .help = "save the fields every N steps"},
    {RESTART, "restart", "FILE.h5", .help = "resume from saved fields"},
    {PROBE, "probe", NULL, "measure the machine's ceilings", .heading = "Instead of solving"},
    {PLAN, "plan", "WORKERS", .help = "check the input for so many workers, and print JSON"},
    {HELP, "help", .help = "print this"},
    {VERSION, "version", .help = "print the version"},
    {DECK, "in", "DECK", "also -i, -f and --file", .heading = "As in TeaLeaf's C++ code (and -o, -s, -d, -h, -x NX -y NY)"},
    {DECK_TOO, "file", .value = "DECK"},
    {TABLE, "problems", "FILE", .help = "also -p: expected values, as lines of Nx Ny steps U"},
    {STAGING, "staging-buffer", .choices = staging_names},
};
// clang-format on

enum { ROW_COUNT = sizeof rows / sizeof *rows };

void hs_options_help(FILE *stream, const char *driver) {
    fprintf(stream,
            "Usage: heatscale-%s [DECK] [options]\n"
            "Solves the heat-conduction problem in DECK (default: tea.in) and checks the answer.\n"
            "Options override the deck. Threads come from OMP_NUM_THREADS.\n",
            driver);
    for (const option_row *row = rows; row < rows + ROW_COUNT; row++) {
        char usage[128] = "";
        hs_append(usage, sizeof usage, "--%s %s", row->name, row->value ? row->value : "");
        for (int k = 0; row->choices && row->choices[k]; k++)
            hs_append(usage, sizeof usage, "%s%s", k ? "|" : "", row->choices[k]);
        if (row->heading)
            fprintf(stream, "\n%s:\n", row->heading);
        if (row->help)
            fprintf(stream, "  %-23s%s\n", usage, row->help);
        else if (row->choices)
            fprintf(stream, "  %s\n", usage);
    }
    fputs("\nExit status: 0 good, 1 not converged or wrong, 2 bad input, 3 machine fault, "
          "4 interrupted.\n",
          stream);
}

// ---- Values

typedef struct {
    char name[32]; // with its dashes
    const char *text;
    hs_error *error;
} argument;

static bool read_count(const argument *arg, int64_t most, int64_t *count) {
    const hs_range range = {1, (double)most, .whole = true};
    double value = 0;
    if (!hs_read_number(arg->name, arg->text, range, &value, arg->error))
        return false;
    *count = (int64_t)value;
    return true;
}

static bool read_shape(const argument *arg, int64_t shape[3]) {
    argument part = *arg;
    const char *rest = arg->text;
    int count = 0;
    shape[2] = 0;
    for (bool more = true; more && count < 3; count++) {
        char number[32];
        const size_t length = strcspn(rest, "xX");
        snprintf(number, sizeof number, "%.*s", (int)length, rest);
        part.text = number;
        if (!read_count(&part, HS_MAX_COUNT, &shape[count]))
            break;
        more = rest[length];
        rest += length + more;
        if (!more && count > 0)
            return true;
    }
    return hs_fail(arg->error, HS_EXIT_INPUT,
                   "%s takes two or three whole numbers from 1 to %d, like 4x2 or 4x2x2, not '%s'",
                   arg->name, HS_MAX_COUNT, arg->text);
}

static bool read_grid(const argument *arg, int grid[3]) {
    int64_t shape[3] = {0};
    if (!read_shape(arg, shape))
        return false;
    for (int d = 0; d < 3; d++)
        grid[d] = (int)hs_max(shape[d], 1);
    return true;
}

static bool read_path(const argument *arg, const char **path) {
    *path = arg->text;
    return **path || hs_fail(arg->error, HS_EXIT_INPUT, "%s needs a file name", arg->name);
}

// --out is one slip away from --output, and the log would take the place of saved fields.
static bool read_text_path(const argument *arg, const char **path) {
    static const char *const endings[] = {".h5", ".hdf5", ".xdmf"};
    const char *dot = strrchr(arg->text, '.');
    for (size_t k = 0; dot && k < sizeof endings / sizeof *endings; k++)
        if (!strcasecmp(dot, endings[k]))
            return hs_fail(arg->error, HS_EXIT_INPUT,
                           "%s writes text, but %s is a name for the fields, which --output writes",
                           arg->name, arg->text);
    return read_path(arg, path);
}

static bool read_fields_path(const argument *arg, const char **path) {
    if (!strcmp(arg->text, "-"))
        return hs_fail(arg->error, HS_EXIT_INPUT, "%s needs a file: HDF5 cannot be streamed",
                       arg->name);
    return read_path(arg, path);
}

static bool read_deck(const argument *arg, const char **deck) {
    if (*deck)
        return hs_fail(arg->error, HS_EXIT_INPUT, "give one deck, not both '%s' and '%s'", *deck,
                       arg->text);
    return read_path(arg, deck);
}

static void take_choice(hs_options *options, int id, int choice) {
    switch (id) {
    // clang-format off
    case SOLVER:         options->overrides.solver = 1 + choice; break;
    case PRECONDITIONER: options->overrides.preconditioner = 1 + choice; break;
    case CRITERION:      options->overrides.criterion = 1 + choice; break;
    case CG_FORM:        options->overrides.cg_form = choice; break;
    case HISTORY:        options->overrides.history = choice == 0; break;
    case KERNELS:        options->reference_kernels = choice == 1; break;
    case HALO:           options->model.halo = choice; break;
    case THREADING:      options->model.threading = choice; break;
    case SHARING:        options->model.sharing = choice; break;
    case FIRST_TOUCH:    options->model.first_touch = choice; break;
    case HUGE_PAGES:     options->model.huge_pages = choice == 0; break;
    case ISA:            options->isa = isa_names[choice]; break;
    default:             options->model.gpu_buffers = choice;
        // clang-format on
    }
}

static bool take_value(hs_options *options, int id, const argument *arg) {
    const hs_range positive = {0, INFINITY, .open = true};
    hs_overrides *over = &options->overrides;
    switch (id) {
    // clang-format off
    case CELLS:            return read_shape(arg, over->cells);
    case X_CELLS:          return read_count(arg, HS_MAX_COUNT, &over->cells[0]);
    case Y_CELLS:          return read_count(arg, HS_MAX_COUNT, &over->cells[1]);
    case MIRROR:           return read_shape(arg, over->mirror);
    case GRID:             return read_grid(arg, options->grid);
    case STEPS:            return read_count(arg, HS_MAX_COUNT, &over->steps);
    case MAX_ITERS:        return read_count(arg, HS_MAX_COUNT, &over->max_iters);
    case ITERATIONS:       return read_count(arg, HS_MAX_COUNT, &over->fixed_iterations);
    case INNER_STEPS:      return read_count(arg, HS_MAX_INNER_STEPS, &over->inner_steps);
    case HALO_DEPTH:       return read_count(arg, HS_MAX_HALO_DEPTH, &over->halo_depth);
    case CHECKPOINT_EVERY: return read_count(arg, HS_MAX_COUNT, &options->checkpoint_every);
    case PLAN:             return read_count(arg, INT_MAX, &options->planned_workers);
    case EPS:              return hs_read_number(arg->name, arg->text, positive, &over->eps, arg->error);
    case NOISE:            return hs_read_number(arg->name, arg->text, (hs_range){0, 1, .open = true}, &over->noise, arg->error);
    case LOG:              return read_text_path(arg, &options->log);
    case RECORD:           return read_text_path(arg, &options->record);
    case OUTPUT:           return read_fields_path(arg, &options->output);
    case RESTART:          return read_path(arg, &options->restart);
    case TABLE:            return read_path(arg, &options->answer_table);
    case DEVICE:           options->device = arg->text; return true;
    default:               return read_deck(arg, &options->deck);
        // clang-format on
    }
}

static bool take(hs_options *options, int id, const char *text, hs_error *error) {
    static const int action_ids[] = {
        [HS_DO_PROBE] = PROBE, [HS_DO_PLAN] = PLAN, [HS_DO_HELP] = HELP, [HS_DO_VERSION] = VERSION};
    for (hs_action action = options->action + 1; action <= HS_DO_VERSION; action++)
        if (id == action_ids[action])
            options->action = action;

    const option_row *row = rows;
    while (row < rows + ROW_COUNT && row->id != (id == POSITIONAL ? DECK : id))
        row++;
    argument arg = {{'-', (char)id}, text, error};
    if (row == rows + ROW_COUNT)
        return take_value(options, id, &arg);
    snprintf(arg.name, sizeof arg.name, "--%s", row->name);
    if (!row->choices)
        return !row->value || take_value(options, id, &arg);
    int choice = 0;
    if (id == SOLVER && !strcasecmp(text, "cheby"))
        text = hs_solver_names[HS_CHEBYSHEV];
    if (!hs_read_choice(arg.name, text, row->choices, &choice, error))
        return false;
    take_choice(options, id, choice);
    return true;
}

// ---- The whole line

// The options that start with `start`. Returns their number.
static int list_completions(const char *start, char *list, size_t size) {
    int count = 0;
    for (const option_row *row = rows; row < rows + ROW_COUNT; row++)
        if (!strncmp(row->name, start, strlen(start)))
            hs_append(list, size, "%s--%s", count++ ? " or " : "", row->name);
    return count;
}

static bool refuse_option(const char *word, hs_error *error) {
    char name[64], meant[512] = "";
    const char *start = word + strspn(word, "-");
    snprintf(name, sizeof name, "%.*s", (int)strcspn(start, "="), start);
    const char *nearest = rows[0].name;
    for (const option_row *row = rows; row < rows + ROW_COUNT; row++)
        if (hs_edit_distance(name, row->name) < hs_edit_distance(name, nearest))
            nearest = row->name;
    const int completions = list_completions(name, meant, sizeof meant);
    if (completions == 1 || !strcmp(name, nearest))
        return hs_fail(error, HS_EXIT_INPUT, "--%s takes no value", name);
    if (completions > 1)
        return hs_fail(error, HS_EXIT_INPUT, "'%s' may be short for %s", word, meant);
    return hs_fail(error, HS_EXIT_INPUT, "unknown option '%s'; the nearest is --%s (see --help)",
                   word, nearest);
}

static void fill_defaults(hs_options *options) {
    if (!options->deck)
        options->deck = "tea.in";
    if (!options->log && options->action == HS_DO_SOLVE)
        options->log = "tea.out";
    if (options->log && !strcmp(options->log, "-"))
        options->log = "/dev/stdout";
    if (options->record && !strcmp(options->record, "-"))
        options->record = "/dev/stdout";
}

bool hs_options_parse(hs_options *options, int argc, char **argv, hs_error *error) {
    struct option table[ROW_COUNT + 1] = {0};
    for (int k = 0; k < ROW_COUNT; k++)
        table[k] =
            (struct option){rows[k].name, rows[k].value || rows[k].choices, NULL, rows[k].id};
    *options = (hs_options){.model.huge_pages = true};

    optind = 0;
    for (int id; (id = getopt_long_only(argc, argv, letters, table, NULL)) != -1;) {
        if (id == '?')
            return refuse_option(argv[optind - 1], error);
        if (id == ':' || (optarg && optarg == argv[optind - 1] && !strncmp(optarg, "--", 2)))
            return hs_fail(error, HS_EXIT_INPUT, "%s needs a value",
                           argv[optind - 1 - (id != ':')]);
        if (!take(options, id, optarg, error))
            return false;
    }
    for (; optind < argc; optind++)
        if (!take(options, POSITIONAL, argv[optind], error))
            return false;
    fill_defaults(options);
    return true;
}
