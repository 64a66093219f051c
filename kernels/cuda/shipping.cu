// Packs and unpacks all of an exchange in one launch each, and adds up sums among peers.
//
// A kernel that waits for a peer's signal spins. It has few blocks, so that on a shared GPU the
// peer's kernels still find room.
#include "kernels/cuda/pack.cuh"

namespace hs_cuda {

constexpr uint64_t PATIENCE = 20'000'000'000; // nanoseconds

static DEVICE uint64_t nanoseconds(void) {
    uint64_t now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now)::"memory");
    return now;
}

// Whichever GPU sees this thread's next store also sees all that the thread has seen so far.
static DEVICE void publish(void) {
    asm volatile("fence.acq_rel.sys;" ::: "memory");
}

static DEVICE void raise_signal(uint32_t *signal, uint32_t round) {
    *(volatile uint32_t *)signal = round;
}

// After giving up, the stamp or the check term is found wrong, which fails the run.
static DEVICE void await_signal(const uint32_t *signal, uint32_t round, hs_ledger *ledger) {
    volatile int *gave_up = &ledger->gave_up;
    const uint64_t start = nanoseconds();
    for (unsigned polls = 1;; polls++) {
        uint32_t seen;
        asm volatile("ld.acquire.sys.u32 %0, [%1];" : "=r"(seen) : "l"(signal) : "memory");
        if ((int32_t)(seen - round) >= 0)
            return;
        if (polls % 64 == 0 && (*gave_up || nanoseconds() - start > PATIENCE)) {
            *gave_up = true;
            return;
        }
    }
}

// ---- Halos

enum { SHIP_THREADS = 512, MOST_PARCELS = 27 };

struct parcel_plan {
    unsigned start, end; // of its values, among those of all parcels
    unsigned width, height, depth;
    int64_t first_index;
    char *buffers[2];
    size_t stamp_at;
    uint32_t *signal;
    int sender, receiver;
    bool stamped;
};

struct shipment_plan {
    int count, field_count;
    unsigned values; // a value is one field's cell
    bool signals, marked, ends_round;
    int64_t stride[3];
    void *fields[HS_MAX_SHIPPED_FIELDS];
    uint32_t *rounds;
    hs_ledger *ledger;
    parcel_plan parcels[MOST_PARCELS];
};

// A thread has several cells under way at once, since few blocks may have to move a whole level.
template <typename T, bool PACKS>
DEVICE void copy_cells(const shipment_plan &plan, uint32_t round) {
    enum { AT_ONCE = 4 };
    const unsigned threads = gridDim.x * SHIP_THREADS;
    for (unsigned first = blockIdx.x * SHIP_THREADS + threadIdx.x; first < plan.values;
         first += AT_ONCE * threads) {
        T values[AT_ONCE], *targets[AT_ONCE];
        EACH (k, AT_ONCE) {
            const unsigned n = first + k * threads;
            if (n >= plan.values)
                break;
            int p = 0;
            while (n >= plan.parcels[p].end)
                p++;
            const parcel_plan &parcel = plan.parcels[p];
            const unsigned place = n - parcel.start, row = place / parcel.width;
            const unsigned plane = row / parcel.height;
            T *dense = (T *)parcel.buffers[round % 2] + place;
            T *cell = (T *)plan.fields[plane / parcel.depth] + parcel.first_index +
                      place % parcel.width + row % parcel.height * plan.stride[1] +
                      plane % parcel.depth * plan.stride[2];
            values[k] = PACKS ? *cell : __ldcv(dense);
            targets[k] = PACKS ? dense : cell;
        }
        EACH (k, AT_ONCE)
            if (first + k * threads < plan.values)
                *targets[k] = values[k];
    }
}

