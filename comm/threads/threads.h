// What comm/ needs of OpenMP. A build without it has one thread.
#pragma once

typedef void hs_thread_main(void *context, int thread);

void hs_threads_set_default(int threads); // for when OMP_NUM_THREADS is not set

int hs_threads_wanted(void); // by the OpenMP settings, or by default
int hs_threads_cpus(void);   // that the runtime believes it has to itself

// One parallel region, of exactly so many threads.
void hs_threads_run(int threads, hs_thread_main *main, void *context);
void hs_threads_barrier(void);
