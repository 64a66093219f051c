// A reduction among the threads of a process; with no values, a barrier. Up to eight threads need
// one exchange of cache lines, up to 64 two, and so on. The order of summation is fixed.
#pragma once

#include "comm/comm.h"
#include "comm/threads/counter.h"

typedef struct hs_reduction_tree hs_reduction_tree;

hs_reduction_tree *hs_reduction_tree_create(int size);
void hs_reduction_tree_destroy(hs_reduction_tree *tree);

// Private to one thread.
typedef struct {
    hs_reduction_tree *tree;
    int member;
    hs_idle *idle;
    uint32_t round;
} hs_reducer;

// Arriving does not wait. Leaving does, and gives every member the same result.
void hs_reducer_begin(hs_reducer *me, const double *values, int count);
void hs_reducer_end(hs_reducer *me, hs_reduction reduction, double *values, int count);

// Gives everyone member 0's values, at most once after each round.
void hs_reducer_broadcast(hs_reducer *me, double *values, int count);

static inline void hs_reducer_reduce(hs_reducer *me, hs_reduction reduction, double *values,
                                     int count) {
    hs_reducer_begin(me, values, count);
    hs_reducer_end(me, reduction, values, count);
}
