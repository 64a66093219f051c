// Writes boxes of doubles into the space that HDF5 has set aside for a field: with collective
// MPI-IO in mpi/, and with plain writes in no_mpi/. Every call is collective over ranks.
#pragma once

#include "base/box.h"
#include "base/error.h"

typedef struct hs_raw hs_raw;

// `path` is absolute, and until the close no thread may use one that is not. A failure, here or in
// a write, is kept for hs_raw_close to report.
hs_raw *hs_raw_open(const char *path, hs_box mesh);

// The greatest `count` of any rank that must write in step with this one.
int64_t hs_raw_rounds(int64_t count);

// The field starts at byte `offset`. The piece may be empty.
void hs_raw_write(hs_raw *raw, int64_t offset, hs_box piece, const double *values);

// `sync` waits for the disk. A failure is reported for the file `name`.
bool hs_raw_close(hs_raw *raw, bool sync, const char *name, hs_error *error);

HS_INLINE int64_t hs_raw_position(hs_box mesh, int64_t offset, int64_t x, int64_t y, int64_t z) {
    return offset + (x + mesh.hi[0] * (y + mesh.hi[1] * z)) * (int64_t)sizeof(double);
}
