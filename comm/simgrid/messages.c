// Halos between simulated ranks. Sending a message and receiving one each keep a core busy for half
// the latency within a node. Within a node the receiver also copies the bytes.
#include "comm/simgrid/actors.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const hs_traffic *out, *in;
    uint64_t tag; // the transfer's number in the upper half, and its round in the lower
} transfer;

static double overhead(void) {
    return hs_simulated_cluster()->local_latency / 2;
}

static bool stays_in_node(const hs_letter *letter) {
    const int node_ranks = hs_simulated_cluster()->node_ranks;
    return letter->from / node_ranks == letter->to / node_ranks;
}

static void *create(const hs_traffic *out, const hs_traffic *in) {
    transfer *self = hs_calloc(1, sizeof *self);
    *self = (transfer){out, in, (uint64_t)hs_actor_self()->rank->transfers++ << 32};
    return self;
}

static void destroy(void *context) {
    free(context);
}

void hs_letter_deliver(hs_letter *letter) {
    hs_rank *to = hs_rank_numbered(letter->to);
    letter->next = to->inbox;
    to->inbox = letter;
    if (to->missing > 0 && letter->tag == to->awaited && --to->missing == 0)
        hs_actor_wake(to->reader);
}

static const char *start(void *context) {
    transfer *self = context;
    const hs_actor *actor = hs_actor_self();
    self->tag++;
    for (int n = 0; n < self->out->count; n++) {
        const hs_message *message = &self->out->messages[n];
        hs_cluster_spend(overhead());
        hs_letter *letter = hs_calloc(1, sizeof *letter + message->bytes);
        *letter = (hs_letter){.from = actor->rank->rank,
                              .to = message->rank,
                              .tag = self->tag,
                              .time = actor->now,
                              .bytes = (double)(message->bytes + message->absent)};
        memcpy(letter->contents, self->out->buffer + message->offset, message->bytes);
        (stays_in_node(letter) ? hs_letter_deliver : hs_link_carry)(letter);
    }
    return self->in->buffer;
}

// Moves the rank's letters with this tag to a list in order of arrival. Returns their number.
static int take_letters(hs_rank *rank, uint64_t tag, hs_letter **sorted) {
    int taken = 0;
    for (hs_letter **place = &rank->inbox; *place;) {
        hs_letter *letter = *place, **later = sorted;
        if (letter->tag != tag) {
            place = &letter->next;
            continue;
        }
        *place = letter->next;
        while (*later && (*later)->time < letter->time)
            later = &(*later)->next;
        letter->next = *later;
        *later = letter;
        taken++;
    }
    return taken;
}

static int compare_sender(const void *rank, const void *message) {
    return *(const int *)rank - ((const hs_message *)message)->rank;
}

static void receive(const hs_traffic *in, const hs_letter *letter) {
    const hs_message *message =
        bsearch(&letter->from, in->messages, (size_t)in->count, sizeof *message, compare_sender);
    if (!message || (double)(message->bytes + message->absent) != letter->bytes)
        hs_die("rank %d did not expect %.0f bytes from rank %d", letter->to, letter->bytes,
               letter->from);
    memcpy(in->buffer + message->offset, letter->contents, message->bytes);
    hs_actor_reach(letter->time);
    hs_cluster_spend(overhead());
    if (stays_in_node(letter))
        hs_cluster_spend(letter->bytes / hs_simulated_cluster()->local_bandwidth);
}

static void finish(void *context) {
    const transfer *self = context;
    hs_rank *rank = hs_actor_self()->rank;
    hs_letter *letters = NULL;
    rank->missing = self->in->count - take_letters(rank, self->tag, &letters);
    if (rank->missing > 0) {
        rank->awaited = self->tag;
        rank->reader = hs_actor_self();
        hs_actor_sleep(INFINITY);
        take_letters(rank, self->tag, &letters);
    }
    for (hs_letter *next; letters; letters = next) {
        next = letters->next;
        receive(self->in, letters);
        free(letters);
    }
}

const hs_transport hs_simulated_p2p = {create, destroy, start, NULL, finish};
