// Names a run's output files, and makes sure that writing them costs no other file and no other
// run.
#include "drivers/run.h"

#include "io/file.h"
#include "io/record.h"

#include <string.h>
#include <unistd.h>

static bool saves_fields(const hs_run *run) {
    return run->options.output || run->options.checkpoint_every || run->config.deck.visit_frequency;
}

static bool claim_if_free(hs_run *run, const char *path) {
    hs_error ignored;
    const char *restart = run->options.restart;
    return (access(path, F_OK) || (restart && hs_file_same(path, restart))) &&
           !hs_fields_foreign_xdmf(path) && hs_claim(&run->claims, path, &ignored);
}

// Without --output the fields go beside the log, so runs with their own logs do not collide. A run
// that asked for no fields still saves them on a signal, and takes the first free name for that.
static void name_fields(hs_run *run) {
    const char *log = hs_file_ordinary(run->options.log) ? run->options.log : "tea.out";
    const char *dot = strrchr(log, '.');
    const int stem = (int)(dot && !strchr(dot, '/') ? (size_t)(dot - log) : strlen(log));
    char *path = run->fields_path;
    snprintf(path, PATH_MAX, "%.*s%s", stem, log,
             run->config.deck.visit_frequency ? ".h5" : ".checkpoint.h5");
    for (int number = 2; !saves_fields(run) && !claim_if_free(run, path); number++)
        snprintf(path, PATH_MAX, "%.*s.checkpoint.%d.h5", stem, log, number);
}

static const char *fields_path(const hs_run *run) {
    return run->options.output ? run->options.output : run->fields_path;
}

static void create_fields(hs_run *run) {
    const hs_config *config = &run->config;
    if (hs_job_rank() == 0)
        name_fields(run);
    hs_job_broadcast(run->fields_path, sizeof run->fields_path);
    run->fields_settings = hs_record_plan(config, config->estimate.fields);
    run->fields = hs_fields_create(&(hs_fields_options){
        .path = fields_path(run),
        .named = run->options.output,
        .series = config->deck.visit_frequency > 0,
        .resumed = config->restart_path,
        .problem = &config->deck.problem,
        .settings = run->fields_settings,
    });
}

// The fields may replace the file that the run restarts from. No other two files may be one.
static bool claim_paths(hs_run *run, hs_error *error) {
    const hs_options *options = &run->options;
    const struct {
        const char *role, *path;
    } files[] = {
        {"the log", options->log},
        {"the record", options->record},
        {"the fields", run->fields ? fields_path(run) : NULL},
        {"the checkpoint", run->fields ? hs_fields_checkpoint_path(run->fields) : NULL},
        {"the restart file", options->restart},
        {"the deck", options->deck},
        {"the table of answers", options->answer_table},
    };
    enum { TEXTS = 2, WRITTEN = 4, HDF5 = 5, ALL = sizeof files / sizeof *files };
    for (int a = 0; a < WRITTEN; a++)
        for (int b = a < TEXTS ? a + 1 : HDF5; b < ALL; b++)
            if (files[a].path && files[b].path && hs_file_same(files[a].path, files[b].path))
                return hs_fail(error, HS_EXIT_INPUT, "%s cannot be both %s and %s", files[a].path,
                               files[a].role, files[b].role);
    for (int a = 0; a < WRITTEN; a++)
        if (!hs_claim(&run->claims, files[a].path, error))
            return false;
    return (!options->log || hs_log_check(options->log, error)) &&
           (!options->record || hs_record_check(options->record, error));
}

bool hs_run_claim_outputs(hs_run *run, hs_error *error) {
    const bool solving = run->options.action == HS_DO_SOLVE;
    if (solving)
        create_fields(run);
    if (!hs_job_agree(hs_job_rank() > 0 || claim_paths(run, error), error))
        return false;
    return !solving || !saves_fields(run) || hs_fields_check(run->fields, error);
}
