// A checksum of u, by which a restart finds cells that never reached the file. It is the sum,
// modulo 2^64, of a hash of each cell's index and bits, so it does not depend on the workers.
#pragma once

#include "base/box.h"

// The attribute of the dataset u. Files of version 0.2 and before lack it.
#define HS_CHECKSUM_ATTRIBUTE "checksum"

// The share of a box, whose values are dense with x fastest.
uint64_t hs_checksum_of(hs_box mesh, hs_box box, const double *values);

// Collective over ranks: the sum of their shares.
uint64_t hs_checksum_total(uint64_t share);
