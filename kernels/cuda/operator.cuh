// The matrix as a marching team sees it.
#pragma once

#include "kernels/cuda/march.cuh"

namespace hs_cuda {

// Takes max(c + c_beside, 0) on the upper word alone, which is one instruction instead of three.
// What that leaves of a wall is subnormal, and vanishes in any sum.
DEVICE double face_between(const hs_operator &A, int axis, double c, double c_beside) {
    const double sum = c + c_beside;
    return A.scale[axis] * __hiloint2double(max(__double2hiint(sum), 0), __double2loint(sum));
}

template <int N>
DEVICE pack<double, N> face_between(const hs_operator &A, int axis, pack<double, N> c,
                                    pack<double, N> c_beside) {
    EACH (n, N)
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

    // Σ face (x_P - x_Q) over the neighbours within the plane, whose values are in shared `slot`.
    DEVICE P sideways(const Team &team, int slot, P x) const {
        P flow = HS_OUTFLOW(west, shifted_in(west, last_east), west_of(x), x, east_of(x));
        if constexpr (Team::DIMS == 3)
            flow += HS_OUTFLOW(south, north, team.south(slot), x, team.north(slot));
        return flow;
    }

    // Σ face (x_P - x_Q) over all neighbours of x.here.
    DEVICE P outflow(const Team &team, int slot, window<P> x, P x_ahead) const {
        return sideways(team, slot, x.here) + HS_OUTFLOW(behind, ahead, x.behind, x.here, x_ahead);
    }

    // b + Σ face x_Q. The plane ahead comes last, since it may only just have been computed.
    DEVICE P inflow(const Team &team, int slot, P b, window<P> x, P x_ahead) const {
        P flow = b + behind * x.behind + west * west_of(x.here) +
                 shifted_in(west, last_east) * east_of(x.here);
        if constexpr (Team::DIMS == 3)
            flow = flow + south * team.south(slot) + north * team.north(slot);
        return flow + ahead * x_ahead;
    }

    // Moves on to the plane of `c`, whose neighbouring rows are in shared `slot`.
    DEVICE void advance(const Team &team, int slot, const hs_operator &A, P c, P c_ahead) {
        west = face_between(A, 0, c, west_of(c));
        last_east = face_between(A, 0, c.cell[Team::WIDTH - 1], next_cell(c));
        if constexpr (Team::DIMS == 3) {
            south = face_between(A, 1, c, team.south(slot));
            north = face_between(A, 1, c, team.north(slot));
        }
        behind = ahead;
        ahead = face_between(A, Team::ALONG, c, c_ahead);
    }
};

} // namespace hs_cuda
