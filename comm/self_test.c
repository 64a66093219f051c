// A run's test of its own halos and reductions. A deck's fields may be the same at a cut in every
// round, so the test brings values of its own.
#include "base/hash.h"
#include "base/pieces.h"
#include "comm/device/device.h"
#include "comm/halo/halo.h"

#include <stdlib.h>
#include <string.h>

// A mailbox has two buffers, which take turns.
enum { ROUNDS = 2 };

// A row of cells holds a piece of the cycle 1, 2, ..., CYCLE, so that it is written and compared at
// the speed of memcpy and memcmp. It is a prime.
enum { CYCLE = 4093 };

// Few enough to stay in a core's own cache.
enum { STAGED_CELLS = 1 << 15 };

typedef struct {
    float floats[CYCLE];
    double doubles[CYCLE];
} cycles;

typedef struct {
    hs_comm *comm;
    void *const *spare;
    size_t spare_bytes;
    char *staging; // of STAGED_CELLS
    const cycles *values;
} halo_test;

typedef enum { WRITE, COMPARE, ZERO } action;

// Writes the round's values for a box to the staging, x fastest, or tells whether they are there.
// A hash of the field and the row says where in the cycle a row starts; each round is one further.
static bool stage(const halo_test *test, action what, size_t cell_bytes, hs_box box, uint32_t round,
                  int field) {
    const char *cycle = cell_bytes == sizeof(float) ? (const char *)test->values->floats
                                                    : (const char *)test->values->doubles;
    char *cells = test->staging;
    for (int64_t k = box.lo[2]; k < box.hi[2]; k++) {
        const uint64_t plane = hs_hash(hs_hash(0, field), k);
        for (int64_t j = box.lo[1]; j < box.hi[1]; j++) {
            const uint64_t start = (hs_hash(plane, j) >> 32) + round;
            for (int64_t i = box.lo[0], count; i < box.hi[0]; i += count) {
                const int64_t place = (int64_t)((start + i) % CYCLE);
                count = hs_min(box.hi[0] - i, CYCLE - place);
                const size_t bytes = (size_t)count * cell_bytes;
                if (what == WRITE)
                    memcpy(cells, cycle + place * cell_bytes, bytes);
                else if (memcmp(cells, cycle + place * cell_bytes, bytes) != 0)
                    return false;
                cells += bytes;
            }
        }
    }
    return true;
}

// WRITE gives the cells the next round's values. COMPARE tells whether they hold the last round's.
static bool visit_cells(const halo_test *test, action what, const hs_halo *halo,
                        const hs_region *at, void *const fields[], int field) {
    const hs_kernels *kernels = test->comm->kernels;
    const size_t cell_bytes = halo->shape.cell_bytes;
    if (what == COMPARE) {
        kernels->pack(at, cell_bytes, fields[field], test->staging);
        kernels->wait();
        return stage(test, COMPARE, cell_bytes, at->box, halo->round, field);
    }
    if (what == WRITE)
        stage(test, WRITE, cell_bytes, at->box, halo->round + 1, field);
    else
        memset(test->staging, 0, (size_t)hs_box_cells(at->box) * cell_bytes);
    kernels->unpack(at, cell_bytes, test->staging, fields[field]);
    kernels->wait();
    return true;
}

static void visit_links(const halo_test *test, action what, const hs_halo *halo,
                        const hs_links links[], const hs_tile *tile, void *const fields[]) {
    for (int d = 0; d < HS_DISTANCES; d++)
        for (const hs_link *link = links[d].at; link < links[d].at + links[d].count; link++)
            for (int64_t piece = 0; piece < hs_piece_count(link->box, STAGED_CELLS); piece++) {
                const hs_region at = {tile, hs_piece(link->box, STAGED_CELLS, piece), NULL};
                for (int n = 0; n < halo->shape.fields; n++)
                    if (!visit_cells(test, what, halo, &at, fields, n))
                        hs_note_fault(test->comm, HS_WRONG_CELLS, link->sender);
            }
}

static void test_halo(const halo_test *test, hs_halo *halo) {
    const hs_halo_shape *shape = &halo->shape;
    const bool in_place = shape->from_tile == shape->to_tile;
    const int count = (in_place ? 1 : 2) * shape->fields;
    const size_t bytes =
        (size_t)hs_max(shape->from_tile->size, shape->to_tile->size) * shape->cell_bytes;
    const int borrowed = bytes <= test->spare_bytes ? 2 : 0;
    void *fields[2 * HS_MAX_HALO_FIELDS] = {0};
    for (int n = 0; n < count; n++)
        fields[n] = n < borrowed ? test->spare[n] : hs_comm_allocate(test->comm, bytes);
    void *const *from = fields, *const *to = fields + count - shape->fields;

    for (int round = 0; round < ROUNDS; round++) {
        visit_links(test, WRITE, halo, halo->out, shape->from_tile, from);
        hs_halo_begin(halo, from);
        hs_halo_end(halo, to);
        visit_links(test, COMPARE, halo, halo->in, shape->to_tile, to);
    }
    visit_links(test, ZERO, halo, halo->out, shape->from_tile, from);
    visit_links(test, ZERO, halo, halo->in, shape->to_tile, to);
    for (int n = borrowed; n < count; n++)
        hs_comm_release(test->comm, fields[n], bytes);
}

