// The copies of this program that a launcher has started, as its environment variables tell.
#pragma once

typedef struct {
    long count, index; // 1 and 0 without a launcher
} hs_copies;

hs_copies hs_launched_copies(void);
