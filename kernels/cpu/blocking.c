#include "kernels/cpu/cpu.h"

static int64_t cache_bytes = 1 << 21;

// Shorter rows than this defeat the hardware's prefetcher.
enum { LEAST_ROW = 512 };

// Larger blocks save next to no margins, and lose more to whatever else uses the cache. In 2D they
// can stay in the second level.
enum { MOST_BYTES_2D = 3 << 18, MOST_BYTES_3D = 4 << 20 };

void hs_cpu_set_cache(size_t bytes) {
    if (bytes > 0)
        cache_bytes = (int64_t)bytes;
}

size_t hs_cpu_cache(void) {
    return (size_t)cache_bytes;
}

// Under fork-join all threads' shares of the cache hold the one tile, and the entered table knows.
bool hs_cpu_overflows(const hs_tile *tile, int64_t cell_bytes) {
    return tile->size * cell_bytes > (int64_t)hs_kernels_entered()->cache_bytes();
}

bool hs_cpu_streams(const hs_tile *tile) {
    return hs_cpu_overflows(tile, 4 * sizeof(double));
}

// Equal blocks, so that none is a sliver.
static int64_t even_share(int64_t extent, int64_t most) {
    return extent <= most ? most : hs_ceil_div(extent, hs_ceil_div(extent, most));
}

hs_blocking hs_cpu_blocking(hs_box box, int dims, int64_t live_bytes, int64_t least) {
    const int64_t bytes = hs_min(cache_bytes * 3 / 4, dims == 2 ? MOST_BYTES_2D : MOST_BYTES_3D);
    const int64_t cells = bytes / live_bytes, width = hs_box_extent(box, 0);
    const int64_t widest = hs_max(dims == 2 ? cells : cells / least, hs_max(LEAST_ROW, least));
    hs_blocking blocking = {{hs_round_up(even_share(width, widest), HS_ROW_ALIGN),
                             hs_box_extent(box, 1), hs_box_extent(box, 2)}};
    if (dims == 3) {
        const int64_t rows = hs_max(cells / hs_max(hs_min(width, widest), 1), least);
        blocking.extent[1] = even_share(blocking.extent[1], rows);
    }
    return blocking;
}
