// Checks comm/ cell by cell, without a solver, on however many ranks and threads it is launched.
// Arguments: the halo variants to try (default: all of MPI's), "device" for an emulated GPU,
// "streams" for one with kernels/streams.h, "imbalance" for the timers alone. Prints "ok" and the
// number of nodes, or dies.
#include "comm/ranks.h"
#include "comm/timing.h"
#include "machine/cpus.h"
#include "tests/c/support/emulated.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define CHECK(condition)                                                                           \
    ((condition) ? (void)0 : hs_die("%s:%d: not true: %s", __FILE__, __LINE__, #condition))

#define FOR_CELLS(box)                                                                             \
    for (int64_t k = (box).lo[2]; k < (box).hi[2]; k++)                                            \
        for (int64_t j = (box).lo[1]; j < (box).hi[1]; j++)                                        \
            for (int64_t i = (box).lo[0]; i < (box).hi[0]; i++)

// ---- A kernel table

static _Thread_local hs_cpus cleared_from;

static void copy_cells(const hs_region *at, size_t cell_bytes, char *field, char *buffer,
                       bool packs) {
    FOR_CELLS(at->box) {
        char *cell = field + (size_t)hs_tile_index(at->tile, i, j, k) * cell_bytes;
        memcpy(packs ? buffer : cell, packs ? cell : buffer, cell_bytes);
        buffer += cell_bytes;
    }
}

static void pack(const hs_region *at, size_t cell_bytes, const void *field, void *buffer) {
    copy_cells(at, cell_bytes, (char *)field, buffer, true);
}

static void unpack(const hs_region *at, size_t cell_bytes, const void *buffer, void *field) {
    copy_cells(at, cell_bytes, field, (char *)buffer, false);
}

static void *allocate(size_t bytes, bool huge_pages) {
    (void)huge_pages;
    return malloc(bytes);
}

static void release(void *memory, size_t bytes) {
    (void)bytes;
    free(memory);
}

static void clear(void *memory, size_t bytes) {
    memset(memory, 0, bytes);
    cleared_from = hs_cpus_allowed();
}

static void nothing(void) {
}

static void rest(double seconds) {
    nanosleep(&(struct timespec){.tv_nsec = (long)(seconds * 1e9)}, NULL);
}

// Takes `seconds`, and three times that for whoever has the mesh's first cell.
// NOLINTNEXTLINE(readability-non-const-parameter): the signature is the table's.
static void uneven_work(const hs_region *at, float seconds, float *unused) {
    (void)unused;
    rest(at->box.lo[0] + at->box.lo[1] + at->box.lo[2] == 0 ? 3 * seconds : seconds);
}

static const hs_kernels on_host = {.allocate = allocate,
                                   .release = release,
                                   .allocate_staging = malloc,
                                   .release_staging = free,
                                   .touch = clear,
                                   .clear = clear,
                                   .wait = nothing,
                                   .pack = pack,
                                   .unpack = unpack,
                                   .fill = uneven_work};
static const hs_kernels *kernels = &on_host;

// ---- Halos

typedef struct {
    int depth;
    bool corners;
    int fields;
    size_t cell_bytes;
    int shift, from_group, to_group;
} halo_case;

static const halo_case cases[] = {
    {1, false, 1, 8, 0, 1, 1}, // the plain halo
    {2, false, 3, 4, 0, 1, 1}, // floats, in messages of odd length
    {30, true, 4, 8, 0, 1, 1}, // deeper than a tile, and large enough for a loop to cut
    {3, true, 1, 4, 4, 1, 1},  // a coarse level with empty boxes
    {2, false, 2, 4, 3, 1, 1}, // the same without corners
    {2, true, 1, 4, 1, 2, 2},  // a gathered level
    {0, false, 1, 4, 1, 1, 2}, // a gather
    {1, true, 2, 4, 1, 64, 1}, // a scatter from one worker
};

enum { CASES = sizeof cases / sizeof *cases, ROUNDS = 4, UNTOUCHED = -1 };

typedef struct {
    halo_case is;
    hs_tile tiles[2]; // from, to
    void *fields[2][HS_MAX_HALO_FIELDS];
    bool in_place;
    hs_halo *halo;
} trial;

// Exact as a float.
static double label(const hs_tile *tile, int64_t i, int64_t j, int64_t k, int stamp) {
    return (double)(((k * tile->mesh[1] + j) * tile->mesh[0] + i) * 64 + stamp);
}

static int axes_outside(hs_box box, int64_t i, int64_t j, int64_t k) {
    return (i < box.lo[0] || i >= box.hi[0]) + (j < box.lo[1] || j >= box.hi[1]) +
           (k < box.lo[2] || k >= box.hi[2]);
}

static hs_box with_halo(const hs_tile *tile) {
    return hs_box_grow(tile->box, tile->dims, tile->halo);
}

// A negative stamp marks the owned cells as untouched too.
static void paint(const hs_tile *tile, size_t cell_bytes, void *field, int stamp) {
    const hs_box all = with_halo(tile);
    FOR_CELLS(all) {
        const bool labelled = stamp >= 0 && !axes_outside(tile->box, i, j, k);
        const double value = labelled ? label(tile, i, j, k, stamp) : UNTOUCHED;
        if (cell_bytes == 4)
            ((float *)field)[hs_tile_index(tile, i, j, k)] = (float)value;
        else
            ((double *)field)[hs_tile_index(tile, i, j, k)] = value;
    }
}

static void open_trial(trial *t, hs_comm *comm, halo_case is) {
    *t = (trial){.is = is, .in_place = is.from_group == is.to_group};
    hs_partition partitions[2];
    for (int side = 0; side < 2; side++) {
        hs_partition *partition = &partitions[side];
        *partition = *hs_comm_partition(comm);
        int64_t mesh[3];
        for (int d = 0; d < 3; d++) {
            partition->shift[d] = d < partition->dims ? is.shift : 0;
            partition->group[d] = side ? is.to_group : is.from_group;
            mesh[d] = hs_partition_cut(partition, d, partition->grid[d]);
        }
        const hs_box box = hs_partition_box(partition, hs_comm_position(comm));
        t->tiles[side] = hs_tile_make(partition->dims, mesh, box, is.depth + 1);
        for (int n = 0; n < is.fields; n++)
            t->fields[side][n] = hs_calloc((size_t)t->tiles[side].size, is.cell_bytes);
    }
    const hs_halo_shape shape = {
        &partitions[0], &partitions[1], &t->tiles[0], &t->tiles[!t->in_place],
        is.depth,       is.corners,     is.fields,    is.cell_bytes};
    t->halo = hs_halo_create(comm, &shape);
}

static void close_trial(trial *t) {
    hs_halo_destroy(t->halo);
    for (int n = 0; n < t->is.fields; n++) {
        free(t->fields[0][n]);
        free(t->fields[1][n]);
    }
}

// The two sides are different arrays even on one tile, so `to` shows all that the halo wrote.
static void paint_trial(trial *t, int round) {
    for (int n = 0; n < t->is.fields; n++) {
        paint(&t->tiles[0], t->is.cell_bytes, t->fields[0][n], round * HS_MAX_HALO_FIELDS + n);
        paint(&t->tiles[1], t->is.cell_bytes, t->fields[1][n], UNTOUCHED);
    }
}

static void begin_trial(trial *t, int round) {
    paint_trial(t, round);
    hs_halo_begin(t->halo, t->fields[0]);
    for (int n = 0; n < t->is.fields && !kernels->on_device; n++)
        paint(&t->tiles[0], t->is.cell_bytes, t->fields[0][n], UNTOUCHED);
}

static void check_field(const trial *t, const void *field, int stamp) {
    const hs_tile *tile = &t->tiles[1];
    const hs_box all = with_halo(tile);
    const hs_box reach =
        hs_box_intersect(hs_box_grow(tile->box, tile->dims, t->is.depth), hs_box_of(tile->mesh));
    FOR_CELLS(all) {
        const int outside = axes_outside(tile->box, i, j, k);
        const bool wanted = !axes_outside(reach, i, j, k) &&
                            (!t->in_place || outside == 1 || (outside > 1 && t->is.corners));
        const int64_t at = hs_tile_index(tile, i, j, k);
        const double found =
            t->is.cell_bytes == 4 ? ((const float *)field)[at] : ((const double *)field)[at];
        CHECK(found == (wanted ? label(tile, i, j, k, stamp) : UNTOUCHED));
    }
}

static void check_trial(const trial *t, int round) {
    kernels->wait();
    for (int n = 0; n < t->is.fields; n++)
        check_field(t, t->fields[1][n], round * HS_MAX_HALO_FIELDS + n);
}

static void end_trial(trial *t, int round) {
    hs_halo_end(t->halo, t->fields[1]);
    check_trial(t, round);
}

// All halos, nested as multigrid's are, and a sum. Replays take turns with the same calls made
// anew.
static void check_recording(hs_comm *comm, trial trials[CASES]) {
    const double me = hs_comm_worker(comm), workers = hs_comm_workers(comm);
    double sums[HS_MAX_REDUCED], messages[ROUNDS];
    hs_replay replay = {0};
    for (int round = -1; round < ROUNDS; round++) {
        const double before = hs_timing_collect(comm, true).messages;
        for (int n = 0; n < CASES && round >= 0; n++)
            paint_trial(&trials[n], round);
        for (int n = 0; n < HS_MAX_REDUCED; n++)
            sums[n] = me + n * round;
        if (round < 0)
            hs_comm_record(comm);
        if (round < 0 || round == 2) {
            for (int n = 0; n < CASES; n++)
                hs_halo_begin(trials[n].halo, trials[n].fields[0]);
            for (int n = CASES - 1; n >= 0; n--)
                hs_halo_end(trials[n].halo, trials[n].fields[1]);
            hs_reduce_in_fields(comm, sums, HS_MAX_REDUCED);
        } else {
            hs_comm_replay(comm, &replay);
        }
        if (round < 0) {
            replay = hs_comm_finish(comm);
            continue;
        }
        for (int n = 0; n < CASES; n++)
            check_trial(&trials[n], round);
        for (int n = 0; n < HS_MAX_REDUCED; n++)
            CHECK(sums[n] == workers * (workers - 1) / 2 + n * round * workers);
        messages[round] = hs_timing_collect(comm, true).messages - before;
        CHECK(messages[round] == messages[0]);
    }
    kernels->discard(replay.recording);
}

static void check_halos(hs_comm *comm) {
    const int me = hs_comm_worker(comm), workers = hs_comm_workers(comm);
    trial trials[CASES];
    for (int n = 0; n < CASES; n++) {
        halo_case is = cases[n];
        if (hs_comm_partition(comm)->dims == 3)
            is.depth = (int)hs_min(is.depth, 7);
        open_trial(&trials[n], comm, is);
    }
    // With nothing else to hold them back, senders must not overrun a worker that dawdles.
    for (trial *t = trials; t < trials + CASES; t++)
        for (int round = 0; round < ROUNDS; round++) {
            begin_trial(t, round);
            if (round < 2 && me == round * (workers - 1))
                rest(2e-4);
            end_trial(t, round);
        }
    // Two halos and a sum at once.
    for (int n = 0; n < CASES; n++) {
        double one = 1;
        begin_trial(&trials[n], ROUNDS);
        hs_reduce_begin(comm, &one, 1);
        begin_trial(&trials[(n + 3) % CASES], ROUNDS + 1);
        hs_comm_progress(comm);
        end_trial(&trials[(n + 3) % CASES], ROUNDS + 1);
        end_trial(&trials[n], ROUNDS);
        hs_reduce_end(comm);
        CHECK(one == workers);
    }
    if (hs_comm_can_record(comm))
        check_recording(comm, trials);
    hs_error error;
    CHECK(hs_comm_is_sound(comm, &error));
    for (int n = 0; n < CASES; n++)
        close_trial(&trials[n]);
}

// ---- The rest

static void check_reductions(hs_comm *comm) {
    const double me = hs_comm_worker(comm), workers = hs_comm_workers(comm);
    for (int count = 1; count <= HS_MAX_SUMS; count++) {
        double sums[HS_MAX_SUMS], inexact = 1 / (3 + me + count);
        for (int n = 0; n < count; n++)
            sums[n] = me + n;
        hs_reduce_begin(comm, &inexact, 1);
        hs_reduce(comm, HS_SUM, sums, count);
        hs_reduce_end(comm);
        for (int n = 0; n < count; n++)
            CHECK(sums[n] == workers * (workers - 1) / 2 + n * workers);

        double extremes[] = {inexact, -inexact, -me, me == workers - 1 ? NAN : me};
        hs_reduce(comm, HS_MAX, extremes, 4);
        CHECK(extremes[0] == -extremes[1]); // the same bits everywhere
        CHECK(extremes[2] == 0 && extremes[3] == INFINITY);
    }
}

static hs_tile own_tile(const hs_comm *comm) {
    const hs_partition *partition = hs_comm_partition(comm);
    const hs_box box = hs_partition_box(partition, hs_comm_position(comm));
    return hs_tile_make(partition->dims, partition->cells, box, 1);
}

static void check_whole(hs_comm *comm, const hs_model *model) {
    const hs_tile tile = own_tile(comm);
    const hs_box mesh = hs_box_of(tile.mesh);
    double *field = hs_calloc((size_t)tile.size, sizeof *field);
    hs_allgather *whole = hs_allgather_create(comm, &tile);
    for (int round = 0; round < 3; round++) {
        paint(&tile, sizeof *field, field, round);
        const double *all = hs_allgather_begin(whole, field);
        kernels->wait();
        FOR_CELLS(mesh) {
            CHECK(*all++ == label(&tile, i, j, k, round));
        }
        hs_allgather_end(whole);
    }
    const double held = hs_timing_collect(comm, true).exchange_bytes_per_node;
    CHECK(held >= hs_model_allgather_bytes(model, (double)hs_box_cells(mesh), hs_job_node_ranks()));
    CHECK(model->sharing == HS_SHARING_REPLICATE || held == 8 * (double)hs_box_cells(mesh));
    hs_allgather_destroy(whole);
    free(field);
}

static void check_first_touch(hs_comm *comm, const hs_model *model) {
    hs_cpus own = hs_cpus_allowed();
    const hs_cpus *first = hs_team_share(comm, &own)[0];
    hs_comm_release(comm, hs_comm_allocate(comm, 100), 100);
    const hs_cpus after = hs_cpus_allowed();
    const hs_cpus *toucher = model->first_touch == HS_TOUCH_SERIAL ? first : &own;
    CHECK(memcmp(&cleared_from, toucher, sizeof own) == 0);
    CHECK(memcmp(&after, &own, sizeof own) == 0);
    hs_team_barrier(comm);
}

static void check_all(hs_comm *comm, void *model) {
    hs_timing_start(comm, HS_PHASE_COMPUTE);
    check_reductions(comm);
    check_halos(comm);
    check_whole(comm, model);
    check_first_touch(comm, model);
    hs_timing_stop(comm);
}

// One thread of T works for 3 units and the others for 1, so the load balance is (T + 2) / 3T.
static void find_imbalance(hs_comm *comm, void *found) {
    const double unit = 0.04, threads = hs_job_ranks() * hs_job_threads();
    const hs_tile tile = own_tile(comm);
    hs_comm_barrier(comm);
    hs_timing_start(comm, HS_PHASE_COMPUTE);
    hs_comm_kernels(comm)->fill(&(hs_region){.tile = &tile, .box = tile.box}, (float)unit, NULL);
    hs_comm_barrier(comm);
    hs_timing_stop(comm);

    const hs_timing timing = hs_timing_collect(comm, true);
    const hs_spread *phases = timing.phases;
    const double waited = phases[HS_PHASE_REDUCTION].mean + phases[HS_PHASE_THREAD_SYNC].mean;
    if (hs_comm_worker(comm) == 0)
        *(bool *)found = fabs(timing.load_balance - (threads + 2) / (3 * threads)) < 0.05 &&
                         fabs(waited / unit - 2 * (threads - 1) / threads) < 0.3 &&
                         phases[HS_PHASE_COMPUTE].max >= 2.99 * unit && timing.communication > 0.9;
}

static void run(hs_model model, const int64_t cells[3], hs_worker_main *main, void *context) {
    hs_partition partition;
    hs_error error;
    const int any[3] = {0}, dims = cells[2] > 1 ? 3 : 2;
    CHECK(hs_model_settle(&model, kernels->on_device, &error));
    CHECK(hs_partition_make(&partition, dims, cells, hs_model_workers(&model), any, &error));
    hs_job_run(&model, &partition, kernels, main, context ? context : &model);
}

// A busy machine can stretch a sleep, but cannot make wrong figures right: one good try will do.
static void check_imbalance(hs_threading threading) {
    bool found = false;
    for (int attempt = 0; attempt < 50 && !found; attempt++) {
        run((hs_model){.threading = threading}, (int64_t[]){200, 200, 1}, find_imbalance, &found);
        hs_job_broadcast(&found, sizeof found);
    }
    CHECK(found);
}

static void check_variant(hs_halo_variant halo, hs_threading threading) {
    run((hs_model){.halo = halo, .threading = threading}, (int64_t[]){83, 71, 1}, check_all, NULL);
    run((hs_model){halo, threading, HS_SHARING_WINDOW, .first_touch = HS_TOUCH_SERIAL},
        (int64_t[]){19, 23, 17}, check_all, NULL);
}

static bool asked(char **argv, const char *word) {
    while (*++argv)
        if (strcmp(*argv, word) == 0)
            return true;
    return false;
}

int main(int argc, char **argv) {
#ifdef HS_THREADED
    hs_job_start(&argc, &argv, true);
#else
    hs_job_start(&argc, &argv, false);
#endif
    if (asked(argv, "device") || asked(argv, "streams"))
        kernels = emulated_device(&on_host,
                                  EMULATE_DELAY | (asked(argv, "streams") ? EMULATE_STREAMS : 0));
    const int threadings = hs_job_threads() > 1 && !kernels->on_device ? 2 : 1;
    for (int threading = 0; threading < threadings; threading++) {
        if (asked(argv, "imbalance"))
            check_imbalance((hs_threading)threading);
        for (int halo = 0; hs_halo_names[halo]; halo++)
            if ((argc == 1 && halo != HS_HALO_NCCL) || asked(argv, hs_halo_names[halo]))
                check_variant((hs_halo_variant)halo, (hs_threading)threading);
    }
    hs_error error = {0};
    const bool ok = hs_job_rank() == 0 || hs_fail(&error, HS_EXIT_INPUT, "%d", hs_job_rank());
    CHECK(hs_job_agree(ok, &error) == (hs_job_ranks() == 1));
    CHECK(hs_job_ranks() == 1 || strcmp(error.message, "1") == 0);
    if (hs_job_rank() == 0)
        printf("ok on %d nodes\n", hs_job()->nodes);
    hs_job_end();
    return 0;
}
