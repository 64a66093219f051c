// Stencils in a walk, where each thread reads its neighbours from memory itself.
#pragma once

#include "kernels/cuda/operator.cuh"
#include "kernels/cuda/walk.cuh"

namespace hs_cuda {

// A pair of a field's cells and their neighbours along each axis. What goes unused is not loaded.
template <int DIMS> struct star {
    pair centre, lower[DIMS], upper[DIMS];

    template <typename T> DEVICE star(const T *cells, const int64_t stride[3]) {
        centre = load_pair(cells, 0);
        lower[0] = {cells[-1], centre.cell[0]};
        upper[0] = {centre.cell[1], cells[2]};
        EACH (d, DIMS - 1) {
            lower[d + 1] = load_pair(cells, -stride[d + 1]);
            upper[d + 1] = load_pair(cells, stride[d + 1]);
        }
    }
};

template <int SUMS = 0, int HEIGHT = 1> struct star_walker : walker<2, SUMS, HEIGHT> {
    hs_operator A;
    int64_t stride[3];

    star_walker(const hs_region *at, const hs_operator *matrix)
        : A(*matrix), stride{1, at->tile->stride[1], at->tile->stride[2]} {
    }

    template <int DIMS> DEVICE pair lower_face(const star<DIMS> &c, int axis) const {
        return face_between(A, axis, c.centre, c.lower[axis]);
    }
};

// Walks with Op<dimensions>, made of a star_walker and `members`.
template <template <int> class Op, typename... Members>
void walk_stars(const hs_region *at, const hs_operator *A, Members... members) {
    if (at->tile->dims == 2)
        walk_group(at, Op<2>{{at, A}, members...});
    else
        walk_group(at, Op<3>{{at, A}, members...});
}

} // namespace hs_cuda
