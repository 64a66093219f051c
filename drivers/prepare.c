// Finds what is wrong with a run before it starts. Rank 0 alone reads the user's files, so they
// need not exist on other nodes.
#include "drivers/run.h"

#include "io/deck/lexer.h"
#include "io/fields/checkpoint.h"
#include "io/file.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

// ---- The problem

bool hs_run_pose(hs_run *run, int workers, hs_error *error) {
    hs_config *config = &run->config;
    hs_deck *deck = &config->deck;
    if (!hs_deck_parse(deck, run->options.deck, config->deck_text, &run->options.overrides, error))
        return false;
    int64_t mesh[3];
    hs_problem_mesh(&deck->problem, mesh);
    if (!hs_partition_make(&config->partition, deck->problem.dims, mesh, workers, run->options.grid,
                           error))
        return false;
    const hs_tuning *tuning = hs_driver_tuning(run->driver, run->options.reference_kernels);
    if (deck->method.cg_form == HS_CG_KEEP && !tuning->cg_can_keep)
        return hs_fail(error, HS_EXIT_INPUT, "--cg-form keep needs the tuned CPU kernels");
    config->estimate =
        hs_simulation_footprint(&deck->problem, &deck->method, &config->partition, tuning);
    return true;
}

static bool share_deck(hs_run *run, hs_error *error) {
    char **text = &run->config.deck_text;
    const bool reader = hs_job_rank() == 0;
    if (reader)
        *text = hs_file_read(run->options.deck, HS_MAX_DECK_BYTES, error);
    if (!hs_job_agree(!reader || *text, error))
        return false;
    size_t bytes = *text ? strlen(*text) + 1 : 0;
    hs_job_broadcast(&bytes, sizeof bytes);
    if (!reader)
        *text = hs_calloc(bytes, 1);
    hs_job_broadcast(*text, bytes);
    return true;
}

// A row in the user's own table comes before a published answer.
static bool find_answer(hs_run *run, hs_error *error) {
    const char *path = run->options.answer_table;
    const hs_deck *deck = &run->config.deck;
    hs_answer *answer = &run->config.answer;
    answer->U = NAN;
    if (hs_job_simulated())
        return true;
    char *table = path ? hs_file_read(path, HS_MAX_DECK_BYTES, error) : NULL;
    const bool ok = !path || (table && hs_answer_from_table(path, table, &deck->problem,
                                                            deck->steps, answer, error));
    free(table);
    if (ok && isnan(answer->U))
        hs_answer_find(&deck->problem, deck->steps, answer);
    return ok;
}

static bool inspect_restart(hs_run *run, hs_error *error) {
    const char *path = run->options.restart;
    hs_config *config = &run->config;
    hs_moment moment = {0};
    if (!path)
        return true;
    char *settings = NULL;
    if (!hs_checkpoint_inspect(path, &config->deck.problem, &moment, &settings, error))
        return false;
    const bool understood = hs_totals_parse(moment.progress, settings, &config->before);
    free(settings);
    free(moment.progress);
    config->before.step = moment.step;
    if (!understood)
        return hs_fail(error, HS_EXIT_INPUT, "%s is damaged: its account of the run is unreadable",
                       path);
    return moment.step <= config->deck.steps ||
           hs_fail(error, HS_EXIT_INPUT, "%s holds step %lld, but this run ends at step %lld", path,
                   (long long)moment.step, (long long)config->deck.steps);
}

static bool check_simulated_deck(const hs_deck *deck, hs_error *error) {
    if (deck->visit_frequency)
        return hs_fail(error, HS_EXIT_INPUT,
                       "a simulated run has no fields to write: remove visit_frequency");
    return deck->method.fixed_iterations ||
           hs_fail(error, HS_EXIT_INPUT,
                   "a simulated run has no values and so cannot converge: give --iterations");
}

