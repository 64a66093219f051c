#include "io/fields/checksum.h"

#include "base/hash.h"
#include "comm/ranks.h"

#include <string.h>

uint64_t hs_checksum_of(hs_box mesh, hs_box box, const double *values) {
    uint64_t sum = 0;
    for (int64_t z = box.lo[2]; z < box.hi[2]; z++)
        for (int64_t y = box.lo[1]; y < box.hi[1]; y++) {
            const int64_t row = mesh.hi[0] * (y + mesh.hi[1] * z);
            for (int64_t x = box.lo[0]; x < box.hi[0]; x++) {
                uint64_t bits;
                memcpy(&bits, values++, sizeof bits);
                sum += hs_hash(bits, (uint64_t)(row + x));
            }
        }
    return sum;
}

// Doubles add halves of 32 bits exactly, for up to 2^21 ranks.
uint64_t hs_checksum_total(uint64_t share) {
    double halves[] = {(double)(share >> 32), (double)(uint32_t)share};
    hs_ranks_reduce(HS_JOB, HS_SUM, halves, 2);
    return ((uint64_t)halves[0] << 32) + (uint64_t)halves[1];
}
