#include "io/fields/cells.h"

#include "io/fields/checksum.h"

#include <stdlib.h>
#include <string.h>

static hs_box bounding_box(hs_box a, hs_box b) {
    for (int d = 0; d < 3; d++) {
        a.lo[d] = hs_min(a.lo[d], b.lo[d]);
        a.hi[d] = hs_max(a.hi[d], b.hi[d]);
    }
    return a;
}

// The pieces of a rank, for the caller to free. Threads whose boxes make up one box are written as
// one box, whose rows are longer.
static hs_box *list_pieces(hs_fields_team team, int64_t *count) {
    hs_box whole = hs_simulation_box(team.simulations[0]);
    int64_t cells = 0, apart = 0;
    for (int member = 0; member < team.size; member++) {
        const hs_box box = hs_simulation_box(team.simulations[member]);
        whole = bounding_box(whole, box);
        cells += hs_box_cells(box);
        apart += hs_piece_count(box, HS_PIECE_CELLS);
    }
    const bool joined = cells == hs_box_cells(whole);
    hs_box *pieces =
        hs_calloc((size_t)(joined ? hs_piece_count(whole, HS_PIECE_CELLS) : apart), sizeof *pieces);
    *count = 0;
    for (int member = 0; member < (joined ? 1 : team.size); member++) {
        const hs_box box = joined ? whole : hs_simulation_box(team.simulations[member]);
        for (int64_t i = 0; i < hs_piece_count(box, HS_PIECE_CELLS); i++)
            pieces[(*count)++] = hs_piece(box, HS_PIECE_CELLS, i);
    }
    return pieces;
}

static void gather_piece(hs_fields_team team, hs_field field, hs_box piece, double *values) {
    for (int member = 0; member < team.size; member++) {
        const hs_simulation *simulation = team.simulations[member];
        const hs_box part = hs_box_intersect(piece, hs_simulation_box(simulation));
        if (hs_box_empty(part))
            continue;
        if (hs_box_cells(part) == hs_box_cells(piece)) {
            hs_simulation_read(simulation, field, piece, values);
            return;
        }
        for (int64_t z = part.lo[2]; z < part.hi[2]; z++)
            for (int64_t y = part.lo[1]; y < part.hi[1]; y++) {
                const hs_box row = {{part.lo[0], y, z}, {part.hi[0], y + 1, z + 1}};
                const int64_t line = y - piece.lo[1] + hs_box_extent(piece, 1) * (z - piece.lo[2]);
                hs_simulation_read(simulation, field, row,
                                   values + line * hs_box_extent(piece, 0) +
                                       (part.lo[0] - piece.lo[0]));
            }
    }
}

// In pairs, so that -O2 makes vector divisions. An odd count divides one cell more, for which the
// buffers have room.
static void divide(double *restrict values, const double *restrict divisors, int64_t count) {
    for (int64_t n = 0; n < count; n += 2) {
        const double pair[2] = {values[n] / divisors[n], values[n + 1] / divisors[n + 1]};
        memcpy(values + n, pair, sizeof pair);
    }
}

// A piece at a time for all fields, so that each cell is fetched from memory once.
uint64_t hs_cells_write(hs_raw *raw, hs_fields_team team, hs_box mesh, const int64_t offsets[]) {
    uint64_t checksum = 0;
    int64_t count;
    hs_box *pieces = list_pieces(team, &count);
    const int64_t rounds = hs_raw_rounds(count);
    double *values = hs_calloc(HS_PIECE_CELLS, sizeof *values);
    double *density = hs_calloc(HS_PIECE_CELLS, sizeof *density);
    for (int64_t i = 0; i < rounds; i++) {
        const hs_box piece = i < count ? pieces[i] : (hs_box){0};
        gather_piece(team, HS_FIELD_U, piece, values);
        checksum += hs_checksum_of(mesh, piece, values);
        hs_raw_write(raw, offsets[HS_FIELD_U], piece, values);
        gather_piece(team, HS_FIELD_DENSITY, piece, density);
        if (offsets[HS_FIELD_DENSITY] >= 0)
            hs_raw_write(raw, offsets[HS_FIELD_DENSITY], piece, density);
        divide(values, density, hs_box_cells(piece));
        hs_raw_write(raw, offsets[HS_FIELD_ENERGY], piece, values);
    }
    free(density);
    free(values);
    free(pieces);
    return checksum;
}
