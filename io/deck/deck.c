// From a deck's settings and the command line's to a problem and a method.
#include "io/deck/deck.h"

#include "io/deck/parse.h"
#include "io/file.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

const char *const hs_dialect_names[] = {"fortran", "cpp", NULL};

// Far beyond any memory, and small enough that no count of cells or bytes overflows.
static const double max_cells = 1e15;

typedef struct {
    hs_deck *deck;
    const hs_settings *settings;
    const hs_setting *slots;
    const hs_overrides *overrides;
    int line; // to blame for an error, or 0
    hs_error *error;
} builder;

#define REFUSE(b, at, ...) ((b)->line = (at), hs_fail((b)->error, HS_EXIT_INPUT, __VA_ARGS__))

static double value_or(const hs_setting *setting, double fallback) {
    return setting->key ? setting->value : fallback;
}

static int64_t count_or(int64_t override, const hs_setting *setting, int64_t fallback) {
    return override ? override : (int64_t)value_or(setting, (double)fallback);
}

static void add_note(hs_deck *deck, const char *start, const char *end) {
    hs_append(deck->note, sizeof deck->note, "%s%s%s", *deck->note ? "; " : "", start, end);
}

// ---- The mesh

static bool is_solid(const hs_state_settings *state) {
    return value_or(&state->slots[HS_SLOT_GEOMETRY], 0) >= HS_GEOMETRY_CUBOID;
}

static bool refuse_z(builder *b, const hs_setting *slots) {
    const hs_setting *bound = &slots[slots[HS_SLOT_LO + 2].key ? HS_SLOT_LO + 2 : HS_SLOT_HI + 2];
    return !bound->key || REFUSE(b, bound->line, "%s needs a 3D mesh, but the deck has no z_cells",
                                 bound->key->name);
}

static bool set_dims(builder *b) {
    bool solid = b->slots[HS_SLOT_CELLS + 2].key;
    for (int k = 1; k < b->settings->state_count; k++)
        solid = solid || is_solid(&b->settings->states[k]);
    if (solid && b->overrides->cells[0] && b->overrides->cells[1] && !b->overrides->cells[2])
        return REFUSE(b, 0, "the deck is 3D, so give its mesh as --cells NXxNYxNZ");
    b->deck->problem.dims = solid || b->overrides->cells[2] ? 3 : 2;
    if (b->deck->problem.dims == 3)
        return true;
    if (b->overrides->mirror[2] > 1)
        return REFUSE(b, 0, "the deck is 2D, so --mirror takes AxB");
    return refuse_z(b, b->slots);
}

static bool refuse_bounds(builder *b, const hs_setting *slots, int axis, double lo, double hi) {
    const int line = (int)hs_max(slots[HS_SLOT_LO + axis].line, slots[HS_SLOT_HI + axis].line);
    return REFUSE(b, line, "%s (%g) must be above %s (%g)", hs_slot_name(HS_SLOT_HI + axis), hi,
                  hs_slot_name(HS_SLOT_LO + axis), lo);
}

static bool set_mesh(builder *b) {
    hs_problem *problem = &b->deck->problem;
    double total = 1;
    for (int d = 0; d < 3; d++) {
        const bool used = d < problem->dims;
        problem->cells[d] =
            count_or(b->overrides->cells[d], &b->slots[HS_SLOT_CELLS + d], used ? 10 : 1);
        problem->mirror[d] = hs_max(b->overrides->mirror[d], 1);
        problem->lo[d] = value_or(&b->slots[HS_SLOT_LO + d], 0);
        problem->hi[d] = value_or(&b->slots[HS_SLOT_HI + d], used ? 100 : 1);
        if (problem->hi[d] <= problem->lo[d])
            return refuse_bounds(b, b->slots, d, problem->lo[d], problem->hi[d]);
        if (problem->cells[d] * problem->mirror[d] > HS_MAX_COUNT)
            return REFUSE(b, 0, "--mirror makes more than %d cells along an axis", HS_MAX_COUNT);
        total *= (double)(problem->cells[d] * problem->mirror[d]);
    }
    return total <= max_cells ||
           hs_fail(b->error, HS_EXIT_MACHINE,
                   "%.3g cells need more memory than there is: %.3g GB for each field", total,
                   total * sizeof(double) / 1e9);
}