static bool prepare_problem(hs_run *run, hs_error *error) {
    hs_config *config = &run->config;
    if (!share_deck(run, error))
        return false;
    const bool ok = hs_run_pose(run, hs_model_workers(&config->model), error) &&
                    (!hs_job_simulated() || check_simulated_deck(&config->deck, error)) &&
                    (hs_job_rank() > 0 || (find_answer(run, error) && inspect_restart(run, error)));
    if (!hs_job_agree(ok, error))
        return false;
    hs_job_broadcast(&config->before, sizeof config->before);
    hs_job_broadcast(&config->answer, sizeof config->answer);
    return true;
}

// ---- The machine

static bool open_gpu(hs_run *run, hs_error *error) {
    const char *device = run->options.device;
    double index = hs_job_gpu_turn();
    if (device &&
        !hs_read_number("--device", device, (hs_range){0, 9999, .whole = true}, &index, error))
        return false;
    run->kernels = run->driver->open_gpu((int)index, &run->gpu, error);
    run->config.model.same_gpu = device;
    run->config.gpu = *run->gpu.name ? run->gpu.name : NULL;
    if (run->kernels && device && index >= run->gpu.count)
        return hs_fail(error, HS_EXIT_INPUT,
                       "--device is %s, but the GPUs here are numbered 0 to %d", device,
                       run->gpu.count - 1);
    return run->kernels;
}

// The model knows nothing of these, so a run with one would only pass for what it is not.
static bool check_simulated_options(const hs_options *options, hs_error *error) {
    const hs_model *model = &options->model;
    const struct {
        bool given;
        const char *words;
    } refused[] = {
        {options->action == HS_DO_PROBE, "--probe"},
        {options->output || options->checkpoint_every || options->restart, "a file of fields"},
        {options->overrides.history, "--history"},
        {model->halo != HS_HALO_P2P && model->halo != HS_HALO_SHM, "a --halo but p2p or shm"},
        {model->threading == HS_THREADING_LOOP, "--threading loop"},
        {model->first_touch == HS_TOUCH_SERIAL, "--first-touch serial"},
        {!model->huge_pages, "--huge-pages off"},
        {options->reference_kernels || options->isa, "a choice of --kernels or --isa"},
    };
    for (size_t n = 0; n < sizeof refused / sizeof *refused; n++)
        if (refused[n].given)
            return hs_fail(error, HS_EXIT_INPUT, "%s cannot be simulated", refused[n].words);
    return true;
}

static bool open_kernels(hs_run *run, hs_error *error) {
    const hs_tuning *tuning = hs_driver_tuning(run->driver, run->options.reference_kernels);
    run->config.kernels = tuning->portable ? "reference" : "tuned";
    if (run->driver->modelled) {
        run->kernels = run->driver->modelled;
        run->config.kernels = run->kernels->name;
        return true;
    }
    if (run->driver->open_gpu)
        return open_gpu(run, error);
    run->kernels =
        tuning->portable ? hs_reference_kernels(error) : hs_cpu_kernels(run->options.isa, error);
    run->config.isa = run->kernels && !tuning->portable ? run->kernels->name : NULL;
    return run->kernels;
}

bool hs_run_prepare(hs_run *run, hs_error *error) {
    const hs_options *options = &run->options;
    hs_config *config = &run->config;
    const bool solving = options->action == HS_DO_SOLVE;
    if (hs_job_simulated() && !check_simulated_options(options, error))
        return false;
    if (!hs_job_agree(hs_driver_settle(run->driver, &config->model, error), error) ||
        (solving && !prepare_problem(run, error)) ||
        !hs_job_agree(open_kernels(run, error), error) ||
        (solving && !hs_job_agree(hs_run_check_memory(run, error), error)) ||
        !hs_model_open(&config->model, error))
        return false;
    if (config->gpu && !run->driver->threaded)
        hs_job_approach_gpu(run->gpu.bus_id);
    if (!solving)
        config->partition = hs_probe_partition(hs_model_workers(&config->model));
    config->variants = hs_options_variants(run->driver, &config->model);
    return hs_run_claim_outputs(run, error);
}
