#include "kernels/tile.h"

// Rows a large power of two apart would compete for the same cache sets.
static int64_t off_power_of_two(int64_t stride) {
    return stride % 512 == 0 ? stride + HS_ROW_ALIGN : stride;
}

// Ghost cells beyond the walls all hold the same, so rows between two walls share one set.
static int64_t row_stride(const hs_tile *tile) {
    enum { SHORT_ROW = 256 };
    const int64_t width = hs_box_extent(tile->box, 0);
    const int64_t ghosts =
        hs_box_empty(tile->box) ? 0 : (width == tile->mesh[0] ? 1 : 2) * tile->halo;
    return hs_round_up(width + ghosts, width < SHORT_ROW ? HS_ROW_ALIGN / 2 : HS_ROW_ALIGN);
}

hs_tile hs_tile_make(int dims, const int64_t mesh[3], hs_box box, int halo) {
    hs_tile tile = {.dims = dims, .halo = halo, .mesh = {mesh[0], mesh[1], mesh[2]}, .box = box};
    const hs_box all = hs_box_grow(box, dims, halo);
    const int64_t margin = hs_round_up(halo, HS_ROW_ALIGN) + HS_ROW_ALIGN;

    tile.stride[0] = 1;
    tile.stride[1] = off_power_of_two(row_stride(&tile));
    tile.stride[2] = off_power_of_two(tile.stride[1] * hs_box_extent(all, 1));
    tile.origin = margin + (box.lo[1] - all.lo[1]) * tile.stride[1] +
                  (box.lo[2] - all.lo[2]) * tile.stride[2];
    tile.size = tile.stride[2] * hs_box_extent(all, 2) + 2 * margin;
    return tile;
}