// True in the first thread of the block that finishes last.
static DEVICE bool finishes_last(const shipment_plan &plan, bool publishes) {
    __syncthreads();
    if (threadIdx.x > 0)
        return false;
    bool last = gridDim.x == 1;
    if (!last) {
        if (publishes)
            asm volatile("fence.acq_rel.gpu;" ::: "memory"); // for the last block to pass on
        last = atomicInc(&plan.ledger->arrivals, gridDim.x - 1) == gridDim.x - 1;
    }
    if (last && publishes)
        publish();
    return last;
}

template <typename T>
__global__ void __launch_bounds__(SHIP_THREADS)
    pack_kernel(const __grid_constant__ shipment_plan plan) {
    await_turn();
    const uint64_t start = nanoseconds();
    const uint32_t round = *plan.rounds + 1;
    copy_cells<T, true>(plan, round);
    if (blockIdx.x == 0 && threadIdx.x < plan.count && plan.parcels[threadIdx.x].stamped) {
        const parcel_plan &parcel = plan.parcels[threadIdx.x];
        *(uint64_t *)(parcel.buffers[round % 2] + parcel.stamp_at) =
            hs_stamp(round, parcel.sender, parcel.receiver);
    }
    if (!finishes_last(plan, plan.signals))
        return;
    for (int p = 0; p < plan.count; p++)
        if (plan.parcels[p].signal)
            raise_signal(plan.parcels[p].signal, round);
    if (plan.ends_round)
        *plan.rounds = round;
    plan.ledger->idle_since = 0;
    atomicAdd((unsigned long long *)&plan.ledger->pack, nanoseconds() - start);
}

template <typename T>
__global__ void __launch_bounds__(SHIP_THREADS)
    unpack_kernel(const __grid_constant__ shipment_plan plan) {
    await_turn();
    hs_ledger *ledger = plan.ledger;
    const uint64_t marked = plan.marked ? *(volatile uint64_t *)&ledger->idle_since : 0;
    const uint64_t start = nanoseconds();
    const uint32_t round = *plan.rounds + 1;
    const parcel_plan *own = threadIdx.x < plan.count ? &plan.parcels[threadIdx.x] : NULL;
    if (own && own->signal)
        await_signal(own->signal, round, ledger);
    __syncthreads();
    const uint64_t arrived = nanoseconds();

    const bool checks = blockIdx.x == 0 && own && own->stamped;
    const uint64_t stamp =
        checks ? __ldcv((const uint64_t *)(own->buffers[round % 2] + own->stamp_at)) : 0;
    copy_cells<T, false>(plan, round);
    if (checks && stamp != hs_stamp(round, own->sender, own->receiver))
        atomicCAS(&ledger->stale_from, 0, 1 + own->sender);
    if (!finishes_last(plan, false))
        return;
    if (plan.ends_round)
        *plan.rounds = round;
    atomicAdd((unsigned long long *)&ledger->halo_wait,
              arrived - (marked && marked < start ? marked : start));
    atomicAdd((unsigned long long *)&ledger->pack, nanoseconds() - arrived);
}

static void add_parcel(shipment_plan *plan, const hs_tile *tile, const hs_parcel &parcel) {
    const hs_box box = parcel.box;
    const int64_t values = plan->field_count * hs_box_cells(box);
    const unsigned start = plan->values;
    if (start + values > INT32_MAX)
        hs_die("a halo of more than %d values is too large for a GPU", INT32_MAX);
    plan->values += (unsigned)values;
    plan->signals |= parcel.signal != NULL;
    plan->parcels[plan->count++] = {start,
                                    plan->values,
                                    (unsigned)hs_box_extent(box, 0),
                                    (unsigned)hs_box_extent(box, 1),
                                    (unsigned)hs_box_extent(box, 2),
                                    hs_tile_index(tile, box.lo[0], box.lo[1], box.lo[2]),
                                    {parcel.buffers[0], parcel.buffers[1]},
                                    parcel.stamp_at,
                                    parcel.signal,
                                    parcel.sender,
                                    parcel.receiver,
                                    parcel.stamped};
}

