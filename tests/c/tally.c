// Counts, for each simulated rank, the basic blocks that it runs and the bytes that it allocates.
// At the end, the file `tally` gets the greatest of each outside rank 0.
#include "comm/simgrid/actors.h"

#include <stdio.h>

typedef struct {
    int64_t blocks, bytes;
} tally;

static tally tallies[HS_MAX_SIMULATED_WORKERS];
static tally *own = tallies;

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the tools choose these.

void __sanitizer_cov_trace_pc(void);
void __real_hs_job_switch(hs_ranks *job), __wrap_hs_job_switch(hs_ranks *job);
void *__real_malloc(size_t bytes), *__wrap_malloc(size_t bytes);
void *__real_calloc(size_t count, size_t bytes), *__wrap_calloc(size_t count, size_t bytes);
void *__real_aligned_alloc(size_t to, size_t bytes), *__wrap_aligned_alloc(size_t to, size_t bytes);

void __sanitizer_cov_trace_pc(void) {
    own->blocks++;
}

void __wrap_hs_job_switch(hs_ranks *job) {
    own = &tallies[hs_actor_self()->rank->rank];
    __real_hs_job_switch(job);
}

void *__wrap_malloc(size_t bytes) {
    own->bytes += (int64_t)bytes;
    return __real_malloc(bytes);
}

void *__wrap_calloc(size_t count, size_t bytes) {
    own->bytes += (int64_t)(count * bytes);
    return __real_calloc(count, bytes);
}

void *__wrap_aligned_alloc(size_t to, size_t bytes) {
    own->bytes += (int64_t)bytes;
    return __real_aligned_alloc(to, bytes);
}

// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

__attribute__((destructor)) static void write_tally(void) {
    tally most = {0};
    for (int rank = 1; rank < HS_MAX_SIMULATED_WORKERS; rank++)
        most = (tally){hs_max(most.blocks, tallies[rank].blocks),
                       hs_max(most.bytes, tallies[rank].bytes)};
    FILE *file = fopen("tally", "w");
    if (!file || fprintf(file, "%lld %lld\n", (long long)most.blocks, (long long)most.bytes) < 0 ||
        fclose(file))
        hs_die("cannot write the tally");
}
