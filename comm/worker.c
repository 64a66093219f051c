#include "comm/worker.h"

#include "comm/device/device.h"
#include "comm/threads/loop.h"
#include "machine/cpus.h"

#include <stdlib.h>
#include <string.h>

struct hs_team {
    hs_comm first; // what all members start from
    hs_worker_main *main;
    void *context;
    hs_cpus first_cpus;
    void **shared; // two rounds of hs_team_share
};

static void work(void *context, int member) {
    hs_team *team = context;
    hs_comm comm = team->first;
    comm.member = comm.blocking.member = comm.deferred.member = member;
    comm.worker = comm.job->rank * comm.team_size + member;
    hs_layout_position(&comm.layout, comm.worker, comm.position);
    if (member == 0 && comm.job->ranks > 1)
        comm.idle = comm.blocking.idle = comm.deferred.idle = comm.job->net->progress;

    hs_kernels_enter(comm.kernels);
    hs_device_open(&comm);
    if (comm.threads > 1)
        hs_loop_run(&comm, team->main, team->context);
    else
        team->main(&comm, team->context);
    hs_kernels_leave();
    hs_device_close(&comm);
    free(comm.watch.setup);
}

void hs_job_run(const hs_model *model, const hs_partition *partition, const hs_kernels *kernels,
                hs_worker_main *main, void *context) {
    const hs_ranks *job = hs_job();
    const int workers = hs_model_workers(model), size = workers / job->ranks;
    if (partition->grid[0] * partition->grid[1] * partition->grid[2] != workers)
        hs_die("the partition is not for %d workers", workers);

    hs_team team = {
        .first = {.job = job,
                  .model = *model,
                  .partition = *partition,
                  .layout = hs_layout_make(partition, size, job->even_nodes ? job->node_ranks : 1),
                  .kernels = kernels,
                  .workers = workers,
                  .threads = job->threads / size,
                  .team = &team,
                  .team_size = size,
                  .blocking.tree = hs_reduction_tree_create(size),
                  .deferred.tree = hs_reduction_tree_create(size)},
        .main = main,
        .context = context,
        .shared = hs_calloc(2 * (size_t)size, sizeof(void *))};
    if (size > 1) {
        if (model->first_touch == HS_TOUCH_SERIAL)
            team.first_cpus = hs_cpus_allowed();
        hs_threads_run(size, work, &team);
    } else {
        work(&team, 0);
    }
    hs_reduction_tree_destroy(team.first.blocking.tree);
    hs_reduction_tree_destroy(team.first.deferred.tree);
    free(team.shared);
}

int hs_comm_worker(const hs_comm *comm) {
    return comm->worker;
}

int hs_comm_workers(const hs_comm *comm) {
    return comm->workers;
}

int hs_comm_threads(const hs_comm *comm) {
    return comm->workers * comm->threads;
}

const hs_partition *hs_comm_partition(const hs_comm *comm) {
    return &comm->partition;
}

const int *hs_comm_position(const hs_comm *comm) {
    return comm->position;
}

const hs_kernels *hs_comm_kernels(const hs_comm *comm) {
    return comm->kernels;
}

bool hs_comm_has_values(const hs_comm *comm) {
    return !comm->job->simulated;
}

int hs_team_member(const hs_comm *comm) {
    return comm->member;
}

int hs_team_size(const hs_comm *comm) {
    return comm->team_size;
}

void *const *hs_team_share(hs_comm *comm, void *pointer) {
    void **round = comm->team->shared + (comm->shares++ % 2 ? comm->team_size : 0);
    round[comm->member] = pointer;
    hs_team_sync(comm);
    return round;
}

void hs_comm_fork(hs_comm *comm, hs_thread_main *main, void *context) {
    if (comm->threads > 1)
        hs_loop_region(main, context);
    else
        main(context, 0);
}

typedef struct {
    void (*touch)(void *memory, size_t bytes);
    char *memory;
    size_t bytes, parts;
} touching;

// Equal shares of a field are, within a row or two, the slabs of kernels/fork_join.c.
static void touch_part(void *context, int thread) {
    const touching *all = context;
    const size_t lo = all->bytes * (size_t)thread / all->parts;
    const size_t hi = all->bytes * (size_t)(thread + 1) / all->parts;
    all->touch(all->memory + lo, hi - lo);
}

void hs_comm_touch(hs_comm *comm, void *memory, size_t bytes) {
    if (comm->model.first_touch == HS_TOUCH_OWNER) {
        touching all = {comm->kernels->touch, memory, bytes, (size_t)comm->threads};
        hs_comm_fork(comm, touch_part, &all);
    } else if (comm->member == 0) {
        comm->kernels->touch(memory, bytes);
    } else {
        // Pages go to the NUMA node of the CPU that touches them, so visit the first thread's.
        const hs_cpus own = hs_cpus_allowed();
        hs_cpus_bind(&comm->team->first_cpus);
        comm->kernels->touch(memory, bytes);
        hs_cpus_bind(&own);
    }
}

void *hs_comm_allocate(hs_comm *comm, size_t bytes) {
    if (bytes == 0)
        return NULL;
    void *memory = comm->kernels->allocate(bytes, comm->model.huge_pages);
    if (!memory)
        hs_die("out of %smemory: no room for another %.1f MB",
               comm->kernels->on_device ? "GPU " : "", (double)bytes / 1e6);
    hs_comm_touch(comm, memory, bytes);
    return memory;
}

void hs_comm_release(hs_comm *comm, void *memory, size_t bytes) {
    if (memory)
        comm->kernels->release(memory, bytes);
}

void hs_comm_progress(hs_comm *comm) {
    if (!comm->idle || (!comm->transfers && !comm->sum))
        return;
    if (!comm->kernels->on_device)
        hs_phase_enter(comm, comm->transfers ? HS_PHASE_HALO_WAIT : HS_PHASE_REDUCTION);
    comm->idle();
    hs_phase_enter(comm, HS_PHASE_COMPUTE);
}
