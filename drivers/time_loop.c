// The time loop, as each worker runs it. Only the set-up and the steps count as solve time.
#include "drivers/run.h"

#include "io/fields/checkpoint.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>

// A signal handler can reach only a global.
static atomic_bool signalled;

static void note_signal(int number) {
    (void)number;
    signalled = true;
}

void hs_run_catch_signals(void) {
    const struct sigaction action = {.sa_handler = note_signal, .sa_flags = SA_RESTART};
    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGUSR1, &action, NULL);
}

// All workers hold the same totals and flags.
typedef struct {
    hs_run *run;
    hs_comm *comm;
    bool leader; // worker 0
    hs_simulation *simulation;
    hs_totals totals;
    bool sound, interrupted; // as of the latest step
    double setup_time, output_time;
    hs_error error;
} worker;

static bool due(int64_t step, int64_t frequency) {
    return frequency > 0 && step % frequency == 0;
}

static const char *bus_id(const hs_run *run, const hs_comm *comm) {
    if (hs_comm_own_gpu(comm))
        return hs_comm_own_gpu(comm);
    return run->config.gpu ? run->gpu.bus_id : NULL;
}

static void introduce(hs_run *run, hs_comm *comm) {
    const hs_placement placement =
        hs_placement_collect(comm, bus_id(run, comm), run->gpu.cache_bytes);
    if (hs_comm_worker(comm) == 0) {
        run->result.placement = placement;
        hs_log_header(&run->log, &run->config, &run->result);
    }
}

static hs_summary summarise(worker *self) {
    const hs_summary summary = hs_simulation_summary(self->simulation);
    if (self->leader) {
        self->run->result.summary = summary;
        hs_log_summary(&self->run->log, &self->run->config, &self->run->result);
    }
    return summary;
}

// Also lines the workers up, so that none counts another's logging as waiting.
static bool log_is_sound(worker *self) {
    double failed = self->leader && !hs_log_flush(&self->run->log, &self->error);
    hs_reduce(self->comm, HS_MAX, &failed, 1);
    return failed == 0;
}

static bool save(worker *self, bool output, bool checkpoint) {
    if (!output && !checkpoint)
        return true;
    hs_run *run = self->run;
    hs_timing_start(self->comm, HS_PHASE_IO);
    const hs_moment moment = {self->totals.step,
                              (double)self->totals.step * run->config.deck.problem.timestep,
                              hs_totals_text(&self->totals)};
    const bool ok = (!output || hs_fields_write(run->fields, self->comm, self->simulation, &moment,
                                                &self->error)) &&
                    (!checkpoint || hs_fields_checkpoint(run->fields, self->comm, self->simulation,
                                                         &moment, &self->error));
    free(moment.progress);
    self->output_time += hs_timing_stop(self->comm);
    return ok;
}

static bool save_what_is_due(worker *self) {
    const hs_deck *deck = &self->run->config.deck;
    const hs_options *options = &self->run->options;
    const int64_t step = self->totals.step;
    const bool last = step == deck->steps;
    const bool output =
        due(step, deck->visit_frequency) || (last && (options->output || deck->visit_frequency));
    const bool checkpoint = due(step, options->checkpoint_every) || (self->interrupted && !last);
    return save(self, output, checkpoint);
}

static bool resume(worker *self) {
    const hs_config *config = &self->run->config;
    hs_result *result = &self->run->result;
    hs_timing_start(self->comm, HS_PHASE_IO);
    const bool ok = hs_checkpoint_load(config->restart_path, self->totals.step, self->comm,
                                       self->simulation, &self->error);
    const double time = hs_timing_stop(self->comm);
    if (self->leader)
        result->restart_time = time;
    if (!ok)
        return false;
    summarise(self);
    return self->totals.step < config->deck.steps || save_what_is_due(self);
}

static bool begin(worker *self) {
    self->totals.initial_energy = summarise(self).energy;
    return save(self, self->run->config.deck.visit_frequency > 0, false);
}

static void check_communication(worker *self) {
    hs_error error;
    if (hs_comm_is_sound(self->comm, &error))
        return;
    self->sound = false;
    if (self->leader)
        self->run->result.communication = error;
}

static void test_communication(worker *self) {
    hs_simulation_self_test(self->simulation);
    check_communication(self);
}

