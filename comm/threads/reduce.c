#include "comm/threads/reduce.h"

#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

enum { RADIX = 8 };

// The counter and the first seven values travel in one cache line.
typedef struct {
    alignas(HS_LINE) hs_counter round;
    double values[HS_MAX_REDUCED + 1];
} slot;

// Rounds alternate between two slots. A member can be only one round ahead of another, so it never
// overwrites what is still being read.
struct hs_reduction_tree {
    int size, levels;
    slot announcement;
    slot slots[]; // by member, level and parity of the round
};

hs_reduction_tree *hs_reduction_tree_create(int size) {
    int levels = 1;
    for (int span = RADIX; span < size; span *= RADIX)
        levels++;
    const size_t bytes =
        sizeof(hs_reduction_tree) + sizeof(slot) * 2 * (size_t)size * (size_t)levels;
    hs_reduction_tree *tree = memset(hs_allocate_lines(bytes), 0, bytes);
    tree->size = size;
    tree->levels = levels;
    return tree;
}

void hs_reduction_tree_destroy(hs_reduction_tree *tree) {
    free(tree);
}

static slot *slot_of(const hs_reducer *me, int member, int level) {
    return &me->tree->slots[(member * me->tree->levels + level) * 2 + (int)(me->round % 2)];
}

static void publish(const hs_reducer *me, slot *at, const double *values, int count) {
    for (int n = 0; n < count; n++)
        at->values[n] = values[n];
    hs_counter_raise(&at->round, me->round);
}

void hs_reducer_begin(hs_reducer *me, const double *values, int count) {
    me->round++;
    publish(me, slot_of(me, me->member, 0), values, count);
}

// Every member of a group of `span` holds that group's result. Combines RADIX such groups, reading
// each from a different member so that no line has many readers.
static void combine_groups(const hs_reducer *me, int level, int span, hs_reduction reduction,
                           double *values, int count) {
    const int first = me->member - me->member % (span * RADIX);
    const int end = (int)hs_min(first + span * RADIX, me->tree->size);
    slot *groups[RADIX];
    int found = 0;
    for (int start = first; start < end; start += span) {
        const int members = (int)hs_min(span, end - start);
        groups[found] = slot_of(me, start + me->member % span % members, level);
        __builtin_prefetch(groups[found++]);
    }
    for (int g = 0; g < found; g++) {
        hs_counter_await(&groups[g]->round, me->round, me->idle);
        for (int n = 0; n < count; n++) {
            const double value = groups[g]->values[n];
            if (g > 0 && reduction == HS_SUM)
                values[n] += value;
            else if (g == 0 || value > values[n])
                values[n] = value;
        }
    }
}

void hs_reducer_end(hs_reducer *me, hs_reduction reduction, double *values, int count) {
    for (int level = 0, span = 1; level < me->tree->levels; level++, span *= RADIX) {
        if (level > 0)
            publish(me, slot_of(me, me->member, level), values, count);
        combine_groups(me, level, span, reduction, values, count);
    }
}

void hs_reducer_broadcast(hs_reducer *me, double *values, int count) {
    slot *announcement = &me->tree->announcement;
    if (me->member == 0) {
        publish(me, announcement, values, count);
        return;
    }
    hs_counter_await(&announcement->round, me->round, me->idle);
    for (int n = 0; n < count; n++)
        values[n] = announcement->values[n];
}
