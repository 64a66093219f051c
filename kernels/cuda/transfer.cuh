// Prolongation and restriction, inside a march on the fine mesh.
#pragma once

#include "kernels/cuda/march.cuh"

namespace hs_cuda {

// Fine cells are counted from their tile's first, as in the march.
struct transfer {
    const float *x;
    float *b;
    int64_t origin, stride[3]; // on the coarse tile
    int shift[3];
    int odd[3];       // 1 where the tile's first cell is the second of its coarse cell
    int lo[3], hi[3]; // the fine cells under valid values of x

    transfer() = default;

    transfer(const hs_region *at, const hs_relaxation *job) : x(job->coarse_x), b(job->coarse_b) {
        const hs_tile *fine = at->tile;
        const int64_t *first = fine->box.lo;
        const hs_box valid =
            hs_box_intersect(hs_box_grow(at->box, fine->dims, job->steps), hs_box_of(fine->mesh));
        for (int d = 0; d < 3; d++) {
            stride[d] = job->coarse->stride[d];
            shift[d] = job->shift[d];
            odd[d] = (int)(first[d] & shift[d]);
            lo[d] = (int)(valid.lo[d] - first[d]);
            hi[d] = (int)(valid.hi[d] - first[d]);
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

    DEVICE bool covers(int axis, int fine) const {
        return lo[axis] <= fine && fine < hi[axis];
    }

    template <int DIMS> DEVICE int64_t row(const track &t, int plane) const {
        return origin + coarse(DIMS - 1, plane) * stride[DIMS - 1] +
               (DIMS == 3 ? coarse(1, t.y) * stride[1] : 0);
    }

    template <typename Team> DEVICE spot covered(const track &t, int plane) const {
        const bool in_row = covers(Team::ALONG, plane) && (Team::DIMS == 2 || covers(1, t.y));
        return {row<Team::DIMS>(t, plane),
                in_row && !t.repeats ? mask_within<Team::WIDTH>(t.x, lo[0], hi[0]) : 0};
    }

    template <typename Team>
    DEVICE void request(Team &team, int input, const track &t, int plane) const {
        const spot at = covered<Team>(t, plane);
        EACH (n, Team::WIDTH)
            if (at.has(n))
                team.fetch_cell(input, n, x + at.index + coarse(0, t.x + n));
    }

    template <typename Team, typename P>
    DEVICE P prolong(P fine, P fetched, const track &t, int plane) const {
        return fine + only(covered<Team>(t, plane).mask, fetched);
    }

    // Takes the residual in `plane` and in the one before. The whole team calls it.
    template <typename Team, typename P>
    DEVICE void restrict_to_coarse(Team &team, int slot, const track &t, int plane, P r_behind,
                                   P r) const {
        plane -= shift[Team::ALONG];
        if (!t.owns(plane) || !leads(Team::ALONG, plane))
            return;
        if (shift[Team::ALONG])
            r = r_behind + r;
        if (Team::DIMS == 3 && shift[1]) {
            team.show(slot, r);
            team.meet();
            r = r + team.north(slot);
        }
        if (shift[0])
            r = r + shifted_in(r, next_cell_in_mesh(r, t));
        const spot at = {row<Team::DIMS>(t, plane), Team::DIMS == 2 || leads(1, t.y) ? t.mask : 0};
        EACH (n, Team::WIDTH)
            if (at.has(n) && leads(0, t.x + n))
                b[at.index + coarse(0, t.x + n)] = r.cell[n];
    }
};

} // namespace hs_cuda
