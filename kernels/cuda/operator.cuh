// The matrix as a marching team sees it.
#pragma once

#include "kernels/cuda/march.cuh"

namespace hs_cuda {

// Looking at the sign bit spares the double-precision unit a comparison.
DEVICE double face_between(const hs_operator &A, int axis, double c, double c_beside) {
    const double sum = c + c_beside;
    return A.scale[axis] * (__double2hiint(sum) < 0 ? 0 : sum);
}

DEVICE pair face_between(const hs_operator &A, int axis, pair c, pair c_beside) {
    EACH (n, 2)
        c.cell[n] = face_between(A, axis, c.cell[n], c_beside.cell[n]);
    return c;
}

// A vector in the plane at hand and in the one before it.
template <typename P> struct window {
    P behind, here;

    DEVICE void slide(P ahead) {
        behind = here;
        here = ahead;
    }
};

// The faces of a pack's cells. Along x each is held once.
template <typename Team> struct faces {
    typedef typename Team::cells P;
    typedef typename Team::real T;

    P west, south, north, behind, ahead; // south and north in 3D only
    T last_east;

    DEVICE P sum(void) const {
        const P sum = (west + shifted_in(west, last_east)) + (behind + ahead);
        return Team::DIMS == 3 ? sum + (south + north) : sum;
    }

    // What leaves the cells of x.here, which the team has been shown in `slot`.
    DEVICE P outflow(const Team &team, int slot, window<P> x, P x_ahead) const {
        P flow =
            HS_OUTFLOW(west, shifted_in(west, last_east), west_of(x.here), x.here, east_of(x.here));
        if constexpr (Team::DIMS == 3)
            flow = flow + HS_OUTFLOW(south, north, team.south(slot), x.here, team.north(slot));
        return flow + HS_OUTFLOW(behind, ahead, x.behind, x.here, x_ahead);
    }

    // Moves on to the plane of `c`, which the team has been shown in `slot`.
    DEVICE void advance(const Team &team, const track &t, int slot, const hs_operator &A, P c,
                        P c_ahead) {
        P c_west = west_of(c);
        const T c_east = next_cell(c);
        if (t.west_wall)
            c_west.cell[0] = HS_WALL;
        west = face_between(A, 0, c, c_west);
        last_east = face_between(A, 0, c.cell[Team::WIDTH - 1], t.east_wall ? HS_WALL : c_east);
        if constexpr (Team::DIMS == 3) {
            south = face_between(A, 1, c, team.south(slot));
            north = face_between(A, 1, c, team.north(slot));
        }
        behind = ahead;
        ahead = face_between(A, Team::ALONG, c, c_ahead);
    }
};

} // namespace hs_cuda