static void set_up(worker *self) {
    hs_comm_barrier(self->comm);
    hs_timing_start(self->comm, HS_PHASE_COMPUTE);
    hs_simulation_set_up(self->simulation);
    self->setup_time = hs_timing_stop(self->comm);
    hs_timing_end_setup(self->comm);
    test_communication(self);
}

static void take_step(worker *self) {
    hs_totals *totals = &self->totals;
    const hs_config *config = &self->run->config;
    hs_result *result = &self->run->result;
    const bool first = totals->step == config->before.step;
    hs_residual_history *residuals = NULL;
    if (first && self->leader && config->deck.method.history)
        residuals = result->residuals = hs_calloc(1, sizeof *residuals);

    hs_timing_start(self->comm, HS_PHASE_COMPUTE);
    const hs_step step = hs_simulation_step(self->simulation, totals->step + 1, residuals);
    const double time = hs_timing_stop(self->comm);

    double agreed[] = {time + (first ? self->setup_time : 0), signalled};
    hs_reduce(self->comm, HS_MAX, agreed, 2);
    self->interrupted = agreed[1] != 0;
    self->sound = hs_run_may_go_on(config, step.outcome);
    hs_totals_add(totals, &config->deck, &step);
    if (self->leader) {
        result->after = *totals;
        hs_result_add_step(result, (hs_timed_step){totals->step, step, agreed[0]});
    }
}

static bool unfinished(const worker *self) {
    return self->sound && !self->interrupted && self->totals.step < self->run->config.deck.steps;
}

static void log_step(worker *self) {
    const hs_config *config = &self->run->config;
    const hs_result *result = &self->run->result;
    const int64_t step = self->totals.step, every = config->deck.summary_frequency;
    const bool last = !unfinished(self);
    if (self->leader)
        hs_log_step(&self->run->log, config, result,
                    last || hs_log_shows(step, config->before.step));
    if (last || (due(step, every) && hs_log_shows(step / every, config->before.step / every)))
        summarise(self);
}

static bool take_steps(worker *self) {
    if (!(self->run->config.restart_path ? resume(self) : begin(self)))
        return false;
    if (unfinished(self))
        set_up(self);
    while (unfinished(self)) {
        if (!log_is_sound(self))
            return false;
        take_step(self);
        (unfinished(self) ? check_communication : test_communication)(self);
        log_step(self);
        if (self->sound && !save_what_is_due(self))
            return false;
    }
    return true;
}

void hs_run_time_loop(hs_comm *comm, void *context) {
    hs_run *run = context;
    const hs_config *config = &run->config;
    hs_result *result = &run->result;
    worker self = {run, comm, hs_comm_worker(comm) == 0, .totals = config->before, .sound = true};
    introduce(run, comm);
    self.simulation = hs_simulation_create(comm, &config->deck.problem, &config->deck.method);
    if (self.leader)
        result->startup_time = hs_clock() - run->start_time;

    hs_energy_meter *meter = hs_energy_start(comm, bus_id(run, comm));
    const bool ok = take_steps(&self);
    const hs_energy energy = hs_energy_stop(comm, meter);

    size_t field_bytes;
    const void *field = hs_simulation_memory(self.simulation, &field_bytes);
    hs_placement_conclude(comm, &result->placement, field, field_bytes);
    const double checksum = hs_simulation_checksum(self.simulation);
    const hs_timing timing = hs_timing_collect(comm, true), steady = hs_timing_collect(comm, false);
    const hs_memory_use memory = hs_memory_collect(comm);
    if (self.leader) {
        result->after = self.totals;
        result->method = *hs_simulation_method(self.simulation);
        result->footprint = hs_simulation_footprint(&config->deck.problem, &result->method,
                                                    &config->partition, &run->kernels->tuning);
        result->counts = hs_simulation_counts(self.simulation);
        result->checksum = checksum;
        result->timing = timing;
        result->steady = steady;
        result->memory = memory;
        result->energy = energy;
        result->output_time = self.output_time;
        if (!ok)
            run->fault = self.error;
    }
    hs_simulation_destroy(self.simulation);
}

void hs_run_probe(hs_comm *comm, void *context) {
    hs_run *run = context;
    const bool leader = hs_comm_worker(comm) == 0;
    introduce(run, comm);
    const hs_ceilings ceilings =
        hs_probe(comm, leader ? run->result.placement.machine.cache_in_use : 0);
    if (leader) {
        run->result.ceilings = ceilings;
        run->result.status = HS_STATUS_PROBED;
    }
}
