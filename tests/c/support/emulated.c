#include "tests/c/support/emulated.h"

#include "comm/device/nccl.h"
#include "comm/ranks.h"
#include "kernels/streams.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static const hs_kernels *host;
static bool delayed;

// ---- Streams

typedef struct task task;

struct task {
    bool (*run)(const task *self); // false, having done nothing, if it must wait for a peer
    hs_region at;
    size_t bytes;
    void *to;
    const void *from;
    hs_shipment shipment;
    void *fields[HS_MAX_SHIPPED_FIELDS];
    hs_parcel parcels[16];
    hs_shared_sum sum;
    const hs_traffic *out, *in;
    task *next;
};

struct hs_recording {
    task *first;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static task *first_streams[HS_MAX_PEERS];
static _Thread_local struct {
    int peer, polls;
    bool aside;
    task *second_stream;
    hs_recording *recording;
} own;

static void append(task **list, task *more) {
    pthread_mutex_lock(&lock);
    while (*list)
        list = &(*list)->next;
    *list = more;
    pthread_mutex_unlock(&lock);
}

static task **first_stream(void) {
    return own.recording ? &own.recording->first : &first_streams[own.peer];
}

static void resume(void) {
    own.aside = false;
}

static void join(void) {
    resume();
    append(first_stream(), own.second_stream);
    own.second_stream = NULL;
}

static void fork_stream(void) {
    join();
    own.aside = true;
}

static bool step(task **stream) {
    task *first = *stream;
    if (!first || !first->run(first))
        return false;
    *stream = first->next;
    free(first);
    return true;
}

// A peer's stream moves on only as far as this one needs it to.
static void finish_stream(void) {
    if (own.recording)
        hs_die("a recording waits");
    if (own.aside)
        fork_stream();
    pthread_mutex_lock(&lock);
    for (task **stream = first_stream(); *stream;)
        for (int peer = 0; !step(stream) && !step(&first_streams[peer]);)
            if (++peer == HS_MAX_PEERS)
                hs_die("a kernel waits for one that is not launched");
    pthread_mutex_unlock(&lock);
}

static bool busy(void) {
    return ++own.polls % 3;
}

static void launch(task work) {
    task *kept = hs_calloc(1, sizeof work);
    *kept = work;
    kept->next = NULL;
    append(own.aside ? &own.second_stream : first_stream(), kept);
    if (!delayed)
        finish_stream();
}

static void record(void) {
    own.recording = hs_calloc(1, sizeof *own.recording);
}

static hs_recording *finish(void) {
    hs_recording *recording = own.recording;
    if (own.second_stream)
        hs_die("a recording ends before its streams have joined");
    own.recording = NULL;
    return recording;
}

static void replay(hs_recording *recording) {
    for (const task *work = recording->first; work; work = work->next)
        launch(*work);
}

static void discard(hs_recording *recording) {
    for (task *next; recording->first; recording->first = next) {
        next = recording->first->next;
        free(recording->first);
    }
    free(recording);
}

static bool attach(int peer, int peers, bool same, hs_gpu *gpu) {
    (void)peers, (void)same, (void)gpu;
    own.peer = peer;
    return true;
}

static void detach(int peer) {
    (void)peer;
}

static void *handle(void) {
    return NULL;
}

static void group(const hs_region *parts, int count) {
    (void)parts, (void)count;
}

// ---- Memory and plain operations

static void release(void *memory, size_t bytes) {
    finish_stream();
    host->release(memory, bytes);
}

static void release_staging(void *memory) {
    finish_stream();
    host->release_staging(memory);
}

static void copy(void *to, const void *from, size_t bytes) {
    finish_stream();
    memcpy(to, from, bytes);
}

static bool run_pack(const task *work) {
    host->pack(&work->at, work->bytes, work->from, work->to);
    return true;
}

static bool run_unpack(const task *work) {
    host->unpack(&work->at, work->bytes, work->from, work->to);
    return true;
}

static void pack(const hs_region *at, size_t cell_bytes, const void *field, void *buffer) {
    launch((task){run_pack, *at, cell_bytes, buffer, .from = field});
}

static void unpack(const hs_region *at, size_t cell_bytes, const void *buffer, void *field) {
    launch((task){run_unpack, *at, cell_bytes, field, .from = buffer});
}

// As the tuning's `cg_recomputes_rim` promises.
static void cg_pass(const hs_region *at, const hs_operator *A, const hs_cg_pass *pass) {
    hs_cg_pass update = *pass;
    update.dots = false;
    update.u = NULL;
    for (int side = 0; pass->update && pass->dots && side < 2 * at->tile->dims; side++) {
        const int d = side / 2;
        hs_box layer = at->box;
        layer.lo[d] = side % 2 ? at->box.hi[d] : at->box.lo[d] - 1;
        layer.hi[d] = layer.lo[d] + 1;
        layer = hs_box_intersect(layer, hs_box_of(at->tile->mesh));
        if (!hs_box_empty(at->box))
            host->cg_pass(&(hs_region){at->tile, layer, NULL}, A, &update);
    }
    host->cg_pass(at, A, pass);
}

// ---- Shipments and sums

static bool move_parcels(const task *work, bool packs) {
    const hs_shipment *all = &work->shipment;
    const hs_parcel *end = work->parcels + all->count;
    const uint32_t round = *all->rounds + 1;
    for (const hs_parcel *parcel = work->parcels; parcel < end && !packs; parcel++)
        if (parcel->signal && *parcel->signal < round)
            return false;
    for (const hs_parcel *parcel = work->parcels; parcel < end; parcel++) {
        const hs_region at = {all->tile, parcel->box, NULL};
        char *buffer = parcel->buffers[round % 2];
        for (int n = 0; n < all->field_count; n++) {
            char *cells = buffer + (size_t)(n * hs_box_cells(at.box)) * all->cell_bytes;
            if (packs)
                host->pack(&at, all->cell_bytes, work->fields[n], cells);
            else
                host->unpack(&at, all->cell_bytes, cells, work->fields[n]);
        }
        const uint64_t stamp = hs_stamp(round, parcel->sender, parcel->receiver);
        if (parcel->stamped && packs)
            memcpy(buffer + parcel->stamp_at, &stamp, sizeof stamp);
        else if (parcel->stamped && memcmp(buffer + parcel->stamp_at, &stamp, sizeof stamp) != 0)
            all->ledger->stale_from = 1 + parcel->sender;
        if (parcel->signal && packs)
            *parcel->signal = round;
    }
    *all->rounds = round;
    return true;
}

static bool run_pack_all(const task *work) {
    return move_parcels(work, true);
}

static bool run_unpack_all(const task *work) {
    return move_parcels(work, false);
}

static void ship(const hs_shipment *shipment, bool (*run)(const task *)) {
    task work = {.run = run, .shipment = *shipment};
    if ((size_t)shipment->count > sizeof work.parcels / sizeof *work.parcels)
        hs_die("too many parcels to emulate");
    for (int n = 0; n < shipment->count; n++)
        work.parcels[n] = shipment->parcels[n];
    for (int n = 0; n < shipment->field_count; n++)
        work.fields[n] = shipment->fields[n];
    launch(work);
}

static void pack_all(const hs_shipment *shipment) {
    ship(shipment, run_pack_all);
}

static void unpack_all(const hs_shipment *shipment) {
    ship(shipment, run_unpack_all);
}

static bool run_post(const task *work) {
    const hs_shared_sum *sum = &work->sum;
    const uint32_t round = *sum->rounds + 1;
    for (int peer = 0; peer < sum->peers; peer++) {
        hs_sum_slot *slot = &sum->boards[peer][sum->peer];
        double *terms = slot->terms[sum->peers > 1 && round % 2];
        memcpy(terms, sum->values, (size_t)sum->count * sizeof *terms);
        terms[sum->count] = hs_check_term(round, sum->worker);
        slot->signal = round;
    }
    return true;
}

static bool run_collect(const task *work) {
    const hs_shared_sum *sum = &work->sum;
    const uint32_t round = *sum->rounds + 1;
    double totals[HS_MAX_TERMS] = {0};
    for (int peer = 0; peer < sum->peers; peer++) {
        const hs_sum_slot *slot = &sum->boards[sum->peer][peer];
        if (slot->signal < round)
            return false;
        for (int n = 0; n <= sum->count; n++)
            totals[n] += slot->terms[sum->peers > 1 && round % 2][n];
    }
    const bool wrong = totals[sum->count] != hs_check_total(round, sum->workers);
    for (int n = 0; n < sum->count; n++)
        sum->values[n] = wrong ? NAN : totals[n];
    sum->ledger->wrong_sums += wrong;
    *sum->rounds = round;
    return true;
}

static void add_up(const hs_shared_sum *sum) {
    if (sum->post)
        launch((task){run_post, .sum = *sum});
    if (sum->collect)
        launch((task){run_collect, .sum = *sum});
}

static void mark(hs_ledger *ledger) {
    (void)ledger;
}

const hs_kernels *emulated_device(const hs_kernels *plain, int features) {
    static const hs_streams streams = {attach, detach,   fork_stream, resume, join,        handle,
                                       group,  pack_all, unpack_all,  add_up, .mark = mark};
    static hs_kernels table;
    host = plain;
    delayed = features & EMULATE_DELAY;
    table = *plain;
    table.on_device = true;
    table.streams = features & EMULATE_STREAMS ? &streams : NULL;
    table.release = release;
    table.release_staging = release_staging;
    table.upload = table.download = copy;
    table.wait = finish_stream;
    table.busy = busy;
    table.record = delayed ? record : NULL;
    table.finish = finish;
    table.replay = replay;
    table.discard = discard;
    table.pack = pack;
    table.unpack = unpack;
    table.cg_pass = cg_pass;
    table.tuning.cg_in_place = false;
    table.tuning.cg_recomputes_rim = true;
    return &table;
}

// ---- NCCL. Outside a recording it runs at once, since a rank cannot move another's stream on.

static bool run_exchange(const task *work) {
    const hs_transport *transport = hs_job()->net->transports[HS_HALO_P2P];
    void *transfer = transport->create(work->out, work->in);
    transport->start(transfer);
    transport->wait(transfer);
    transport->destroy(transfer);
    return true;
}

static bool run_all_reduce(const task *work) {
    hs_ranks_reduce(HS_JOB, HS_SUM, work->to, (int)(work->bytes / sizeof(double)));
    return true;
}

static void launch_collective(task work) {
    launch(work);
    if (!own.recording)
        finish_stream();
}

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names.
__typeof__(hs_nccl_open) __real_hs_nccl_open, __wrap_hs_nccl_open;
__typeof__(hs_nccl_exchange) __real_hs_nccl_exchange, __wrap_hs_nccl_exchange;
__typeof__(hs_nccl_sum) __real_hs_nccl_sum, __wrap_hs_nccl_sum;

bool __wrap_hs_nccl_open(hs_error *error) {
    return host || __real_hs_nccl_open(error);
}

void __wrap_hs_nccl_exchange(const hs_traffic *out, const hs_traffic *in, void *stream) {
    if (host)
        launch_collective((task){run_exchange, .out = out, .in = in});
    else
        __real_hs_nccl_exchange(out, in, stream);
}

void __wrap_hs_nccl_sum(double *values, int count, void *stream) {
    if (host)
        launch_collective(
            (task){run_all_reduce, .to = values, .bytes = (size_t)count * sizeof *values});
    else
        __real_hs_nccl_sum(values, count, stream);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
