// The cells of a rank's workers, on their way into a file.
#pragma once

#include "io/fields/raw.h"
#include "io/fields/team.h"

// Collective over ranks. Each hs_field starts at its offset. The density's may be negative, which
// leaves it out.
void hs_cells_write(hs_raw *raw, hs_fields_team team, const int64_t offsets[]);
