// Multigrid's weighted transfers: the portable kernels, each thread taking one cell.
#include "kernels/cuda/walk.cuh"

extern "C" {
#include "kernels/reference/portable.h"
#include "kernels/reference/walk.h"
}

namespace hs_cuda {

#define DEFINE_OP(name, function, sums, rows, flags)                                               \
    template <int DIMS> struct function##_op : walker<1, sums> {                                   \
        hs_arguments args;                                                                         \
        hs_operands fields;                                                                        \
                                                                                                   \
        DEVICE void operator()(patch at, double *own_sums) const {                                 \
            const int64_t offset[3] = {at.offset[0], at.offset[1], at.offset[2]};                  \
            function##_cell(cell_at(&args, &fields, {true, DIMS, 0, 0, own_sums}, flags, offset)); \
        }                                                                                          \
    };
HS_WEIGHTED_KERNELS(DEFINE_OP)

template <int DIMS> static void launch_in(const hs_region *at, const hs_launch *it) {
#define LAUNCH_CASE(name, function, sums, rows, flags)                                             \
    case HS_KERNEL_##name:                                                                         \
        return walk(at, function##_op<DIMS>{{}, it->args, it->fields});
    switch (it->args.number) {
        HS_WEIGHTED_KERNELS(LAUNCH_CASE)
    default:
        hs_die("the CUDA kernels cannot launch portable kernel %d", it->args.number);
    }
}

// The kernels find their own elements, so the walk needs only the box's extents.
static void launch_portable(const hs_launch *it) {
    hs_tile tile = {};
    tile.box = hs_box_of(it->args.extent);
    const hs_region at = {&tile, tile.box, it->sums};
    (it->args.dims == 2 ? launch_in<2> : launch_in<3>)(&at, it);
}

void add_weighted_kernels(hs_kernels *table) {
    table->launch = launch_portable;
    hs_install_portable_weighted(table);
}

} // namespace hs_cuda
