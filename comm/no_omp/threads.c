#include "comm/threads/threads.h"

void hs_threads_set_default(int threads) {
    (void)threads;
}

int hs_threads_wanted(void) {
    return 1;
}

int hs_threads_cpus(void) {
    return 1;
}

void hs_threads_run(int threads, hs_thread_main *main, void *context) {
    (void)threads;
    main(context, 0);
}

void hs_threads_barrier(void) {
}