// ---- States

static bool require(builder *b, int k, int slot, double *value) {
    const hs_state_settings *given = &b->settings->states[k];
    *value = given->slots[slot].value;
    return given->slots[slot].key ||
           REFUSE(b, given->line, "state %d has no %s", k + 1, hs_slot_name(slot));
}

static bool set_shape(builder *b, int k) {
    static const hs_shape shapes[] = {
        [HS_GEOMETRY_RECTANGLE] = HS_RECTANGLE, [HS_GEOMETRY_CUBOID] = HS_RECTANGLE,
        [HS_GEOMETRY_CIRCLE] = HS_CIRCLE,       [HS_GEOMETRY_CIRCULAR] = HS_CIRCLE,
        [HS_GEOMETRY_SPHERE] = HS_CIRCLE,       [HS_GEOMETRY_POINT] = HS_POINT};
    const hs_problem *problem = &b->deck->problem;
    const hs_setting *slots = b->settings->states[k].slots;
    hs_state *state = &problem->states[k];
    double geometry = 0;
    if (!require(b, k, HS_SLOT_GEOMETRY, &geometry) || (problem->dims == 2 && !refuse_z(b, slots)))
        return false;
    state->shape = shapes[(int)geometry];

    // In 3D a rectangle without bounds in z runs through the whole depth.
    const bool flat =
        problem->dims == 2 || (geometry == HS_GEOMETRY_RECTANGLE && !slots[HS_SLOT_LO + 2].key &&
                               !slots[HS_SLOT_HI + 2].key);
    state->lo[2] = problem->lo[2];
    state->hi[2] = problem->hi[2];
    for (int d = 0; d < (flat ? 2 : 3); d++) {
        if (!require(b, k, HS_SLOT_LO + d, &state->lo[d]))
            return false;
        state->hi[d] = state->lo[d];
        if (state->shape == HS_RECTANGLE && !require(b, k, HS_SLOT_HI + d, &state->hi[d]))
            return false;
        if (state->hi[d] < state->lo[d])
            return refuse_bounds(b, slots, d, state->lo[d], state->hi[d]);
    }
    return state->shape != HS_CIRCLE || require(b, k, HS_SLOT_RADIUS, &state->radius);
}

static bool set_states(builder *b) {
    hs_problem *problem = &b->deck->problem;
    const hs_state_settings *given = b->settings->states;
    problem->state_count = b->settings->state_count;
    if (!problem->state_count)
        return REFUSE(b, 0,
                      "the deck has no states; it needs at least 'state 1 density=... energy=...'");
    problem->states = hs_calloc((size_t)problem->state_count, sizeof *problem->states);
    for (int k = 0; k < problem->state_count; k++) {
        int next = k;
        while (!given[next].line)
            next++;
        if (next > k)
            return REFUSE(b, given[next].line, "there is a state %d but no state %d", next + 1,
                          k + 1);
        problem->states[k].energy = value_or(&given[k].slots[HS_SLOT_ENERGY], 0);
        if (!require(b, k, HS_SLOT_DENSITY, &problem->states[k].density) ||
            (k > 0 && !set_shape(b, k)))
            return false;
    }
    return true;
}

// ---- Time

