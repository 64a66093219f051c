// Numbers that look random, and are the same on every machine.
#pragma once

#include "base/inline.h"

#include <stdint.h>

// Folds `value` into `hash`. Each odd multiplier carries low bits upward, and each shift down.
HS_INLINE uint64_t hs_hash(uint64_t hash, uint64_t value) {
    hash = (hash + value + 1) * 0x9E3779B97F4A7C15U;
    hash = (hash ^ hash >> 29) * 0xD6E8FEB86659FD93U;
    return hash ^ hash >> 32;
}

// In [0, 1).
HS_INLINE double hs_hash_fraction(uint64_t hash) {
    return (double)(int64_t)(hash >> 11) * 0x1p-53;
}
