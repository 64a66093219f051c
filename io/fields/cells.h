// The cells of a rank's workers, on their way into a file.
#pragma once

#include "io/fields/raw.h"
#include "io/fields/team.h"

// Collective over ranks. Each hs_field starts at its offset. The density's may be negative, which
// leaves it out. Returns this rank's share of the checksum of u.
uint64_t hs_cells_write(hs_raw *raw, hs_fields_team team, hs_box mesh, const int64_t offsets[]);
