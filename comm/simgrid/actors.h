// What the files of simgrid/ share. Each worker is an actor of SimGrid's, and one runs at a time.
//
// A worker has a clock of its own, which runs ahead of SimGrid's as it computes. Whatever it sends
// or signals carries its time, and the receiver's clock jumps to that. So a worker gives way only
// when it lacks something, and SimGrid's clock advances only with the traffic between nodes.
#pragma once

#include "comm/ranks.h"
#include "comm/simgrid/cluster.h"

#include <simgrid/forward.h>

typedef struct hs_actor hs_actor;
typedef struct hs_letter hs_letter;

// A rank's part in a collective operation.
typedef struct {
    void *data;
    const void *contribution;
    bool complete;
    double end; // when it was
    hs_actor *waiter;
} hs_call;

typedef struct {
    int rank, node;
    hs_ranks job;
    hs_net net;
    hs_call blocking, deferred;

    int transfers;    // made so far; all ranks make theirs in the same order
    hs_letter *inbox; // messages that it has not taken yet
    hs_actor *reader; // the actor that waits for `missing` more letters with the tag `awaited`
    uint64_t awaited;
    int missing;
} hs_rank;

struct hs_actor {
    double now;
    hs_rank *rank; // NULL for one that carries traffic
    sg_sem_t alarm;
    hs_actor *next; // in the list of those that wait for one counter, or of those to wake
};

const hs_cluster *hs_simulated_cluster(void);
hs_rank *hs_rank_numbered(int rank);

// Starts an actor at the caller's time. Others may run before this returns.
void hs_actor_start(hs_rank *rank, int node, void (*main)(void *context), void *context);

hs_actor *hs_actor_self(void);

// Waits for hs_actor_wake, or for so many seconds of SimGrid's clock, which may be INFINITY.
void hs_actor_sleep(double seconds);

// Takes effect when the caller next gives way.
void hs_actor_wake(hs_actor *actor);

// Waits while SimGrid carries the bytes from the caller's node to another.
void hs_actor_transmit(int from, int to, double bytes);

// The caller's clock moves on to this time, unless it is past it.
void hs_actor_reach(double time);

// ---- messages.c and links.c

struct hs_letter {
    hs_letter *next;
    int from, to; // ranks
    uint64_t tag; // the transfer and its round
    double time;  // of its departure, and later of its arrival
    double bytes; // on the wire
    char contents[];
};

extern const hs_transport hs_simulated_p2p;

void hs_letter_deliver(hs_letter *letter);

void hs_links_open(int nodes);

// Delivers a letter to another node, once the network has carried it.
void hs_link_carry(hs_letter *letter);

// ---- collectives.c

void hs_collectives_install(hs_net *net);
