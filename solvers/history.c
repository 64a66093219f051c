#include "solvers/history.h"

static int64_t since_last(const hs_residual_history *history, hs_progress point) {
    return history->count ? point.iterations - history->points[history->count - 1].iterations
                          : INT64_MAX;
}

void hs_residual_history_end(hs_residual_history *history, hs_progress point) {
    history->count -= since_last(history, point) == 0;
    if (history->count == HS_HISTORY_POINTS) {
        history->count /= 2;
        for (int64_t n = 0; n < history->count; n++)
            history->points[n] = history->points[2 * n];
        history->spacing = point.iterations / history->count;
    }
    history->points[history->count++] = point;
}

void hs_residual_history_add(hs_residual_history *history, hs_progress point) {
    if (since_last(history, point) >= history->spacing)
        hs_residual_history_end(history, point);
}
