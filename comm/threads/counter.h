// The one way in which workers that share memory wait for each other: one raises a counter, and
// others wait for it to reach a value. It works between processes too. Values may wrap around.
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { HS_LINE = 128 }; // keeps two writers apart, where cache lines are fetched in pairs

// Starts as zeros.
typedef struct {
    _Atomic uint32_t value, sleepers;
} hs_counter;

// What to do now and then while waiting. May be NULL.
typedef void hs_idle(void);

// How long a waiter spins before it sleeps. Set it before any thread waits.
void hs_counter_set_patience(double seconds);

// Whoever sees the value also sees what this thread wrote before.
void hs_counter_raise(hs_counter *counter, uint32_t value);
void hs_counter_await(hs_counter *counter, uint32_t value, hs_idle *idle);
bool hs_counter_reached(hs_counter *counter, uint32_t value);

// Whether a counter that shows `seen` has reached `value`.
static inline bool hs_count_covers(uint32_t seen, uint32_t value) {
    return (int32_t)(seen - value) >= 0;
}

// Untouched memory on cache lines of its own, for free(). Dies if there is none.
void *hs_allocate_lines(size_t bytes);
