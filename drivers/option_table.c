// To add an option: a member in hs_options, and a row here.
#include "drivers/option_table.h"

#include "solvers/method.h"

#include <limits.h>
#include <math.h>

static const char *const isa_names[] = {"baseline", "avx2", "avx512", NULL};
static const char *const kernels_names[] = {"tuned", "reference", NULL};
static const char *const on_off[] = {"on", "off", NULL};
static const char *const false_true[] = {"false", "true", NULL};
static const char *const staging_names[] = {
    [HS_BUFFERS_AUTO] = "auto", [HS_BUFFERS_HOST] = "true", [HS_BUFFERS_DEVICE] = "false", NULL};

static bool takes_preconditioner(hs_solver_id solver) {
    return hs_solver_takes(solver).preconditioner;
}

static bool takes_halo_depth(hs_solver_id solver) {
    return hs_solver_takes(solver).halo_depth;
}

static bool takes_inner_steps(hs_solver_id solver) {
    return hs_solver_takes(solver).inner_steps;
}

static bool takes_cg_form(hs_solver_id solver) {
    return hs_solver_takes(solver).cg_form;
}

// A row whose member is not of its reader's type does not compile.
// NOLINTBEGIN(bugprone-macro-parentheses): types and members cannot be put in parentheses.
#define MEMBER(name) (((hs_options *)NULL)->name)
#define INTO(name, type) .offset = _Generic(MEMBER(name), type : offsetof(hs_options, name))
#define INTO_ENUM(name)                                                                            \
    .offset = _Generic(MEMBER(name), int                                                           \
                       : offsetof(hs_options, name), unsigned                                      \
                       : offsetof(hs_options, name))
// NOLINTEND(bugprone-macro-parentheses)

#define WHOLE(name, most)                                                                          \
    .read = hs_option_whole, INTO(name, int64_t), .range = {1, most, .whole = true}
#define COUNT(name) WHOLE(name, HS_MAX_COUNT), .value = "N"
#define REAL(name, ...) .read = hs_option_real, INTO(name, double), .range = {__VA_ARGS__}
#define SHAPE(name) .read = hs_option_shape, INTO(name, int64_t *)
#define TEXT(name, reader) .read = (reader), INTO(name, const char *)
#define CHOICE(name, names) .read = hs_option_choice, INTO_ENUM(name), .choices = (names)
#define OVERRIDE(name, names) CHOICE(overrides.name, names), .shift = 1
#define SWITCH(name, names, on)                                                                    \
    .read = hs_option_switch, INTO(name, bool), .choices = (names), .when_true = (on)

