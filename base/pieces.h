// A box cut into pieces of bounded size, for moving its cells through a buffer. Each piece is one
// run of the box's dense order (x fastest), and they follow one another in that order.
#pragma once

#include "base/box.h"

int64_t hs_piece_count(hs_box box, int64_t most_cells);
hs_box hs_piece(hs_box box, int64_t most_cells, int64_t index);
