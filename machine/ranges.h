// Named ranges on a thread's time line, for profilers that read NVTX, such as Nsight Systems.
#pragma once

#include <stdbool.h>

// Whether a profiler is attached, and the build had NVTX's header. Otherwise do not call the rest.
bool hs_ranges_wanted(void);

void hs_range_begin(const char *name);
void hs_range_end(void);
