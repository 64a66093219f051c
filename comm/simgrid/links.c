// Messages between nodes. SimGrid shares each link's bandwidth among the flows that cross it, at a
// cost that grows with their number. So all that one node has ready for another is one flow, and
// what becomes ready meanwhile makes up the next.
#include "comm/simgrid/actors.h"

#include <math.h>

#include <simgrid/engine.h>

// A message of up to this many bytes slips between the packets of the flows.
enum { PACKET = 1024 };

// SimGrid's clock cannot tell closer times apart.
static const double INSTANT = 2e-9;

typedef struct {
    int from, to; // nodes
    bool started;
    hs_letter *queue;
    hs_actor *sleeper; // its actor, while that waits for the time `due`
    double due;
} connection;

static connection *connections; // by sender, then receiver

void hs_links_open(int nodes) {
    connections = hs_calloc((size_t)nodes * (size_t)nodes, sizeof *connections);
}

// The sender and the receiver spend the rest of the latency on their own cores.
static void land(hs_letter *letter, double sent) {
    const hs_cluster *cluster = hs_simulated_cluster();
    letter->time = sent + fmax(cluster->latency - cluster->local_latency, 0);
    hs_letter_deliver(letter);
}

// Takes the letters that have left their senders by now, and notes when the next one does.
static hs_letter *take_ready(connection *self, double *bytes) {
    const double now = simgrid_get_clock();
    hs_letter *ready = NULL;
    self->due = INFINITY;
    for (hs_letter **place = &self->queue; *place;) {
        hs_letter *letter = *place;
        if (letter->time > now + INSTANT) {
            self->due = fmin(self->due, letter->time);
            place = &letter->next;
            continue;
        }
        *place = letter->next;
        letter->next = ready;
        ready = letter;
        *bytes += letter->bytes;
    }
    return ready;
}

static void serve(void *context) {
    connection *self = context;
    for (;;) {
        double bytes = 0;
        hs_letter *ready = take_ready(self, &bytes);
        if (ready) {
            hs_actor_transmit(self->from, self->to, bytes);
        } else {
            self->sleeper = hs_actor_self();
            hs_actor_sleep(self->due - simgrid_get_clock());
            self->sleeper = NULL;
        }
        for (hs_letter *next; ready; ready = next) {
            next = ready->next;
            land(ready, simgrid_get_clock());
        }
    }
}

void hs_link_carry(hs_letter *letter) {
    const hs_cluster *cluster = hs_simulated_cluster();
    if (letter->bytes <= PACKET) {
        land(letter, letter->time + letter->bytes / cluster->bandwidth);
        return;
    }
    const int from = letter->from / cluster->node_ranks, to = letter->to / cluster->node_ranks;
    connection *self = &connections[from * cluster->nodes + to];
    letter->next = self->queue;
    self->queue = letter;
    if (!self->started) {
        *self = (connection){from, to, .started = true, .queue = letter};
        hs_actor_start(NULL, from, serve, self);
    } else if (self->sleeper && letter->time < self->due) {
        hs_actor_wake(self->sleeper);
        self->sleeper = NULL;
    }
}
