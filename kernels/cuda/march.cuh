// The march, for operations that need a cell's neighbours.
//
// A team of threads holds one plane of a part of the box, a pack to a thread, and marches along
// the last axis. In 2D a plane is a row and a team is one warp; in 3D a team is a block.
// Neighbours along x come by shuffle, along y in 3D through shared memory, and along the march from
// the thread's own registers. Teams never wait for each other: their planes overlap by a margin in
// which each stencil leaves one more layer invalid, and only the cells inside are stored.
//
// Inputs are copied to shared memory some planes ahead, which keeps the memory system busy with few
// threads and costs no registers.
#pragma once

#include "kernels/cuda/copy.cuh"
#include "kernels/cuda/march_plan.cuh"

namespace hs_cuda {

// A block has up to ROWS rows of LANES packs of 16 bytes, and fetches AHEAD planes ahead. A
// multiprocessor is to run BLOCKS blocks at once.
template <typename T, int DIMS_, int LANES_, int ROWS_, int AHEAD_, int BLOCKS_>
struct launch_shape {
    static constexpr int DIMS = DIMS_, ALONG = DIMS - 1, WIDTH = 16 / sizeof(T), LANES = LANES_,
                         ROWS = ROWS_, THREADS = LANES * ROWS, AHEAD = AHEAD_, BLOCKS = BLOCKS_;
    // In bytes. Whole cache lines would fetch too much beside the short rows of a 3D team.
    static constexpr int PREFETCH = DIMS == 2 ? 128 : 64;
    typedef T real;
    typedef pack<T, WIDTH> cells;
    static_assert(DIMS == 3 ? WARP % LANES == 0 : LANES == WARP, "a row lies within one warp");
};

// One thread's part in a task.
struct track {
    int x, y;       // of its pack; y is 0 in 2D
    int piece;      // along the march
    int lo, hi;     // the piece's planes
    int length;     // of the team's first piece, which is its longest
    int64_t origin; // the pack's index in plane 0
    int64_t stride; // between planes
    unsigned mask;  // the cells that it stores
    bool beyond_wall;
};

// Step n of a march, which takes in `plane`, where the thread's pack has `index`.
struct position {
    int n, plane;
    int64_t index;
    int taken, owned; // of the planes that the thread stores: those before this one, and all

