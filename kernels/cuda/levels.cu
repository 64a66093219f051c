// Building the stored stencils of the finest mesh and of the coarse ones.
#include "kernels/cuda/star.cuh"

namespace hs_cuda {

struct fill_op : walker<4> {
    float value;
    float *x;

    DEVICE void operator()(patch at, double *) const {
        store(x, at, pack<float, WIDTH>::all(value));
    }
};

static void fill(const hs_region *at, float value, float *x) {
    walk(at, fill_op{{}, value, x});
}

template <int DIMS> struct assemble_op : star_walker<> {
    hs_stencil stencil;

    DEVICE void operator()(patch at, double *) const {
        const star<DIMS> c(A.c + at.index, stride);
        EACH (d, DIMS) {
            const pair face = lower_face(c, d);
            if (stencil.single)
                store((float *)stencil.face[d], at, face.as<float>());
            else
                store((double *)stencil.face[d], at, face);
        }
    }
};

static void assemble(const hs_region *at, const hs_operator *A, const hs_stencil *stencil) {
    walk_stars<assemble_op>(at, A, *stencil);
}

struct coarsen_op : walker<1> {
    hs_box box;
    hs_tile fine_tile;
    hs_stencil fine, coarse;
    int shift[3];

    DEVICE float sum_over(hs_box cells, const void *field) const {
        float sum = 0;
        for (int64_t k = cells.lo[2]; k < cells.hi[2]; k++)
            for (int64_t j = cells.lo[1]; j < cells.hi[1]; j++)
                for (int64_t i = cells.lo[0]; i < cells.hi[0]; i++)
                    sum += ((const float *)field)[hs_tile_index(&fine_tile, i, j, k)];
        return sum;
    }

    DEVICE void operator()(patch at, double *) const {
        hs_box cells;
        EACH (d, 3) {
            cells.lo[d] = (box.lo[d] + at.offset[d]) << shift[d];
            cells.hi[d] = hs_min(cells.lo[d] + (1 << shift[d]), fine_tile.mesh[d]);
        }
        coarse.mass[at.index] = fine.mass ? sum_over(cells, fine.mass) : (float)hs_box_cells(cells);
        EACH (d, 3) {
            if (d == fine_tile.dims)
                break;
            const hs_box side = hs_box_slice(cells, d, cells.lo[d], cells.lo[d] + 1);
            ((float *)coarse.face[d])[at.index] =
                sum_over(side, fine.face[d]) * (shift[d] ? 0.5f : 1.0f);
        }
    }
};

static void coarsen(const hs_region *at, const hs_tile *fine_tile, const hs_stencil *fine,
                    const int shift[3], const hs_stencil *coarse) {
    walk(at, coarsen_op{{}, at->box, *fine_tile, *fine, *coarse, {shift[0], shift[1], shift[2]}});
}

void add_level_kernels(hs_kernels *table) {
    table->fill = fill;
    table->assemble = assemble;
    table->coarsen = coarsen;
}

} // namespace hs_cuda
