// NVTX is a header alone, which loads the library that a profiler names in a variable.
#include "machine/ranges.h"

#include <stdlib.h>

#if __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>
enum { HAVE_NVTX = true };
#else
enum { HAVE_NVTX = false };
#define nvtxRangePushA(name) (void)(name)
#define nvtxRangePop() (void)0
#endif

bool hs_ranges_wanted(void) {
    return HAVE_NVTX && getenv("NVTX_INJECTION64_PATH");
}

void hs_range_begin(const char *name) {
    nvtxRangePushA(name);
}

void hs_range_end(void) {
    nvtxRangePop();
}