// Older ports multiply the step by timestep_rise, up to max_timestep.
static bool check_constant_step(builder *b) {
    const hs_setting *rise = &b->slots[HS_SLOT_TIMESTEP_RISE],
                     *most = &b->slots[HS_SLOT_MAX_TIMESTEP];
    const double step = b->deck->problem.timestep;
    const double next = fmin(step * value_or(rise, 1), value_or(most, INFINITY));
    if (next > step)
        return REFUSE(b, rise->line,
                      "timestep_rise asks for a growing time step, which is not supported; remove "
                      "it, or set max_timestep to initial_timestep");
    const hs_setting *cause = value_or(most, INFINITY) < step ? most : rise;
    return next == step ||
           REFUSE(b, cause->line,
                  "%s asks for a time step below initial_timestep, which is not supported",
                  cause->key->name);
}

static bool set_time(builder *b) {
    const hs_setting *end_step = &b->slots[HS_SLOT_END_STEP],
                     *end_time = &b->slots[HS_SLOT_END_TIME];
    b->deck->problem.timestep = value_or(&b->slots[HS_SLOT_TIMESTEP], 0.1);
    b->deck->steps = b->overrides->steps;
    if (!check_constant_step(b))
        return false;
    if (b->deck->steps)
        return true;
    if (!end_step->key && !end_time->key)
        return REFUSE(b, 0, "the deck gives neither end_step nor end_time");

    // A quotient that rounding has pushed just past a whole number costs no extra step.
    const double quotient = value_or(end_time, INFINITY) / b->deck->problem.timestep;
    const double steps = fmin(fmax(ceil(quotient * (1 - 1e-12)), 1), value_or(end_step, INFINITY));
    if (steps > HS_MAX_COUNT)
        return REFUSE(b, end_time->line, "end_time is more than %d steps away", HS_MAX_COUNT);
    b->deck->steps = (int64_t)steps;
    return true;
}

// ---- The method

static bool choose(builder *b, int override, int slot, int *choice) {
    const hs_setting *setting = &b->slots[slot];
    *choice = override ? override - 1 : (int)value_or(setting, 0);
    if (override || !setting->key || !setting->key->refusal)
        return true;
    return REFUSE(b, setting->line, "%.*s %s", (int)strcspn(setting->key->name, "*"),
                  setting->key->name, setting->key->refusal);
}

// A deck's preconditioner is dropped, and not refused, if --solver names a solver that cannot take
// it; and for Jacobi, as in TeaLeaf.
static bool check_method(builder *b) {
    hs_method *method = &b->deck->method;
    if (hs_method_check(method, b->error))
        return true;
    if (b->overrides->preconditioner)
        return false;
    if (!b->overrides->solver && strcmp(hs_solver_names[method->solver], "jacobi") != 0) {
        b->line = b->slots[HS_SLOT_PRECONDITIONER].line;
        return false;
    }
    add_note(b->deck, "the deck's preconditioner does not apply to ",
             hs_solver_names[method->solver]);
    method->preconditioner = HS_NO_PRECONDITIONER;
    return hs_method_check(method, b->error);
}

// With a relative tolerance of 1 or more, every step would converge without an iteration.
static bool check_tolerance(builder *b) {
    const hs_method *method = &b->deck->method;
    return method->criterion == HS_ABSOLUTE || method->eps < 1 || method->fixed_iterations ||
           REFUSE(b, b->overrides->eps > 0 ? 0 : b->slots[HS_SLOT_EPS].line,
                  "a relative tolerance must be below 1, not %g", method->eps);
}

