// How many threads a rank runs, where, and how they wait.
#pragma once

#include "comm/ranks.h"

// Collective. Fills in the threads of `job`, and how they wait.
void hs_binding_start(hs_ranks *job, bool threaded);
void hs_binding_end(void);