// A halo has at most 26 neighbours, but a gathered level may have more parcels than a launch takes.
template <bool PACKS> static void ship(const hs_shipment *shipment) {
    for (int next = 0; next < shipment->count;) {
        shipment_plan plan = {};
        plan.field_count = shipment->field_count;
        plan.marked = shipment->marked && next == 0;
        plan.stride[1] = shipment->tile->stride[1];
        plan.stride[2] = shipment->tile->stride[2];
        for (int f = 0; f < plan.field_count; f++)
            plan.fields[f] = shipment->fields[f];
        plan.rounds = shipment->rounds;
        plan.ledger = shipment->ledger;
        while (next < shipment->count && plan.count < MOST_PARCELS)
            add_parcel(&plan, shipment->tile, shipment->parcels[next++]);
        plan.ends_round = next == shipment->count;

        const bool single = shipment->cell_bytes == sizeof(float), spins = !PACKS && plan.signals;
        const int64_t most =
            spins ? context.multiprocessors * 3 / 4 / context.sharers : context.multiprocessors * 2;
        const int64_t blocks = hs_max(hs_min(hs_ceil_div(plan.values, SHIP_THREADS), most), 1);
        launch(PACKS ? (single ? pack_kernel<float> : pack_kernel<double>)
                     : (single ? unpack_kernel<float> : unpack_kernel<double>),
               blocks, SHIP_THREADS, 0, plan);
    }
}

static __global__ void mark_kernel(hs_ledger *ledger) {
    await_turn();
    ledger->idle_since = nanoseconds();
}

static void mark(hs_ledger *ledger) {
    launch(mark_kernel, 1, 1, 0, ledger);
}

// ---- Sums. Thread n serves term n and peer n.

static_assert(HS_MAX_PEERS <= HS_MAX_TERMS, "a thread for each peer");

static __global__ void sum_kernel(const __grid_constant__ hs_shared_sum sum) {
    await_turn();
    const int n = threadIdx.x;
    const uint64_t start = sum.post || sum.peers > 1 ? nanoseconds() : sum.ledger->idle_since;
    const uint32_t round = *sum.rounds + 1, side = sum.peers > 1 ? round % 2 : 0;
    if (sum.post) {
        const double term = n < sum.count ? sum.values[n] : hs_check_term(round, sum.worker);
        for (int peer = 0; n <= sum.count && peer < sum.peers; peer++)
            sum.boards[peer][sum.peer].terms[side][n] = term;
        __syncthreads();
        if (n < sum.peers) {
            publish();
            raise_signal(&sum.boards[n][sum.peer].signal, round);
        }
    }
    if (!sum.collect) {
        if (n == 0)
            sum.ledger->idle_since = start;
        return;
    }

    const hs_sum_slot *slots = sum.boards[sum.peer];
    if (n < sum.peers)
        await_signal(&slots[n].signal, round, sum.ledger);
    __syncthreads();
    double total = 0;
#pragma unroll 4
    for (int peer = 0; peer < sum.peers; peer++)
        total += __ldcv(&slots[peer].terms[side][n]);
    const bool wrong =
        __syncthreads_or(n == sum.count && total != hs_check_total(round, sum.workers));
    if (n < sum.count)
        sum.values[n] = wrong ? NAN : total;
    if (n > 0)
        return;
    *sum.rounds = round;
    if (wrong)
        sum.ledger->wrong_sums++;
    atomicAdd((unsigned long long *)&sum.ledger->reduction, nanoseconds() - start);
}

static void add_up(const hs_shared_sum *sum) {
    launch(sum_kernel, 1, HS_MAX_TERMS, 0, *sum);
}

void add_shipping_kernels(hs_streams *streams) {
    streams->pack = ship<true>;
    streams->unpack = ship<false>;
    streams->sum = add_up;
    streams->mark = mark;
}

} // namespace hs_cuda