    // Whether it stores the plane that came so many steps earlier.
    DEVICE bool owns(int lag) const {
        return (unsigned)(taken - lag) < (unsigned)owned;
    }
};

// A stencil needs three planes, so the steps before this one may leave some inputs out.
enum { FIRST_FULL_STEP = 2 };

DEVICE char *shared_memory(void) {
    extern __shared__ __align__(16) char bytes[];
    return bytes;
}

// A team that fetches INPUTS packs a plane. Each thread `show`s SHOWN packs: it puts them in shared
// memory for the rows beside it.
template <typename F, int INPUTS, int SHOWN> class team : public F {
  public:
    using typename F::cells;
    using typename F::real;

    static constexpr int FETCHED_SLOTS = F::AHEAD * INPUTS;
    static constexpr int SLOTS = FETCHED_SLOTS + (F::DIMS == 3 ? 2 * SHOWN : 0);
    static constexpr int BYTES_A_WARP = SLOTS * WARP * sizeof(cells);

    DEVICE team() {
        const unsigned thread = threadIdx.x;
        own = slots_of(thread);
        below = slots_of(thread >= F::LANES ? thread - F::LANES : thread);
        above = slots_of(thread + F::LANES < blockDim.x ? thread + F::LANES : thread);
    }

    // Calls work(track) for each of this team's tasks.
    template <typename Work> DEVICE void share(const march_plan &plan, Work work) {
        // The shuffle tells the compiler that a warp stays together.
        const unsigned teams = F::DIMS == 2 ? F::ROWS : 1;
        const unsigned member = F::DIMS == 2 ? __shfl_sync(ALL_LANES, threadIdx.x / WARP, 0) : 0;
        for (unsigned task = blockIdx.x * teams + member; task < plan.tasks;
             task += gridDim.x * teams)
            work(locate(plan, task));
    }

    // Marches up (`way` is 1) or down (-1) through the task's planes and the margins on either
    // side; a short last piece starts early. Calls step(position, inputs) with what
    // request(position) has asked to fetch.
    template <int UNROLL = 1, typename Request, typename Step>
    DEVICE void march(const track &t, const cut &along, int way, Request request, Step step) {
        const int planes = along.below + t.length + along.above;
        const int first = way > 0 ? t.hi - t.length - along.below : t.hi - 1 + along.above;
        // Beyond a wall all planes are alike, and would cost a narrow mesh a cache line each.
        const int fetches = t.beyond_wall ? min(planes, FIRST_FULL_STEP + F::AHEAD) : planes;
        const int early = way > 0 ? t.lo - first : along.above, owned = t.mask ? t.hi - t.lo : 0;
        const auto at_step = [&](int n, int64_t index) {
            return position{n, first + way * n, index, n - early, owned};
        };
        const int64_t leap = way * t.stride;
        int64_t index = t.origin + first * t.stride;
        const auto look_ahead = [&](int n) {
            if (n < fetches)
                request(at_step(n, index));
            end_batch();
            stage = stage == (F::AHEAD - 1) * INPUTS * WARP ? 0 : stage + INPUTS * WARP;
            index += leap;
        };
#pragma unroll 1
        for (int n = 0; n < F::AHEAD; n++)
            look_ahead(n);
#pragma unroll UNROLL
        for (int n = 0; n < planes; n++) {
            await_all_but<F::AHEAD - 1>();
            cells inputs[INPUTS];
            EACH (input, INPUTS)
                inputs[input] = own[stage + input * WARP];
            look_ahead(n + F::AHEAD);
            step(at_step(n, index - (F::AHEAD + 1) * leap), inputs);
        }
    }

    DEVICE void fetch(int input, const real *from) {
        start_copy<F::PREFETCH>(&own[stage + input * WARP], (const cells *)from);
    }

    DEVICE void fetch_cell(int input, int n, const real *from) {
        start_copy<F::PREFETCH>(&own[stage + input * WARP].cell[n], from);
    }

    // After the next barrier (`meet`) and until the one after, a shown pack is the `south` or
    // `north` of the rows beside it.
    DEVICE void show(int slot, cells value) {
        if constexpr (F::DIMS == 3)
            own[shown(slot, SHOWN * WARP - side)] = value;
    }

    DEVICE void meet(void) {
        if constexpr (F::DIMS == 3)
            __syncthreads();
        side = SHOWN * WARP - side;
    }

    DEVICE cells south(int slot) const {
        return below[shown(slot, side)];
    }

    DEVICE cells north(int slot) const {
        return above[shown(slot, side)];
    }

  private:
    cells *own, *below, *above;
    int stage = 0, side = 0;

    static DEVICE cells *slots_of(unsigned thread) {
        const unsigned start = thread / WARP * (SLOTS * WARP), lane = thread % WARP;
        if (F::DIMS == 2 || sizeof(real) == sizeof(float))
            return (cells *)shared_memory() + start + lane;
        // Where a register is free for it, this keeps the offset from being redone in every step.
        unsigned offset = (start + lane) * sizeof(cells);
        asm("" : "+r"(offset));
        return (cells *)(shared_memory() + offset);
    }

    // Slots are double-buffered, since a slow row may still be reading the last plane's.
    static DEVICE int shown(int slot, int side) {
        return side + (FETCHED_SLOTS + slot) * WARP;
    }

    // Tasks that run together should be neighbours, to find their margins in L2. So in 3D they go
    // through y for a few shares of the line at a time. Returns the share.
    static DEVICE unsigned deal(const march_box &box, unsigned task, unsigned *y_piece) {
        constexpr unsigned GROUP = 6;
        const unsigned pieces = box.axis[1].pieces, first = task / (GROUP * pieces) * GROUP;
        const unsigned rest = task - first * pieces, size = min(GROUP, box.line.shares - first);
        *y_piece = rest / size;
        return first + rest % size;
    }

    // Threads past either end of the line, or past a margin along y, repeat the last one within.
    static DEVICE track locate(const march_plan &plan, unsigned task) {
        const march_box &box = plan.box_of(&task);
        const cut &x = box.axis[0], &y = box.axis[1], &along = box.axis[F::ALONG];
        const line_of_rows &line = box.line;
        track t = {};
        bool stores = true;
        if constexpr (F::DIMS == 3) {
            unsigned y_piece;
            task = deal(box, task, &y_piece);
            const int row = y.start(y_piece) - y.below + threadIdx.x / F::LANES;
            t.y = y.stored(min(row, y.end(y_piece) - 1 + y.above));
            stores = y.start(y_piece) <= row && row < y.end(y_piece);
        }
        const int first = line.lead + task * line.share, lane = threadIdx.x % F::LANES - line.below;
        const unsigned place = min(max(first + lane, 0), line.length - 1);
        stores = stores && 0 <= lane && lane < line.share && first + lane < line.length;

        t.x = (line.first + place % line.row) * F::WIDTH;
        t.mask = stores ? mask_within<F::WIDTH>(t.x, x.lo, x.hi) : 0;
        t.beyond_wall = t.x + F::WIDTH <= x.mesh_lo || t.x >= x.mesh_hi;
        t.piece = place / line.row;
        t.lo = along.start(t.piece);
        t.hi = along.end(t.piece);
        t.length = along.end(first / line.row) - along.start(first / line.row);
        t.origin = plan.origin + t.x + t.y * plan.stride[1];
        t.stride = plan.stride[F::ALONG];
        return t;
    }
};

// ---- Neighbours along x. The whole warp calls these.

template <typename T, int N> DEVICE pack<T, N> west_of(pack<T, N> value) {
    pack<T, N> result;
    result.cell[0] = __shfl_up_sync(ALL_LANES, value.cell[N - 1], 1);
    EACH (n, N - 1)
        result.cell[n + 1] = value.cell[n];
    return result;
}

template <typename T, int N> DEVICE pack<T, N> shifted_in(pack<T, N> value, T next) {
    EACH (n, N - 1)
        value.cell[n] = value.cell[n + 1];
    value.cell[N - 1] = next;
    return value;
}

template <typename T, int N> DEVICE T next_cell(pack<T, N> value) {
    return __shfl_down_sync(ALL_LANES, value.cell[0], 1);
}

template <typename T, int N> DEVICE pack<T, N> east_of(pack<T, N> value) {
    return shifted_in(value, next_cell(value));
}

// Launches kernel(plan, arguments), whose threads form teams of type Team. The arguments must not
// depend on the box, since one launch serves all regions of a group.
template <typename Team, auto kernel, typename Arguments>
void launch_march(const hs_region *at, margins reach, const Arguments &arguments) {
    const region_group regions = regions_for(at);
    if (regions.count == 0)
        return;
    const int rows_that_fit = context.shared_bytes / Team::BYTES_A_WARP * (WARP / Team::LANES);
    march_plan plans[MAX_GROUP];
    int rows = Team::DIMS == 2 ? Team::ROWS : 0;
    for (int n = 0; n < regions.count; n++) {
        plans[n] = cut_across(&regions.parts[n], reach, Team::WIDTH, Team::LANES,
                              (int)hs_min(Team::ROWS, rows_that_fit));
        const cut &y = plans[n].axis[1];
        if (Team::DIMS == 3)
            rows = (int)hs_max(rows, y.below + y.length + y.above);
    }
    const int teams = Team::DIMS == 2 ? Team::ROWS : 1;
    const int warps = (int)hs_ceil_div(rows * Team::LANES, WARP);
    const int shared_bytes = warps * Team::BYTES_A_WARP;
    const int64_t blocks = hs_min(blocks_that_fit<kernel>(warps, shared_bytes), Team::BLOCKS);
    const int64_t resident_teams = blocks * teams * multiprocessors_for(at);
    // In 3D pieces stay short, since teams drift apart and then find their margins gone from L2.
    const int longest = Team::DIMS == 3 ? 40 : INT32_MAX;
    const march_plan plan = join_plans(plans, regions.count, Team::DIMS, longest, resident_teams);
    launch(kernel, hs_ceil_div(plan.tasks, teams), warps * WARP, shared_bytes, plan, arguments);
}

} // namespace hs_cuda
