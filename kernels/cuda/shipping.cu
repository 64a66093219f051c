// Packs and unpacks all of an exchange in one launch each.
//
// A kernel that waits for a peer has few blocks, so that on a shared GPU the peer's still find
// room.
#include "kernels/cuda/pack.cuh"
#include "kernels/cuda/signals.cuh"

namespace hs_cuda {

enum { SHIP_THREADS = 512, AT_ONCE = 4, MOST_PARCELS = 27 };

struct parcel_plan {
    unsigned start, end; // of its values, among those of all parcels
    unsigned width, height, depth;
    bool stamped;
    int64_t first_index;
    char *buffers[2];
    size_t stamp_at;
    uint32_t *signal;
    int sender, receiver;
};

struct shipment_plan {
    int count, field_count;
    unsigned values; // a value is one field's cell
    bool single, marked, ends_round;
    uint8_t signals; // the parcels that have one
    int64_t stride[3];
    void *fields[HS_MAX_SHIPPED_FIELDS];
    uint32_t *rounds;
    hs_ledger *ledger;
    parcel_plan parcels[MOST_PARCELS];
};

// A thread has several cells under way at once, since few blocks may have to move a whole level.
template <typename T, bool PACKS>
DEVICE void copy_cells(const shipment_plan &plan, uint32_t round) {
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
static DEVICE bool finishes_last(unsigned *arrivals, bool publishes) {
    __syncthreads();
    if (threadIdx.x > 0)
        return false;
    bool last = gridDim.x == 1;
    if (!last) {
        if (publishes)
            asm volatile("fence.acq_rel.gpu;" ::: "memory"); // for the last block to pass on
        last = atomicInc(arrivals, gridDim.x - 1) == gridDim.x - 1;
    }
    if (last && publishes)
        publish();
    return last;
}

template <typename T> DEVICE void pack_all(const shipment_plan &plan) {
    const uint64_t start = nanoseconds();
    const uint32_t round = *plan.rounds + 1;
    copy_cells<T, true>(plan, round);
    if (blockIdx.x == 0 && threadIdx.x < plan.count && plan.parcels[threadIdx.x].stamped) {
        const parcel_plan &parcel = plan.parcels[threadIdx.x];
        *(uint64_t *)(parcel.buffers[round % 2] + parcel.stamp_at) =
            hs_stamp(round, parcel.sender, parcel.receiver);
    }
    if (!finishes_last(&plan.ledger->arrivals[0], plan.signals))
        return;
    for (int p = 0; p < plan.count; p++)
        if (plan.parcels[p].signal)
            raise_signal(plan.parcels[p].signal, round);
    if (plan.ends_round)
        *plan.rounds = round;
    plan.ledger->idle_since = 0;
    atomicAdd((unsigned long long *)&plan.ledger->pack, nanoseconds() - start);
}

template <typename T> DEVICE void unpack_all(const shipment_plan &plan) {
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
    if (!finishes_last(&ledger->arrivals[1], false))
        return;
    if (plan.ends_round)
        *plan.rounds = round;
    atomicAdd((unsigned long long *)&ledger->halo_wait,
              arrived - (marked && marked < start ? marked : start));
    atomicAdd((unsigned long long *)&ledger->pack, nanoseconds() - arrived);
}

template <typename T, bool PACKS>
__global__ void __launch_bounds__(SHIP_THREADS)
    ship_kernel(const __grid_constant__ shipment_plan plan) {
    await_turn();
    PACKS ? pack_all<T>(plan) : unpack_all<T>(plan);
}

template <typename T>
__global__ void __launch_bounds__(SHIP_THREADS)
    exchange_kernel(const __grid_constant__ shipment_plan out,
                    const __grid_constant__ shipment_plan in) {
    await_turn();
    pack_all<T>(out);
    unpack_all<T>(in);
}

static_assert(2 * sizeof(shipment_plan) <= 4096, "the limit on a kernel's arguments");

static int most_spinning_blocks(void) {
    return (int)hs_max(context.multiprocessors * 3 / 4 / context.sharers, 1);
}

static int64_t blocks_for(unsigned values, int most) {
    return hs_min(hs_max(hs_ceil_div(values, SHIP_THREADS), 1), most);
}

template <bool PACKS> static void launch_plan(const shipment_plan &plan) {
    const int most = !PACKS && plan.signals ? most_spinning_blocks() : 2 * context.multiprocessors;
    launch(plan.single ? ship_kernel<float, PACKS> : ship_kernel<double, PACKS>,
           blocks_for(plan.values, most), SHIP_THREADS, 0, plan);
}

// While recording, a small packing for peers is held back, so that an unpacking right after it can
// share its launch.
static thread_local shipment_plan held;

static void launch_held(void) {
    launch_plan<true>(held);
}

static bool can_share_launch(const shipment_plan &plan) {
    return context.recording && plan.signals == plan.count &&
           plan.values <= (unsigned)most_spinning_blocks() * AT_ONCE * SHIP_THREADS;
}

static void start_packing(const shipment_plan &plan) {
    launch_held_back();
    held = plan;
    context.held_back = launch_held;
    if (!can_share_launch(plan))
        launch_held_back();
}

static void start_unpacking(const shipment_plan &plan) {
    if (context.held_back != launch_held || held.single != plan.single || !can_share_launch(plan))
        return launch_plan<false>(plan);
    context.held_back = NULL;
    launch(plan.single ? exchange_kernel<float> : exchange_kernel<double>,
           blocks_for(max(held.values, plan.values), most_spinning_blocks()), SHIP_THREADS, 0, held,
           plan);
}

static void add_parcel(shipment_plan *plan, const hs_tile *tile, const hs_parcel &parcel) {
    const hs_box box = parcel.box;
    const int64_t values = plan->field_count * hs_box_cells(box);
    const unsigned start = plan->values;
    if (start + values > INT32_MAX)
        hs_die("a halo of more than %d values is too large for a GPU", INT32_MAX);
    plan->values += (unsigned)values;
    plan->signals += parcel.signal != NULL;
    plan->parcels[plan->count++] = {start,
                                    plan->values,
                                    (unsigned)hs_box_extent(box, 0),
                                    (unsigned)hs_box_extent(box, 1),
                                    (unsigned)hs_box_extent(box, 2),
                                    parcel.stamped,
                                    hs_tile_index(tile, box.lo[0], box.lo[1], box.lo[2]),
                                    {parcel.buffers[0], parcel.buffers[1]},
                                    parcel.stamp_at,
                                    parcel.signal,
                                    parcel.sender,
                                    parcel.receiver};
}

// A halo has at most 26 neighbours, but a gathered level may have more parcels than a launch takes.
template <bool PACKS> static void ship(const hs_shipment *shipment) {
    for (int next = 0; next < shipment->count;) {
        shipment_plan plan = {};
        plan.field_count = shipment->field_count;
        plan.single = shipment->cell_bytes == sizeof(float);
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
        (PACKS ? start_packing : start_unpacking)(plan);
    }
}

static __global__ void mark_kernel(hs_ledger *ledger) {
    await_turn();
    ledger->idle_since = nanoseconds();
}

static void mark(hs_ledger *ledger) {
    launch(mark_kernel, 1, 1, 0, ledger);
}

void add_shipping_kernels(hs_streams *streams) {
    streams->pack = ship<true>;
    streams->unpack = ship<false>;
    streams->mark = mark;
}

} // namespace hs_cuda
