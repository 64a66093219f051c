// A reduction among the threads of a process; with no values, a barrier. Up to eight threads need
// one exchange of cache lines, up to 64 two, and so on. The order of summation is fixed.
#pragma once

#include "comm/comm.h"
#include "comm/counter.h"

typedef struct hs_meeting hs_meeting;

hs_meeting *hs_meeting_create(int size);
void hs_meeting_destroy(hs_meeting *meeting);

// Private to one thread.
typedef struct {
    hs_meeting *meeting;
    int member;
    hs_idle *idle;
    uint32_t round;
} hs_attendee;

// Arriving does not wait. Leaving does, and gives every member the same result.
void hs_meeting_arrive(hs_attendee *me, const double *values, int count);
void hs_meeting_leave(hs_attendee *me, hs_reduction reduction, double *values, int count);

// Gives everyone member 0's values, at most once after each round.
void hs_meeting_announce(hs_attendee *me, double *values, int count);

static inline void hs_meeting_attend(hs_attendee *me, hs_reduction reduction, double *values,
                                     int count) {
    hs_meeting_arrive(me, values, count);
    hs_meeting_leave(me, reduction, values, count);
}
