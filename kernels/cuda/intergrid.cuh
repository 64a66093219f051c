// Prolongation and restriction, inside a march on the fine mesh.
#pragma once

#include "kernels/cuda/march.cuh"

namespace hs_cuda {

// Fine cells are counted from their tile's first, as in the march.
struct intergrid {
    const float *x;
    float *b;
    int64_t origin, stride[3]; // on the coarse tile
    int shift[3];
    int odd[3]; // 1 where the tile's first cell is the second of its coarse cell

    intergrid() = default;

    intergrid(const hs_tile *fine, const hs_relaxation *job) : x(job->coarse_x), b(job->coarse_b) {
        const int64_t *first = fine->box.lo;
        for (int d = 0; d < 3; d++) {
            stride[d] = job->coarse->stride[d];
            shift[d] = job->shift[d];
            odd[d] = (int)(first[d] & shift[d]);
        }
        origin = hs_tile_index(job->coarse, first[0] >> shift[0], first[1] >> shift[1],
                               first[2] >> shift[2]);
    }

    DEVICE int coarse(int axis, int fine) const {
        return (fine + odd[axis]) >> shift[axis];
    }

    // Whether a fine cell is the first of its coarse cell.
    DEVICE bool leads(int axis, int fine) const {
        return ((fine + odd[axis]) & shift[axis]) == 0;
    }

    // The coarse cell of a pack's first. Packs start at even cells, so cell n's is coarse(0, n) on.
    template <int DIMS> DEVICE int64_t index(const track &t, int plane) const {
        return origin + coarse(0, t.x) + (DIMS == 3 ? coarse(1, t.y) * stride[1] : 0) +
               coarse(DIMS - 1, plane) * stride[DIMS - 1];
    }

    // Each coarse value is fetched once, for the first of its cells in the pack.
    template <typename Team>
    DEVICE void request(Team &team, int input, const track &t, int plane) const {
        const float *first = x + index<Team::DIMS>(t, plane);
        EACH (n, Team::WIDTH)
            if (n == 0 || leads(0, n))
                team.fetch_cell(input, n, first + coarse(0, n));
    }

    template <int N> DEVICE pack<float, N> prolong(pack<float, N> fetched) const {
        EACH (n, N - 1)
            if (!leads(0, n + 1))
                fetched.cell[n + 1] = fetched.cell[n];
        return fetched;
    }

    // Takes the residuals from `lag` steps back and from the step before. The whole team calls it.
    template <typename Team, typename P>
    DEVICE void restrict_to_coarse(Team &team, const track &t, position now, int lag, P r_behind,
                                   P r) const {
        if (shift[Team::ALONG])
            r = r_behind + r;
        if (Team::DIMS == 3 && shift[1]) {
            team.show(0, r);
            team.meet();
            r = r + team.north(0);
        }
        if (shift[0])
            r = r + east_of(r);
        lag += shift[Team::ALONG];
        const int plane = now.plane - lag;
        if (!now.owns(lag) || !leads(Team::ALONG, plane) || (Team::DIMS == 3 && !leads(1, t.y)))
            return;
        float *first = b + index<Team::DIMS>(t, plane);
        EACH (n, Team::WIDTH)
            if (t.mask >> n & 1 && leads(0, n))
                first[coarse(0, n)] = r.cell[n];
    }
};

} // namespace hs_cuda
