#include "comm/threads/threads.h"

#include "base/box.h"
#include "base/error.h"

#include <omp.h>
#include <stdlib.h>

void hs_threads_set_default(int threads) {
    const char *given = getenv("OMP_NUM_THREADS");
    if (!given || !*given)
        omp_set_num_threads(threads);
}

int hs_threads_wanted(void) {
    omp_set_dynamic(0);
    return (int)hs_min(omp_get_max_threads(), omp_get_thread_limit());
}

int hs_threads_cpus(void) {
    return omp_get_num_procs();
}

void hs_threads_run(int threads, hs_thread_main *main, void *context) {
#pragma omp parallel num_threads(threads)
    {
        if (omp_get_num_threads() == threads)
            main(context, omp_get_thread_num());
        else if (omp_get_thread_num() == 0)
            hs_die("OpenMP started %d of %d threads", omp_get_num_threads(), threads);
    }
}

void hs_threads_barrier(void) {
#pragma omp barrier
}
