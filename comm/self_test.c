// A run's test of its own halos and reductions. A deck's fields may be the same at a cut in every
// round, so the test brings values of its own.
#include "base/hash.h"
#include "comm/device/device.h"
#include "comm/halo/halo.h"

#include <string.h>

// A mailbox has two buffers, which take turns.
enum { ROUNDS = 2 };

typedef struct {
    hs_comm *comm;
    void *const *spare;
    size_t spare_bytes;
    void *staging; // holds any link's cells of one field
} halo_test;

// A cell's value is this plus its index along x: a whole number below 2²⁴, which a float holds.
static float row_start(uint32_t round, int field, int64_t j, int64_t k) {
    const uint64_t hash = hs_hash(hs_hash(hs_hash(round, field), j), k);
    return (float)(hash % (1 << 23));
}

// Writes the round's values for a box, x fastest, and returns whether they were there already.
// Round 0 has zeros.
static bool stage_values(void *staging, size_t cell_bytes, hs_box box, uint32_t round, int field) {
    float *floats = staging;
    double *doubles = staging;
    bool same = true;
    for (int64_t k = box.lo[2]; k < box.hi[2]; k++)
        for (int64_t j = box.lo[1]; j < box.hi[1]; j++) {
            const float start = row_start(round, field, j, k);
            for (int64_t i = box.lo[0]; i < box.hi[0]; i++) {
                const float value = round ? start + (float)(i & ((1 << 23) - 1)) : 0;
                if (cell_bytes == sizeof(float)) {
                    same &= *floats == value;
                    *floats++ = value;
                } else {
                    same &= *doubles == value;
                    *doubles++ = value;
                }
            }
        }
    return same;
}

static void write_cells(const halo_test *test, const hs_halo *halo, const hs_links links[],
                        const hs_tile *tile, void *const fields[], uint32_t round) {
    const hs_kernels *kernels = test->comm->kernels;
    for (int d = 0; d < HS_DISTANCES; d++)
        for (const hs_link *link = links[d].at; link < links[d].at + links[d].count; link++)
            for (int n = 0; n < halo->shape.fields; n++) {
                stage_values(test->staging, halo->shape.cell_bytes, link->box, round, n);
                kernels->unpack(&(hs_region){tile, link->box, NULL}, halo->shape.cell_bytes,
                                test->staging, fields[n]);
                kernels->wait();
            }
}

static void check_cells(const halo_test *test, const hs_halo *halo, void *const fields[]) {
    const hs_kernels *kernels = test->comm->kernels;
    const hs_links *links = halo->in;
    for (int d = 0; d < HS_DISTANCES; d++)
        for (const hs_link *link = links[d].at; link < links[d].at + links[d].count; link++)
            for (int n = 0; n < halo->shape.fields; n++) {
                kernels->pack(&(hs_region){halo->shape.to_tile, link->box, NULL},
                              halo->shape.cell_bytes, fields[n], test->staging);
                kernels->wait();
                if (!stage_values(test->staging, halo->shape.cell_bytes, link->box, halo->round, n))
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
        write_cells(test, halo, halo->out, shape->from_tile, from, halo->round + 1);
        hs_halo_begin(halo, from);
        hs_halo_end(halo, to);
        check_cells(test, halo, to);
    }
    write_cells(test, halo, halo->out, shape->from_tile, from, 0);
    write_cells(test, halo, halo->in, shape->to_tile, to, 0);
    for (int n = borrowed; n < count; n++)
        hs_comm_release(test->comm, fields[n], bytes);
}

static size_t largest_link(const hs_comm *comm) {
    int64_t cells = 1;
    for (const hs_halo *halo = comm->halos; halo; halo = halo->older)
        for (int d = 0; d < HS_DISTANCES; d++) {
            for (int n = 0; n < halo->out[d].count; n++)
                cells = hs_max(cells, hs_box_cells(halo->out[d].at[n].box));
            for (int n = 0; n < halo->in[d].count; n++)
                cells = hs_max(cells, hs_box_cells(halo->in[d].at[n].box));
        }
    return (size_t)cells * sizeof(double);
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
    const size_t bytes = largest_link(comm);
    const halo_test test = {comm, spare, spare_bytes, comm->kernels->allocate_staging(bytes)};
    if (!test.staging)
        hs_die("out of memory: %zu bytes to test the halos", bytes);
    memset(test.staging, 0, bytes);
    for (hs_halo *halo = comm->halos; halo; halo = halo->older)
        test_halo(&test, halo);
    comm->kernels->release_staging(test.staging);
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
