#include "io/totals.h"

#include "io/json.h"

#include <math.h>
#include <string.h>

// On the 2-norm of a step's residual.
static double absolute(const hs_problem *problem, const hs_step *step, hs_tolerance tolerance) {
    const double copies = (double)hs_problem_copies(problem);
    return tolerance.eps *
           (tolerance.criterion == HS_RELATIVE ? step->initial_residual : sqrt(copies));
}

void hs_totals_add(hs_totals *totals, const hs_deck *deck, const hs_step *step) {
    const hs_method *method = &deck->method;
    totals->step++;
    totals->iterations += step->iterations;
    totals->error_bound += step->error_bound;
    totals->residual += step->residual;
    totals->capped_steps += step->outcome == HS_CAP_REACHED;
    totals->own_tolerance |= method->accuracy == 0 || totals->capped_steps;
    totals->fixed_work |= method->fixed_iterations > 0;

    const hs_tolerance own = {method->criterion, method->eps}, other = totals->loosest;
    const bool looser =
        own.criterion == other.criterion || other.eps == 0
            ? own.eps > other.eps
            : absolute(&deck->problem, step, own) > absolute(&deck->problem, step, other);
    if (looser && !method->fixed_iterations)
        totals->loosest = own;
}

char *hs_totals_text(const hs_totals *totals) {
    return dump(OBJECT(
        {"iterations", whole(totals->iterations)}, {"initial_energy", real(totals->initial_energy)},
        {"error_bound", real(totals->error_bound)}, {"residual", real(totals->residual)},
        {"criterion", text(hs_criterion_names[totals->loosest.criterion])},
        {"eps", real(totals->loosest.eps)}, {"capped_steps", whole(totals->capped_steps)},
        {"own_tolerance", json_boolean(totals->own_tolerance)},
        {"fixed_work", json_boolean(totals->fixed_work)}));
}

static hs_tolerance tolerance_in(const json_t *object) {
    const char *name = json_string_value(json_object_get(object, "criterion"));
    const bool absolute = name && !strcmp(name, hs_criterion_names[HS_ABSOLUTE]);
    return (hs_tolerance){absolute ? HS_ABSOLUTE : HS_RELATIVE,
                          json_number_value(json_object_get(object, "eps"))};
}

bool hs_totals_parse(const char *json, const char *settings, hs_totals *totals) {
    json_t *root = json_loads(json, 0, NULL);
    json_int_t iterations = 0;
    int fixed_work = 0;
    const bool ok =
        !json_unpack(root, "{s:I, s:F, s:F, s:F, s:b}", "iterations", &iterations, "initial_energy",
                     &totals->initial_energy, "error_bound", &totals->error_bound, "residual",
                     &totals->residual, "fixed_work", &fixed_work);
    totals->iterations = iterations;
    totals->fixed_work = fixed_work;
    totals->own_tolerance = !json_is_false(json_object_get(root, "own_tolerance"));
    totals->capped_steps = json_integer_value(json_object_get(root, "capped_steps"));
    json_t *plan = json_object_get(root, "eps") ? NULL : json_loads(settings, 0, NULL);
    totals->loosest = tolerance_in(plan ? json_object_get(plan, "method") : root);
    json_decref(plan);
    json_decref(root);
    return ok;
}
