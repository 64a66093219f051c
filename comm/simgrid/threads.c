// A rank's threads as actors, and the counters on which they wait for each other.
#include "comm/threads/threads.h"
#include "comm/simgrid/actors.h"
#include "comm/threads/counter.h"

#include <math.h>
#include <stdlib.h>

// ---- Counters

enum { LEAST_ROOM = 4 };

typedef struct {
    double *raised; // when, by value modulo `room`
    uint32_t room;
    const hs_actor *raiser;
    hs_actor *waiters;
} history;

// A counter's `sleepers` is its index here, from 1.
static history *histories;
static uint32_t history_count, history_room;

static void *resized(void *memory, size_t bytes) {
    void *moved = realloc(memory, bytes);
    if (!moved)
        hs_die("out of memory for the simulated threads");
    return moved;
}

static history *history_of(hs_counter *counter) {
    if (counter->sleepers)
        return &histories[counter->sleepers];
    if (++history_count >= history_room) {
        history_room = 2 * history_count;
        histories = resized(histories, history_room * sizeof *histories);
    }
    counter->sleepers = history_count;
    histories[history_count] = (history){hs_calloc(LEAST_ROOM, sizeof(double)), .room = LEAST_ROOM};
    return &histories[history_count];
}

// A thread can be a round ahead of its neighbour, and so as many rounds ahead of another as there
// are threads between them. A history grows until it holds that many.
static void note_raise(history *past, uint32_t value) {
    const uint32_t most = (uint32_t)hs_simulated_cluster()->threads + LEAST_ROOM;
    if (value >= past->room && past->room < most) {
        past->room = (uint32_t)hs_min(2L * value, most);
        past->raised = resized(past->raised, past->room * sizeof *past->raised);
    }
    past->raiser = hs_actor_self();
    past->raised[value % past->room] = past->raiser->now;
}

// When the caller can know of a value that the counter has reached.
static double visible(hs_counter *counter, uint32_t value) {
    const history *past = history_of(counter);
    if (value == 0)
        return 0;
    if (counter->value - value >= past->room)
        hs_die("a simulated thread is further ahead than its counter remembers");
    const bool foreign = past->raiser != hs_actor_self();
    return past->raised[value % past->room] + foreign * hs_simulated_cluster()->thread_latency;
}

void hs_counter_set_patience(double seconds) {
    (void)seconds;
}

void hs_counter_raise(hs_counter *counter, uint32_t value) {
    history *past = history_of(counter);
    counter->value = value;
    note_raise(past, value);
    while (past->waiters) {
        hs_actor *waiter = past->waiters;
        past->waiters = waiter->next;
        hs_actor_wake(waiter);
    }
}

bool hs_counter_reached(hs_counter *counter, uint32_t value) {
    return hs_count_covers(counter->value, value) &&
           visible(counter, value) <= hs_actor_self()->now;
}

void hs_counter_await(hs_counter *counter, uint32_t value, hs_idle *idle) {
    (void)idle;
    while (!hs_count_covers(counter->value, value)) {
        history *past = history_of(counter);
        hs_actor_self()->next = past->waiters;
        past->waiters = hs_actor_self();
        hs_actor_sleep(INFINITY);
    }
    hs_actor_reach(visible(counter, value));
}

// ---- Threads

typedef struct {
    hs_thread_main *main;
    void *context;
    int thread;
    hs_counter ended;
} member;

static void run_member(void *context) {
    member *own = context;
    own->main(own->context, own->thread);
    hs_counter_raise(&own->ended, 1);
}

void hs_threads_run(int threads, hs_thread_main *main, void *context) {
    hs_rank *rank = hs_actor_self()->rank;
    member *team = hs_calloc((size_t)threads, sizeof *team);
    for (int thread = 1; thread < threads; thread++) {
        team[thread] = (member){main, context, .thread = thread};
        hs_actor_start(rank, rank->node, run_member, &team[thread]);
    }
    main(context, 0);
    for (int thread = 1; thread < threads; thread++)
        hs_counter_await(&team[thread].ended, 1, NULL);
    free(team);
}

void hs_threads_set_default(int threads) {
    (void)threads;
}

int hs_threads_wanted(void) {
    return hs_simulated_cluster()->threads;
}

int hs_threads_cpus(void) {
    return hs_threads_wanted();
}

void hs_threads_barrier(void) {
    hs_die("--threading loop is not simulated");
}
