#include "comm/job.h"

#include "comm/device/nccl.h"
#include "comm/ranks.h"
#include "machine/binding.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define LONE_RANK                                                                                  \
    { .ranks = 1, .node_ranks = 1, .nodes = 1, .threads = 1 }

static hs_ranks of_process = LONE_RANK, *job = &of_process;

hs_ranks hs_lone_rank(void) {
    return (hs_ranks)LONE_RANK;
}

void hs_job_switch(hs_ranks *own) {
    job = own;
}

const hs_ranks *hs_job(void) {
    return job;
}

static int ranks_in(hs_scope scope) {
    return scope == HS_JOB ? job->ranks : job->node_ranks;
}

void hs_ranks_reduce(hs_scope scope, hs_reduction reduction, double *values, int count) {
    if (ranks_in(scope) > 1)
        job->net->reduce(scope, reduction, values, count);
}

void *hs_ranks_all_gather(hs_scope scope, const void *mine, size_t bytes) {
    void *all = hs_calloc((size_t)ranks_in(scope), bytes);
    if (ranks_in(scope) > 1)
        job->net->all_gather(scope, mine, bytes, all);
    else
        memcpy(all, mine, bytes);
    return all;
}

static int compare_ranks(const void *a, const void *b) {
    return *(const int *)a - *(const int *)b;
}

int hs_node_rank_of(int rank) {
    const int *found =
        bsearch(&rank, job->node_members, (size_t)job->node_ranks, sizeof rank, compare_ranks);
    return found ? (int)(found - job->node_members) : -1;
}

// No rank holds a list of all the others.
static void find_nodes(void) {
    job->node_members = hs_ranks_all_gather(HS_NODE, &job->rank, sizeof job->rank);
    double nodes = job->node_rank == 0;
    hs_ranks_reduce(HS_JOB, HS_SUM, &nodes, 1);
    job->nodes = (int)nodes;
    double uneven = job->nodes * job->node_ranks != job->ranks ||
                    job->node_members[0] != job->rank - job->rank % job->node_ranks;
    hs_ranks_reduce(HS_JOB, HS_MAX, &uneven, 1);
    job->even_nodes = uneven == 0;
}

void hs_job_start(int *argc, char ***argv, bool threaded) {
    job->net = hs_net_start(argc, argv, threaded);
    if (job->net) {
        job->rank = job->net->rank;
        job->ranks = job->net->ranks;
        job->node_rank = job->net->node_rank;
        job->node_ranks = job->net->node_ranks;
    }
    find_nodes();
    if (!job->simulated)
        hs_binding_start(job, threaded);
}

void hs_job_end(void) {
    hs_nccl_close();
    if (!job->simulated)
        hs_binding_end();
    if (job->net)
        job->net->end();
    free(job->node_members);
    job->node_members = NULL;
}

int hs_job_rank(void) {
    return job->rank;
}

int hs_job_ranks(void) {
    return job->ranks;
}

int hs_job_node_rank(void) {
    return job->node_rank;
}

int hs_job_node_ranks(void) {
    return job->node_ranks;
}

int hs_job_threads(void) {
    return job->threads;
}

const char *hs_job_library(void) {
    return job->net ? job->net->library : NULL;
}

bool hs_job_simulated(void) {
    return job->simulated;
}

double hs_clock(void) {
    if (job->simulated)
        return job->net ? job->net->simulated_clock() : 0;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

void hs_job_broadcast(void *bytes, size_t count) {
    if (job->ranks > 1)
        job->net->broadcast(bytes, count, 0);
}

int hs_job_ranks_sharing(const char *id) {
    char own[64] = "";
    snprintf(own, sizeof own, "%s", id);
    char(*all)[sizeof own] = hs_ranks_all_gather(HS_NODE, own, sizeof own);
    int sharers = 0;
    for (int n = 0; n < job->node_ranks; n++)
        sharers += strcmp(all[n], own) == 0;
    free(all);
    return sharers;
}

bool hs_job_agree(bool ok, hs_error *error) {
    double from_last = ok ? 0 : job->ranks - job->rank;
    hs_ranks_reduce(HS_JOB, HS_MAX, &from_last, 1);
    if (from_last > 0 && job->ranks > 1)
        job->net->broadcast(error, sizeof *error, job->ranks - (int)from_last);
    return from_last == 0;
}
