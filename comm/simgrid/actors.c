#include "comm/simgrid/actors.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include <simgrid/actor.h>
#include <simgrid/engine.h>
#include <simgrid/host.h>
#include <simgrid/semaphore.h>
#include <simgrid/version.h>

static struct {
    const hs_cluster *cluster;
    hs_rank *ranks;
    sg_host_t *hosts;
    hs_actor *running, *to_wake;

    int (*main)(void *context);
    void *context;
    int status, finished; // rank 0's; the ranks that have returned
} world;

const hs_cluster *hs_simulated_cluster(void) {
    return world.cluster;
}

hs_rank *hs_rank_numbered(int rank) {
    return &world.ranks[rank];
}

// ---- Actors

hs_actor *hs_actor_self(void) {
    return world.running;
}

void hs_cluster_spend(double seconds) {
    world.running->now += seconds;
}

void hs_actor_reach(double time) {
    if (time > world.running->now)
        world.running->now = time;
}

// Any call into SimGrid may let other actors run, so this follows each.
static void resume(hs_actor *self) {
    world.running = self;
    if (self->rank)
        hs_job_switch(&self->rank->job);
}

void hs_actor_wake(hs_actor *actor) {
    actor->next = world.to_wake;
    world.to_wake = actor;
}

static void sound_alarms(void) {
    while (world.to_wake) {
        const hs_actor *sleeper = world.to_wake;
        world.to_wake = sleeper->next;
        sg_sem_release(sleeper->alarm);
    }
}

void hs_actor_sleep(double seconds) {
    hs_actor *self = world.running;
    sound_alarms();
    if (isinf(seconds))
        sg_sem_acquire(self->alarm);
    else
        sg_sem_acquire_timeout(self->alarm, seconds);
    resume(self);
}

void hs_actor_transmit(int from, int to, double bytes) {
    hs_actor *self = world.running;
    sound_alarms();
    sg_host_sendto(world.hosts[from], world.hosts[to], bytes);
    resume(self);
}

typedef struct {
    hs_actor actor;
    void (*main)(void *context);
    void *context;
} role;

static void act(int argc, char **argv) {
    (void)argc, (void)argv;
    role *own = sg_actor_self_get_data();
    if (!own->actor.rank)
        sg_actor_daemonize(sg_actor_self()); // it ends with the last worker
    resume(&own->actor);
    own->main(own->context);
    sound_alarms();
    sg_sem_destroy(own->actor.alarm);
    free(own);
}

void hs_actor_start(hs_rank *rank, int node, void (*main)(void *context), void *context) {
    hs_actor *self = world.running;
    role *given = hs_calloc(1, sizeof *given);
    *given = (role){{self ? self->now : 0, rank, sg_sem_init(0), NULL}, main, context};
    sg_actor_t actor = sg_actor_init(rank ? "worker" : "link", world.hosts[node]);
    sg_actor_set_data(actor, given);
    sg_actor_start_(actor, act, 0, NULL);
    if (self)
        resume(self);
}

// ---- The job

static void nothing(void) {
}

static bool never(void) {
    return false;
}

static double own_clock(void) {
    return world.running->now;
}

// NOLINTNEXTLINE(readability-non-const-parameter): the signature is that of MPI's start.
const hs_net *hs_net_start(int *argc, char ***argv, bool threaded) {
    (void)argc, (void)argv, (void)threaded;
    return world.running ? &world.running->rank->net : NULL;
}

static void run_rank(void *context) {
    const hs_rank *own = context;
    const int status = world.main(world.context);
    if (own->rank == 0)
        world.status = status;
    world.finished++;
}

static void start_rank(int number) {
    const hs_cluster *cluster = world.cluster;
    hs_rank *rank = &world.ranks[number];
    *rank = (hs_rank){
        number, number / cluster->node_ranks, hs_lone_rank(),
        .net = {
            .rank = number,
            .ranks = cluster->nodes * cluster->node_ranks,
            .node_rank = number % cluster->node_ranks,
            .node_ranks = cluster->node_ranks,
            .simulated_clock = own_clock,
            .end = nothing,
            .progress = nothing,
            .takes_device_buffers = never,
            .transports = {[HS_HALO_P2P] = &hs_simulated_p2p, [HS_HALO_SHM] = &hs_simulated_p2p}}};
    rank->job.simulated = true;
    rank->job.wait_policy = "simulated";
    rank->job.threads = rank->job.most_threads = cluster->threads;
    hs_collectives_install(&rank->net);
    snprintf(rank->net.host, sizeof rank->net.host, "node%d", rank->node);
    snprintf(rank->net.library, sizeof rank->net.library, "SimGrid %d.%d", SIMGRID_VERSION_MAJOR,
             SIMGRID_VERSION_MINOR);
    hs_actor_start(rank, rank->node, run_rank, rank);
}

// By default SimGrid rescales links to behave like TCP on Ethernet, and rounds times to 10 µs.
static void start_engine(const hs_cluster *cluster) {
    char *settings[] = {"heatscale",
                        "--log=root.thres:warning",
                        "--cfg=network/model:CM02",
                        "--cfg=network/crosstraffic:0",
                        "--cfg=surf/precision:1e-9",
                        "--cfg=contexts/stack-size:256",
                        NULL};
    int count = sizeof settings / sizeof *settings - 1;
    simgrid_init(&count, settings);
    simgrid_load_platform(cluster->platform);
    world.hosts = hs_calloc((size_t)cluster->nodes, sizeof(sg_host_t));
    for (int node = 0; node < cluster->nodes; node++) {
        char name[32];
        snprintf(name, sizeof name, "node%d", node);
        world.hosts[node] = sg_host_by_name(name);
        if (!world.hosts[node])
            hs_die("%s has no host %s", cluster->platform, name);
    }
}

int hs_cluster_run(const hs_cluster *cluster, int (*main)(void *context), void *context) {
    const int ranks = cluster->nodes * cluster->node_ranks;
    world.cluster = cluster;
    world.main = main;
    world.context = context;
    world.ranks = hs_calloc((size_t)ranks, sizeof *world.ranks);
    start_engine(cluster);
    hs_links_open(cluster->nodes);
    for (int rank = 0; rank < ranks; rank++)
        start_rank(rank);
    simgrid_run();
    if (world.finished < ranks)
        hs_die("%d of %d simulated ranks wait for ever", ranks - world.finished, ranks);
    return world.status;
}
