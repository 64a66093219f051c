// Operations that wider vectors would not speed up: copies, gathers and set-up.
#include "kernels/cpu/cpu.h"

#include <string.h>

// A halo across x has rows of a cell or a few, too short for a call to memcpy each.
HS_INLINE void copy_row(char *to, const char *from, size_t bytes) {
    if (bytes == sizeof(double))
        memcpy(to, from, sizeof(double));
    else
        memcpy(to, from, bytes);
}

HS_INLINE void copy_box(const hs_region *at, size_t cell_bytes, const char *from, char *to,
                        bool packing) {
    const hs_box box = at->box;
    const size_t row = (size_t)hs_box_extent(box, 0) * cell_bytes;
    const size_t stride = (size_t)at->tile->stride[1] * cell_bytes;
    size_t dense = 0;
    for (int64_t k = box.lo[2]; k < box.hi[2] && row > 0; k++) {
        size_t field = (size_t)hs_tile_index(at->tile, box.lo[0], box.lo[1], k) * cell_bytes;
        for (int64_t j = box.lo[1]; j < box.hi[1]; j++, dense += row, field += stride)
            copy_row(to + (packing ? dense : field), from + (packing ? field : dense), row);
    }
}

static void pack(const hs_region *at, size_t cell_bytes, const void *field, void *buffer) {
    copy_box(at, cell_bytes, field, buffer, true);
}

static void unpack(const hs_region *at, size_t cell_bytes, const void *buffer, void *field) {
    copy_box(at, cell_bytes, buffer, field, false);
}

static void mix(const hs_region *at, double fraction, hs_pairing pairing, const double *whole,
                double *u) {
    const hs_box box = at->box;
    const int64_t *mesh = at->tile->mesh, stride = pairing.stride % pairing.cells;
    for (int64_t k = box.lo[2]; k < box.hi[2]; k++)
        for (int64_t j = box.lo[1]; j < box.hi[1]; j++) {
            double *row = u + hs_tile_index(at->tile, box.lo[0], j, k);
            int64_t partner = hs_partner(pairing, box.lo[0] + mesh[0] * (j + mesh[1] * k));
            for (int64_t i = 0; i < hs_box_extent(box, 0); i++) {
                row[i] = (1 - fraction) * row[i] + fraction * whole[partner];
                partner += partner + stride < pairing.cells ? stride : stride - pairing.cells;
            }
        }
}

static void fill(const hs_region *at, float value, float *x) {
    const hs_box box = at->box;
    for (int64_t k = box.lo[2]; k < box.hi[2]; k++)
        for (int64_t j = box.lo[1]; j < box.hi[1]; j++) {
            float *row = x + hs_tile_index(at->tile, box.lo[0], j, k);
            for (int64_t i = 0; i < hs_box_extent(box, 0); i++)
                row[i] = value;
        }
}

// to = weight × the sum over each coarse cell's fine cells in the mesh; along `face_axis`, over its
// first layer only.
static void sum_children(const hs_region *at, const hs_tile *fine, const int shift[3],
                         int face_axis, const float *from, float *to) {
    const hs_box box = at->box;
    const float weight = face_axis >= 0 && shift[face_axis] ? 0.5F : 1;
    const int64_t width = hs_box_extent(box, 0), first = box.lo[0] << shift[0];
    const int64_t pairs =
        shift[0] && face_axis != 0 ? hs_min(width, (fine->mesh[0] - first) / 2) : 0;
    fill(at, 0, to);
    for (int64_t k = box.lo[2] << shift[2]; k < hs_min(box.hi[2] << shift[2], fine->mesh[2]); k++)
        for (int64_t j = box.lo[1] << shift[1]; j < hs_min(box.hi[1] << shift[1], fine->mesh[1]);
             j++) {
            if ((face_axis == 1 && (j & shift[1])) || (face_axis == 2 && (k & shift[2])))
                continue;
            const float *children = from + hs_tile_index(fine, first, j, k);
            float *row = to + hs_tile_index(at->tile, box.lo[0], j >> shift[1], k >> shift[2]);
            for (int64_t i = 0; i < pairs; i++)
                row[i] += weight * (children[2 * i] + children[2 * i + 1]);
            for (int64_t i = pairs; i < width; i++)
                row[i] += weight * children[i << shift[0]];
        }
}

static int64_t children_along(const hs_tile *fine, const int shift[3], int axis, int64_t parent) {
    return hs_min(1 + shift[axis], fine->mesh[axis] - (parent << shift[axis]));
}

static void count_children(const hs_region *at, const hs_tile *fine, const int shift[3],
                           float *to) {
    const hs_box box = at->box;
    const int64_t last = hs_box_extent(box, 0) - 1;
    for (int64_t k = box.lo[2]; k < box.hi[2]; k++)
        for (int64_t j = box.lo[1]; j < box.hi[1]; j++) {
            const int64_t rows =
                children_along(fine, shift, 1, j) * children_along(fine, shift, 2, k);
            float *row = to + hs_tile_index(at->tile, box.lo[0], j, k);
            for (int64_t i = 0; i < last; i++)
                row[i] = (float)(rows << shift[0]);
            row[last] = (float)(rows * children_along(fine, shift, 0, box.hi[0] - 1));
        }
}

static void coarsen(const hs_region *at, const hs_tile *fine_tile, const hs_stencil *fine,
                    const int shift[3], const hs_stencil *coarse) {
    if (hs_box_empty(at->box))
        return;
    if (fine->mass)
        sum_children(at, fine_tile, shift, -1, fine->mass, coarse->mass);
    else
        count_children(at, fine_tile, shift, coarse->mass);
    for (int d = 0; d < fine_tile->dims; d++)
        sum_children(at, fine_tile, shift, d, fine->face[d], coarse->face[d]);
}

static void cg_advance(hs_cg_state *state) {
    hs_cg_advance(state);
}

static void sstep_advance(hs_sstep_state *state, int depth) {
    hs_sstep_advance(state, depth);
}

void hs_cpu_install_scalar(hs_kernels *table) {
    table->pack = pack;
    table->unpack = unpack;
    table->mix = mix;
    table->fill = fill;
    table->coarsen = coarsen;
    table->cg_advance = cg_advance;
    table->sstep_advance = sstep_advance;
}
