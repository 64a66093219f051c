#include "base/box.h"
#include "base/error.h"
#include "comm/threads/counter.h"

#include <stdlib.h>

void *hs_allocate_lines(size_t bytes) {
    void *memory = aligned_alloc(HS_LINE, (size_t)hs_round_up((int64_t)bytes + 1, HS_LINE));
    if (!memory)
        hs_die("out of memory: %zu bytes for communication", bytes);
    return memory;
}
