// A march in 3D for chains of stencils, which shared memory and registers bind.
//
// A thread holds a quad of 2 × 2 cells, so half of its neighbours within the plane are its own. The
// inputs lie in shared memory as whole planes, with a border that no thread holds. The first
// stencil reads its neighbours from there, and so leaves no layer invalid. Of a team's 32 × 32
// cells, 28 × 28 remain after three stencils. Unlike in march.cuh, a team holds only one piece at a
// time.
#pragma once

#include "kernels/cuda/march.cuh"
#include "kernels/cuda/planes.cuh"

namespace hs_cuda {

typedef pack<double, 4> quad; // the lower row, then the upper

DEVICE quad quad_of(pair lower, pair upper) {
    return {{lower.cell[0], lower.cell[1], upper.cell[0], upper.cell[1]}};
}

DEVICE pair row_of(quad value, int row) {
    return {{value.cell[2 * row], value.cell[2 * row + 1]}};
}

DEVICE spot row_of(spot at, int row, int64_t row_stride) {
    return {at.index + row * row_stride, at.mask >> 2 * row & 3};
}

DEVICE quad load_quad(const double *field, spot at, int64_t row_stride) {
    pair rows[2] = {};
    EACH (row, 2)
        if (const spot part = row_of(at, row, row_stride); part.mask)
            rows[row] = load_pair(field, part.index);
    return quad_of(rows[0], rows[1]);
}

DEVICE void prefetch_quad(const double *field, spot at, int64_t row_stride) {
    EACH (row, 2)
        if (const spot part = row_of(at, row, row_stride); part.mask)
            asm volatile("prefetch.global.L2 [%0];" ::"l"(field + part.index));
}

// The compiler would split a plain store of a whole row, to share code with that of a lone cell.
DEVICE void store_quad(double *field, spot at, int64_t row_stride, quad value) {
    EACH (row, 2) {
        const spot part = row_of(at, row, row_stride);
        const pair cells = row_of(value, row);
        if (part.mask == 3)
            __stwb((double2 *)(field + part.index), make_double2(cells.cell[0], cells.cell[1]));
        else
            store(field, part, cells);
    }
}

// Each cell of a quad has one neighbour outside it along x, and one along y.
struct outside {
    quad x, y;
};

enum { QUAD_INPUTS = 3 };

struct quad_plan : march_plan {
    int rows, plane_packs; // of a plane in shared memory
    plane_source sources[QUAD_INPUTS];
};

// A team for a chain of REACH stencils, in which each thread `show`s SHOWN quads to those beside
// it. F::ROWS counts rows of quads.
template <typename F, int REACH_, int SHOWN> class quad_team : public F {
  public:
    static constexpr int REACH = REACH_, COLUMNS = F::LANES + 2, ROWS_A_WARP = 2 * WARP / F::LANES;
    // Shared memory has a ring of inputs, and then the shown quads. Those are there twice, since a
    // slow thread may still be reading the last step's.
    static constexpr int RING = F::AHEAD + 2, PLANES = RING * QUAD_INPUTS + 2 * SHOWN;

    // The border of a shown plane is read, though never written, and must be finite.
    DEVICE quad_team(const quad_plan &plan_) : plan(plan_) {
        for (int n = threadIdx.x; n < 2 * SHOWN * plan.plane_packs; n += blockDim.x)
            planes()[shown(0, 0) + n] = pair{};
        own = planes() + own_row() * COLUMNS + own_column();
    }

    // The thread's part in a task, but with the `x` and `y` of the team's first pack.
    DEVICE track locate(unsigned task) const {
        const march_box &box = plan.box_of(&task);
        const cut &x = box.axis[0], &y = box.axis[1], &z = box.axis[2];
        const line_of_rows &line = box.line;
        const int x_pieces = line.row / line.share, y_piece = task / x_pieces % y.pieces;
        const int x_start = 2 * (line.first + task % x_pieces * line.share);
        track t = {x_start - 2 * line.below, y.start(y_piece) - REACH};
        t.piece = task / x_pieces / y.pieces;
        t.lo = z.start(t.piece);
        t.hi = z.end(t.piece);

        const int i = t.x + 2 * own_column(), j = t.y + own_row();
        const unsigned in_row =
            mask_within<2>(i, max(x.lo, x_start), min(x.hi, x_start + 2 * line.share));
        const unsigned in_column = mask_within<2>(j, y.start(y_piece), y.end(y_piece));
        t.mask = (in_column & 1 ? in_row : 0) | (in_column & 2 ? in_row << 2 : 0);
        t.origin = plan.origin + i + j * plan.stride[1];
        t.stride = plan.stride[2];
        return t;
    }

    // Marches up (`way` is 1) or down (-1) through the task's planes and their margins. From the
    // second plane on, it calls step(position) with that plane `ahead` and the one before it
    // `here`. A step fetches before its work, or after it if it is LATE.
    template <bool LATE, typename Step> DEVICE void march(const track &t, int way, Step step) {
        const int count = t.hi - t.lo + 2 * REACH,
                  first = way > 0 ? t.lo - REACH : t.hi - 1 + REACH;
        const auto request = [&](int n, unsigned batch) {
            if (n < count)
                copier.start(batch, plan.sources, t.x, t.y, first + way * n, COLUMNS, plan.rows,
                             planes() + fetched(batch, 0), plan.plane_packs);
            copier.close();
        };
        __syncthreads();
#pragma unroll 1
        for (int n = 0; n <= F::AHEAD; n++)
            request(n, newest + 1 + n);
        copier.template await<F::AHEAD>(++newest);
#pragma unroll 2
        for (int n = 1; n < count; n++) {
            copier.template await<F::AHEAD - 1>(++newest);
            __syncthreads();
            if (!LATE)
                request(n + F::AHEAD, newest + F::AHEAD);
            const int plane = first + way * n;
            step(position{n, plane, t.origin + plane * t.stride, n - REACH, t.hi - t.lo});
            if (LATE)
                request(n + F::AHEAD, newest + F::AHEAD);
        }
    }

    DEVICE quad ahead(int input) const {
        return read(own + fetched(newest, input));
    }

    DEVICE quad here(int input) const {
        return read(own + fetched(newest - 1, input));
    }

    // The neighbours of here(input).
    DEVICE outside around_input(int input) const {
        const pair *at = own + fetched(newest - 1, input);
        const pair *upper = at + COLUMNS;
        return {{{at[-1].cell[1], at[1].cell[0], upper[-1].cell[1], upper[1].cell[0]}},
                across_rows(at)};
    }

    DEVICE void show(int slot, quad value) {
        pair *at = own + shown(newest, slot);
        at[0] = row_of(value, 0);
        at[COLUMNS] = row_of(value, 1);
    }

    // The neighbours of `value`, which was shown in the step before.
    DEVICE outside around_shown(int slot, quad value) const {
        quad x;
        EACH (n, 4)
            x.cell[n] = n % 2 ? __shfl_down_sync(ALL_LANES, value.cell[n - 1], 1)
                              : __shfl_up_sync(ALL_LANES, value.cell[n + 1], 1);
        return {x, across_rows(own + shown(newest - 1, slot))};
    }

  private:
    const quad_plan &plan;
    plane_copier<RING> copier;
    pair *own;
    unsigned newest = ~0u; // the batch of the plane ahead

    // A tensor copy needs this alignment.
    static DEVICE pair *planes(void) {
        extern __shared__ __align__(128) char aligned_bytes[];
        return (pair *)aligned_bytes;
    }

    static DEVICE int own_column(void) {
        return 1 + threadIdx.x % F::LANES;
    }

    static DEVICE int own_row(void) {
        return 1 + threadIdx.x / F::LANES * 2;
    }

    DEVICE int fetched(unsigned batch, int input) const {
        return (batch % RING * QUAD_INPUTS + input) * plan.plane_packs;
    }

    DEVICE int shown(unsigned batch, int slot) const {
        return (RING * QUAD_INPUTS + batch % 2 * SHOWN + slot) * plan.plane_packs;
    }

    static DEVICE quad read(const pair *at) {
        return quad_of(at[0], at[COLUMNS]);
    }

    static DEVICE quad across_rows(const pair *at) {
        return quad_of(at[-COLUMNS], at[2 * COLUMNS]);
    }
};

// Launches kernel(plan, arguments), as launch_march does.
template <typename Team, auto kernel, typename Arguments>
void launch_quads(const hs_region *at, const double *const (&inputs)[QUAD_INPUTS],
                  const Arguments &arguments) {
    const region_group regions = regions_for(at);
    if (regions.count == 0)
        return;
    const auto rows_of = [](int warps) { return warps * Team::ROWS_A_WARP + 2; };
    const auto packs_of = [=](int warps) { return hs_round_up(rows_of(warps) * Team::COLUMNS, 8); };
    const auto bytes_of = [=](int warps) {
        return (int)(Team::PLANES * packs_of(warps) * sizeof(pair));
    };
    int most = Team::THREADS / WARP;
    while (bytes_of(most) > context.shared_bytes)
        most--;

    // Along x the border is a whole pack, of which the stencils read one cell.
    margins reach = all_around(Team::REACH);
    reach.below[0] = reach.above[0] = Team::REACH + 1;
    march_plan parts[MAX_GROUP];
    int warps = 1;
    for (int n = 0; n < regions.count; n++) {
        parts[n] = cut_across(&regions.parts[n], reach, Team::WIDTH, Team::COLUMNS, rows_of(most));
        keep_pieces_apart(&parts[n].line);
        while (rows_of(warps) < parts[n].axis[1].length + 2 * Team::REACH)
            warps++;
    }
    constexpr int LONGEST = 160; // in planes. Teams drift apart, and then miss their margins in L2.
    const int64_t blocks = blocks_that_fit<kernel>(warps, bytes_of(warps));
    quad_plan plan = {
        join_plans(parts, regions.count, 3, LONGEST, blocks * multiprocessors_for(at)),
        rows_of(warps),
        (int)packs_of(warps),
        {}};
    for (int n = 0; n < QUAD_INPUTS; n++)
        plan.sources[n] = source_of(at->tile, inputs[n], 2 * Team::COLUMNS, plan.rows);
    launch(kernel, plan.tasks, warps * WARP, bytes_of(warps), plan, arguments);
}

} // namespace hs_cuda
