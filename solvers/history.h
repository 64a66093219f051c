// How the residual fell in a solve. A long one keeps every second point, or fourth, and so on.
#pragma once

#include <stdint.h>

enum { HS_HISTORY_POINTS = 1024 };

typedef struct {
    int64_t iterations;
    double residual;
} hs_progress;

// Starts as zeros.
typedef struct {
    int count;
    int64_t spacing; // the least number of iterations between two points
    hs_progress points[HS_HISTORY_POINTS];
} hs_residual_history;

void hs_residual_history_add(hs_residual_history *history, hs_progress point);

// Adds the solve's last point, however near the one before.
void hs_residual_history_end(hs_residual_history *history, hs_progress point);