// clang-format off
const hs_option hs_option_table[] = {
    {"cells", .heading = "Problem", .help = "the mesh",
     SHAPE(overrides.cells), .value = "NXxNY[xNZ]"},
    {"steps", .help = "time steps",
     COUNT(overrides.steps)},
    {"mirror", .help = "reflect the deck across its walls, for weak scaling",
     SHAPE(overrides.mirror), .value = "AxB[xC]"},
    {"noise", .help = "vary each cell's energy by up to this share",
     .read = hs_option_real_or_zero, INTO(overrides.noise, double), .range = {.high = 1}, .value = "SHARE"},

    {"solver", 's', .heading = "Method", .help = "how each step is solved",
     .read = hs_option_solver, INTO(overrides.solver, int), .choices = hs_solver_names, .shift = 1},
    {"preconditioner", .help = "the preconditioner",
     OVERRIDE(preconditioner, hs_preconditioner_names),
     .variant = true, .serves = takes_preconditioner},
    {"eps", .help = "tolerance on the residual's 2-norm",
     REAL(overrides.eps, .low = 0, .high = INFINITY, .open = true), .value = "E"},
    {"criterion", .help = "whether the tolerance is a share of the step's first residual",
     OVERRIDE(criterion, hs_criterion_names)},
    {"max-iters", .help = "give up after N iterations in a step",
     COUNT(overrides.max_iters)},
    {"iterations", .help = "fixed work: exactly N iterations a step",
     COUNT(overrides.fixed_iterations)},
    {"inner-steps", .help = "polynomial steps in an iteration",
     WHOLE(overrides.inner_steps, HS_MAX_INNER_STEPS), .value = "N",
     .variant = true, .serves = takes_inner_steps},
    {"halo-depth", .help = "steps between halo exchanges",
     WHOLE(overrides.halo_depth, HS_MAX_HALO_DEPTH), .value = "N",
     .variant = true, .serves = takes_halo_depth},
    {"cg-form", .help = "store A p, or compute it again",
     CHOICE(overrides.cg_form, hs_cg_form_names), .fallback = "auto",
     .variant = true, .serves = takes_cg_form},

    {"grid", .heading = "Model", .help = "the workers along each axis",
     .read = hs_option_grid, INTO(grid, int *), .value = "PXxPY[xPZ]",
     .variant = true},
    {"halo", .help = "how ranks exchange halos",
     CHOICE(model.halo, hs_halo_names), .fallback = "p2p",
     .variant = true, .needs = HS_WITH_MPI},
    {"threading", .help = "a box for each thread, or parallel loops",
     CHOICE(model.threading, hs_threading_names), .fallback = "spmd",
     .variant = true, .needs = HS_WITH_THREADS},
    {"sharing", .help = "how ranks hold the field for the long-range exchange",
     CHOICE(model.sharing, hs_sharing_names), .fallback = "replicate",
     .variant = true, .needs = HS_WITH_MPI},
    {"first-touch", .help = "which thread first writes a page, and so places it",
     CHOICE(model.first_touch, hs_first_touch_names), .fallback = "owner",
     .variant = true, .needs = HS_WITH_THREADS},
    {"huge-pages", .help = "ask for transparent huge pages",
     SWITCH(model.huge_pages, on_off, "on"), .fallback = "on",
     .variant = true, .needs = HS_ON_CPU},
    {"kernels", .help = "this CPU's own kernels, or the portable ones",
     SWITCH(reference_kernels, kernels_names, "reference"), .fallback = "tuned",
     .variant = true, .needs = HS_ON_CPU},
    {"isa", .help = "the vector instructions (default: the CPU's best)",
     TEXT(isa, hs_option_word), .choices = isa_names,
     .variant = true, .needs = HS_ON_CPU},
    {"gpu-buffers", .help = "where MPI finds a device's halos",
     CHOICE(model.gpu_buffers, hs_gpu_buffers_names), .fallback = "auto",
     .variant = true, .needs = HS_ON_DEVICE | HS_WITH_MPI},
    {"device", 'd', .help = "use device N (default: a node's workers take them in turn)",
     TEXT(device, hs_option_word), .value = "N", .needs = HS_ON_DEVICE},

    {"out", 'o', .heading = "Output", .help = "the log (default: tea.out)",
     TEXT(log, hs_option_text_path), .value = "FILE"},
    {"log-style", .help = "which TeaLeaf's lines the log has",
     OVERRIDE(log_style, hs_dialect_names)},
    {"profile", .help = "log the time in each phase",
     OVERRIDE(profile, false_true)},
    {"json", .help = "the record of the run; - is standard output",
     TEXT(record, hs_option_text_path), .value = "FILE"},
    {"history", .help = "record the residuals of the first step",
     SWITCH(overrides.history, on_off, "on"), .fallback = "off"},
    {"output", .help = "the fields",
     TEXT(output, hs_option_fields_path), .value = "FILE.h5"},
    {"checkpoint-every", .help = "save the fields every N steps",
     COUNT(checkpoint_every)},
    {"restart", .help = "resume from saved fields",
     TEXT(restart, hs_option_path), .value = "FILE.h5"},

    {"probe", .heading = "Instead of solving", .help = "measure the machine's ceilings",
     .action = HS_DO_PROBE},
    {"plan", .help = "check the input for so many workers, and print JSON",
     WHOLE(planned_workers, INT_MAX), .value = "WORKERS", .action = HS_DO_PLAN},
    {"describe", .help = "print the driver's solvers and options as JSON",
     .action = HS_DO_DESCRIBE},
    {"help", 'h', .help = "print this",
     .action = HS_DO_HELP},
    {"version", .help = "print the version",
     .action = HS_DO_VERSION},

    {"in", 'i', .heading = "As in TeaLeaf's C++ code", .help = "the deck",
     TEXT(deck, hs_option_deck), .value = "DECK", .cpp = true},
    {"file", 'f', .help = "the same",
     TEXT(deck, hs_option_deck), .value = "DECK", .cpp = true},
    {NULL, 'x', .help = "the cells along x",
     COUNT(overrides.cells[0]), .cpp = true},
    {NULL, 'y', .help = "the cells along y",
     COUNT(overrides.cells[1]), .cpp = true},
    {"problems", 'p', .help = "expected values, as lines of Nx Ny [Nz] steps U",
     TEXT(answer_table, hs_option_path), .value = "FILE", .cpp = true},
    {"staging-buffer", .help = "true is --gpu-buffers host, and false is device",
     CHOICE(model.gpu_buffers, staging_names), .cpp = true, .needs = HS_ON_DEVICE},
};
// clang-format on

const int hs_option_count = sizeof hs_option_table / sizeof *hs_option_table;