// Worker w gives (w + 1) n as value n, of as many as CG has.
static void test_reductions(hs_comm *comm) {
    enum { VALUES = 5 };
    double sums[VALUES], deferred[VALUES], in_fields[VALUES], maxima[VALUES];
    for (int n = 0; n < VALUES; n++)
        sums[n] = deferred[n] = maxima[n] = (comm->worker + 1.0) * (n + 1);
    double *resident = hs_comm_allocate(comm, sizeof sums);
    comm->kernels->upload(resident, sums, sizeof sums);
    hs_reduce_in_fields(comm, resident, VALUES);
    comm->kernels->download(in_fields, resident, sizeof sums);
    hs_comm_release(comm, resident, sizeof sums);
    hs_reduce(comm, HS_SUM, sums, VALUES);
    hs_reduce(comm, HS_MAX, maxima, VALUES);
    hs_reduce_begin(comm, deferred, VALUES);
    hs_reduce_end(comm);
    for (int n = 0; n < VALUES; n++) {
        const double greatest = (double)comm->workers * (n + 1);
        const double total = greatest * (comm->workers + 1) / 2;
        if (sums[n] != total || deferred[n] != total || in_fields[n] != total ||
            maxima[n] != greatest)
            hs_note_fault(comm, HS_WRONG_REDUCTION, comm->worker);
    }
}

void hs_comm_connect(hs_comm *comm) {
    for (hs_halo *halo = comm->halos; halo; halo = halo->older) {
        hs_halo_begin(halo, NULL);
        hs_halo_end(halo, NULL);
    }
    double nothing = 0;
    hs_reduce_begin(comm, &nothing, 1);
    hs_reduce_end(comm);
    hs_reduce(comm, HS_SUM, &nothing, 1);
    if (comm->device && comm->device->path == HS_VIA_NCCL)
        hs_device_sum(comm, comm->device->scratch, 1);
}

void hs_comm_self_test(hs_comm *comm, void *const spare[2], size_t spare_bytes) {
    if (comm->workers == 1)
        return;
    const size_t bytes = STAGED_CELLS * sizeof(double);
    cycles *values = hs_calloc(1, sizeof *values);
    for (int n = 0; n < CYCLE; n++)
        values->doubles[n] = values->floats[n] = (float)(n + 1);
    const halo_test test = {comm, spare, spare_bytes, comm->kernels->allocate_staging(bytes),
                            values};
    if (!test.staging)
        hs_die("out of memory: %zu bytes to test the halos", bytes);
    for (hs_halo *halo = comm->halos; halo; halo = halo->older)
        test_halo(&test, halo);
    comm->kernels->release_staging(test.staging);
    free(values);
    test_reductions(comm);
}

bool hs_comm_is_sound(hs_comm *comm, hs_error *error) {
    static const char *const faults[] = {[HS_STALE_MESSAGE] = "a stale or wrong halo message",
                                         [HS_WRONG_CELLS] = "wrong cells in the test of the halos"};
    if (comm->device)
        hs_device_note_faults(comm);
    double pairs[HS_FAULT_KINDS]; // (1 + sender) workers + receiver, or 0
    for (int kind = 0; kind < HS_FAULT_KINDS; kind++)
        pairs[kind] =
            comm->suspects[kind] ? (double)comm->suspects[kind] * comm->workers + comm->worker : 0;
    hs_reduce(comm, HS_MAX, pairs, HS_FAULT_KINDS);

    for (int kind = 0; kind < HS_WRONG_REDUCTION; kind++)
        if (pairs[kind] != 0)
            return hs_fail(error, HS_EXIT_UNSOLVED,
                           "communication is faulty: worker %d got %s from worker %d",
                           (int)((int64_t)pairs[kind] % comm->workers), faults[kind],
                           (int)((int64_t)pairs[kind] / comm->workers) - 1);
    return pairs[HS_WRONG_REDUCTION] == 0 ||
           hs_fail(error, HS_EXIT_UNSOLVED,
                   "communication is faulty: a reduction over the workers gave a wrong result");
}