static bool set_method(builder *b) {
    const hs_overrides *over = b->overrides;
    const hs_setting *eps = &b->slots[HS_SLOT_EPS];
    int solver = 0, preconditioner = 0;
    if (!choose(b, over->solver, HS_SLOT_SOLVER, &solver) ||
        !choose(b, over->preconditioner, HS_SLOT_PRECONDITIONER, &preconditioner))
        return false;
    const hs_criterion criterion = eps->key && eps->key->cpp ? HS_ABSOLUTE : HS_RELATIVE;
    b->deck->method = (hs_method){
        .solver = solver,
        .preconditioner = preconditioner,
        .criterion = over->criterion ? (hs_criterion)(over->criterion - 1) : criterion,
        .eps = over->eps > 0 ? over->eps : value_or(eps, 1e-10),
        .accuracy = over->eps > 0 || eps->key || over->fixed_iterations ? 0 : 1e-6,
        .cg_form = over->cg_form,
        .history = over->history,
        .max_iters =
            over->fixed_iterations ? 0 : count_or(over->max_iters, &b->slots[HS_SLOT_MAX_ITERS], 0),
        .fixed_iterations = over->fixed_iterations,
        .inner_steps =
            (int)hs_max(count_or(over->inner_steps, &b->slots[HS_SLOT_INNER_STEPS], 0), 0),
        .halo_depth = (int)count_or(over->halo_depth, &b->slots[HS_SLOT_HALO_DEPTH], 0),
    };
    return check_tolerance(b) && check_method(b);
}

// ---- The whole

static void set_rest(builder *b) {
    hs_deck *deck = b->deck;
    const hs_settings *settings = b->settings;
    const hs_overrides *over = b->overrides;
    deck->problem.inverse_density = value_or(&b->slots[HS_SLOT_INVERSE_DENSITY], 0) != 0;
    deck->problem.exchange_fraction = value_or(&b->slots[HS_SLOT_EXCHANGE_FRACTION], 0);
    deck->problem.noise =
        over->noise != 0 ? fmax(over->noise, 0) : value_or(&b->slots[HS_SLOT_NOISE], 0);
    const hs_dialect own =
        settings->cpp_keys > settings->fortran_keys ? HS_DIALECT_CPP : HS_DIALECT_FORTRAN;
    deck->dialect = over->log_style ? (hs_dialect)(over->log_style - 1) : own;
    deck->summary_frequency = count_or(0, &b->slots[HS_SLOT_SUMMARY_FREQUENCY], 10);
    deck->visit_frequency = count_or(0, &b->slots[HS_SLOT_VISIT_FREQUENCY], 0);
    deck->test_problem = count_or(0, &b->slots[HS_SLOT_TEST_PROBLEM], 0);
    deck->profile =
        over->profile ? over->profile - 1 : value_or(&b->slots[HS_SLOT_PROFILE], 0) != 0;
    deck->print_true_residual = b->slots[HS_SLOT_TRUE_RESIDUAL].key;
    if (*settings->idle_keys)
        add_note(deck, "these keys change nothing here: ", settings->idle_keys);
    if (settings->stray_line) {
        add_note(deck, "settings outside *tea ... *endtea are ignored, ", "from line ");
        hs_append(deck->note, sizeof deck->note, "%d", settings->stray_line);
    }
}

bool hs_deck_parse(hs_deck *deck, const char *name, const char *text, const hs_overrides *overrides,
                   hs_error *error) {
    static const hs_overrides none;
    hs_settings settings;
    builder b = {deck, &settings, settings.slots, overrides ? overrides : &none, .error = error};
    *deck = (hs_deck){0};
    bool ok = hs_settings_read(&settings, name, text, error);
    if (ok) {
        set_rest(&b);
        ok = (set_dims(&b) && set_mesh(&b) && set_states(&b) && set_time(&b) && set_method(&b) &&
              hs_problem_check(&deck->problem, error)) ||
             hs_locate(error, name, b.line);
    }
    free(settings.states);
    if (!ok)
        hs_deck_free(deck);
    return ok;
}

bool hs_deck_load(hs_deck *deck, const char *path, const hs_overrides *overrides, hs_error *error) {
    char *text = hs_file_read(path, HS_MAX_DECK_BYTES, error);
    const bool ok = text && hs_deck_parse(deck, path, text, overrides, error);
    free(text);
    return ok;
}

void hs_deck_free(hs_deck *deck) {
    free(deck->problem.states);
    deck->problem.states = NULL;
}
