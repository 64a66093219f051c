#include "comm/halo/packing.h"

#include "kernels/streams.h"

#include <string.h>

typedef uint64_t stamp;

void hs_link_add_stamp(hs_link *link) {
    link->stamped = true;
    link->bytes += sizeof(stamp);
}

static size_t field_offset(const hs_link *link, const hs_round *round, int field) {
    const size_t cells = link->absent ? 0 : (size_t)hs_box_cells(link->box);
    return link->offset + (size_t)field * cells * round->shape->cell_bytes;
}

static size_t stamp_offset(const hs_link *link) {
    return link->offset + link->bytes - sizeof(stamp);
}

static bool has_sample(const hs_link *link, const hs_round *round) {
    return link->stamped && !link->absent && round->fields && !round->kernels->on_device;
}

// The index of the link's cell that this hash picks.
static int64_t sample_index(const hs_link *link, const hs_tile *tile, stamp hash) {
    int64_t cell[3];
    for (int d = 0; d < 3; d++)
        cell[d] =
            link->box.lo[d] + ((uint16_t)(hash >> 16 * d) * hs_box_extent(link->box, d) >> 16);
    return hs_tile_index(tile, cell[0], cell[1], cell[2]);
}

// A hash of the round and the two workers. Where the host can read the fields it also takes in a
// sample, one cell of each and another in every round, and so vouches for the way from field to
// field.
static stamp stamp_of(const hs_link *link, const hs_round *round, const hs_tile *tile) {
    stamp hash = hs_stamp(round->number, link->sender, link->receiver);
    if (!has_sample(link, round))
        return hash;
    const int64_t index = sample_index(link, tile, hash);
    for (int n = 0; n < round->shape->fields; n++) {
        uint64_t bits = 0;
        if (round->shape->cell_bytes == sizeof(float))
            memcpy(&bits, (const float *)round->fields[n] + index, sizeof(float));
        else
            memcpy(&bits, (const double *)round->fields[n] + index, sizeof(double));
        hash = hs_hash(hash, bits);
    }
    return hash;
}

void hs_link_pack(const hs_link *link, const hs_round *round, char *buffer) {
    const hs_region at = {.tile = round->shape->from_tile, .box = link->box};
    for (int n = 0; round->fields && n < round->shape->fields; n++)
        round->kernels->pack(&at, round->shape->cell_bytes, round->fields[n],
                             buffer + field_offset(link, round, n));
    if (link->stamped)
        memcpy(buffer + stamp_offset(link), &(stamp){stamp_of(link, round, at.tile)},
               sizeof(stamp));
}

// Bytes of all ones are a NaN in either precision.
void hs_link_spoil_sample(const hs_link *link, const hs_round *round) {
    if (!has_sample(link, round))
        return;
    const int64_t index = sample_index(link, round->shape->to_tile,
                                       hs_stamp(round->number, link->sender, link->receiver));
    for (int n = 0; n < round->shape->fields; n++)
        if (round->shape->cell_bytes == sizeof(float))
            memset((float *)round->fields[n] + index, 0xff, sizeof(float));
        else
            memset((double *)round->fields[n] + index, 0xff, sizeof(double));
}

void hs_link_unpack(const hs_link *link, const hs_round *round, const char *buffer) {
    const hs_region at = {.tile = round->shape->to_tile, .box = link->box};
    for (int n = 0; round->fields && n < round->shape->fields; n++)
        round->kernels->unpack(&at, round->shape->cell_bytes, buffer + field_offset(link, round, n),
                               round->fields[n]);
}

bool hs_link_is_fresh(const hs_link *link, const hs_round *round, const char *buffer) {
    return !link->stamped ||
           !memcmp(buffer + stamp_offset(link),
                   &(stamp){stamp_of(link, round, round->shape->to_tile)}, sizeof(stamp));
}
