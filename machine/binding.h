// How many threads a rank runs, where, and how they wait.
#pragma once

#include "comm/ranks.h"

// Collective. Fills in the last four fields of `job`.
void hs_binding_start(hs_ranks *job, bool threaded);
void hs_binding_end(void);
