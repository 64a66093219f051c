#include "comm/threads/counter.h"

#include "comm/job.h"

#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static double patience;

void hs_counter_set_patience(double seconds) {
    patience = seconds;
}

// There is no fence between the store and the load, since it would stall every raise for a cache
// miss. A sleeper that is missed for that reason wakes at its time limit.
void hs_counter_raise(hs_counter *counter, uint32_t value) {
    atomic_store_explicit(&counter->value, value, memory_order_release);
    if (atomic_load_explicit(&counter->sleepers, memory_order_relaxed))
        syscall(SYS_futex, &counter->value, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

bool hs_counter_reached(hs_counter *counter, uint32_t value) {
    return hs_count_covers(atomic_load_explicit(&counter->value, memory_order_acquire), value);
}

static void relax(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

static bool spin(hs_counter *counter, uint32_t value) {
    for (int n = 0; n < 128; n++) {
        if (hs_counter_reached(counter, value))
            return true;
        relax();
    }
    return false;
}

static void doze(hs_counter *counter, uint32_t value) {
    const struct timespec limit = {.tv_nsec = 2000000};
    atomic_fetch_add(&counter->sleepers, 1);
    const uint32_t seen = atomic_load(&counter->value);
    if (!hs_count_covers(seen, value))
        syscall(SYS_futex, &counter->value, FUTEX_WAIT, seen, &limit, NULL, 0);
    atomic_fetch_sub(&counter->sleepers, 1);
}

void hs_counter_await(hs_counter *counter, uint32_t value, hs_idle *idle) {
    if (patience > 0 ? spin(counter, value) : hs_counter_reached(counter, value))
        return;
    const double bedtime = hs_clock() + patience;
    for (;;) {
        if (hs_clock() < bedtime)
            spin(counter, value);
        else
            doze(counter, value);
        if (hs_counter_reached(counter, value))
            return;
        if (idle)
            idle();
    }
}
