#include "comm/layout.h"

#include <math.h>

static double cut_area(const double size[3], const int split[3], double x_weight) {
    return x_weight * (split[0] - 1) * size[1] * size[2] + (split[1] - 1) * size[0] * size[2] +
           (split[2] - 1) * size[0] * size[1];
}

// The divisor of n that follows `divisor`, or 0 after the last. Each one above √n is n over one
// below, so all of them take about 2√n trials.
static int next_divisor(int n, int divisor) {
    int64_t trial = divisor + 1L;
    for (; trial * trial <= n; trial++)
        if (n % trial == 0)
            return (int)trial;
    for (trial = hs_min(trial - 1, (n - 1) / divisor); trial >= 1; trial--)
        if (n % trial == 0)
            return (int)(n / trial);
    return 0;
}

void hs_best_split(const double size[3], int parts, const int divides[3], double x_weight,
                   int split[3]) {
    double least = INFINITY;
    bool best_fits = false;
    // Ascending, so that of equals the first cuts x least.
    for (int x = 1; x; x = next_divisor(parts, x)) {
        if (divides[0] % x)
            continue;
        const int rest = parts / x;
        for (int y = 1; y; y = next_divisor(rest, y)) {
            if (divides[1] % y || divides[2] % (rest / y))
                continue;
            const int trial[3] = {x, y, rest / y};
            const bool fits = trial[0] <= size[0] && trial[1] <= size[1] && trial[2] <= size[2];
            const double area = cut_area(size, trial, x_weight);
            if (fits == best_fits ? area >= least : best_fits)
                continue;
            least = area;
            best_fits = fits;
            for (int d = 0; d < 3; d++)
                split[d] = trial[d];
        }
    }
}

hs_layout hs_layout_make(const hs_partition *partition, int team, int node_ranks) {
    double size[3];
    int left[3];
    for (int d = 0; d < 3; d++) {
        size[d] = (double)partition->cells[d];
        left[d] = partition->grid[d];
    }
    const int parts[] = {team, node_ranks, left[0] * left[1] * left[2] / (team * node_ranks)};
    hs_layout layout = {0};
    for (int level = HS_LAYOUT_NODES; level >= 0; level--) {
        int *grid = layout.grids[level];
        grid[0] = grid[1] = grid[2] = 1;
        hs_best_split(size, parts[level], left, 1, grid);
        for (int d = 0; d < 3; d++) {
            size[d] /= grid[d];
            left[d] /= grid[d];
        }
    }
    return layout;
}

// A worker's number and its position are the same digits, grouped by level or by axis.

void hs_layout_position(const hs_layout *layout, int worker, int position[3]) {
    int weight[3] = {1, 1, 1};
    position[0] = position[1] = position[2] = 0;
    for (int level = 0; level < HS_LAYOUT_LEVELS; level++)
        for (int d = 0; d < 3; d++) {
            const int base = layout->grids[level][d];
            position[d] += worker % base * weight[d];
            worker /= base;
            weight[d] *= base;
        }
}

int hs_layout_worker(const hs_layout *layout, const int position[3]) {
    int rest[3] = {position[0], position[1], position[2]};
    int worker = 0, weight = 1;
    for (int level = 0; level < HS_LAYOUT_LEVELS; level++)
        for (int d = 0; d < 3; d++) {
            const int base = layout->grids[level][d];
            worker += rest[d] % base * weight;
            rest[d] /= base;
            weight *= base;
        }
    return worker;
}

hs_box hs_layout_rank_box(const hs_layout *layout, const hs_partition *partition, int rank) {
    const int *team = layout->grids[HS_LAYOUT_THREADS];
    int first[3];
    hs_layout_position(layout, rank * team[0] * team[1] * team[2], first);
    hs_box box = hs_partition_box(partition, first);
    for (int d = 0; d < 3; d++)
        box.hi[d] = hs_partition_cut(partition, d, first[d] + team[d]);
    return box;
}
