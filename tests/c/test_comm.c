// The parts of comm/ that need no job, at sizes and on machines that a test cannot launch.
#include "comm/halo/plan.h"
#include "comm/threads/reduce.h"
#include "comm/threads/threads.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

static hs_partition partition_of(int64_t nx, int64_t ny, int64_t nz, int workers) {
    hs_partition partition;
    hs_error error;
    assert_true(hs_partition_make(&partition, nz > 1 ? 3 : 2, (int64_t[]){nx, ny, nz}, workers,
                                  (int[3]){0}, &error));
    return partition;
}

static void assert_grid(const int grid[3], int x, int y, int z) {
    const int wanted[] = {x, y, z};
    assert_memory_equal(grid, wanted, sizeof wanted);
}

static void the_default_grid_has_little_halo_and_long_rows(void **state) {
    (void)state;
    assert_grid(partition_of(100, 100, 1, 2).grid, 1, 2, 1);
    assert_grid(partition_of(100, 100, 1, 12).grid, 2, 6, 1);
    assert_grid(partition_of(1000, 10, 1, 7).grid, 7, 1, 1);
    assert_grid(partition_of(200, 1, 1, 6).grid, 6, 1, 1);
    assert_grid(partition_of(50, 50, 50, 2).grid, 1, 1, 2);
    assert_grid(partition_of(50, 50, 50, 4096).grid, 4, 32, 32);
    assert_grid(partition_of(65, 64, 64, 2).grid, 1, 1, 2);
    assert_grid(partition_of(5, 5, 1, 7).grid, 1, 7, 1); // no grid fits, so some boxes are empty
}

static void impossible_grids_are_refused(void **state) {
    (void)state;
    static const struct {
        int workers, grid[3];
        const char *cause;
    } cases[] = {{41, {0}, "more workers than cells"},
                 {6, {2, 2, 1}, "for 4 workers, but the run has 6"},
                 {5, {1, 5, 1}, "5 workers along y"},
                 {2, {1, 1, 2}, "2D"},
                 {2, {-1, -2, 1}, "at least one"}};
    for (size_t n = 0; n < sizeof cases / sizeof *cases; n++) {
        hs_partition partition;
        hs_error error;
        assert_false(hs_partition_make(&partition, 2, (int64_t[]){10, 4, 1}, cases[n].workers,
                                       cases[n].grid, &error));
        assert_int_equal(error.status, HS_EXIT_INPUT);
        assert_non_null(strstr(error.message, cases[n].cause));
    }
}

static void nodes_and_ranks_get_compact_blocks(void **state) {
    (void)state;
    const hs_partition partition = partition_of(6400, 6400, 1, 4096);
    const hs_layout layout = hs_layout_make(&partition, 16, 4);
    assert_grid(layout.grids[HS_LAYOUT_THREADS], 2, 8, 1);
    assert_grid(layout.grids[HS_LAYOUT_RANKS], 2, 2, 1);
    for (int worker = 0; worker < 4096; worker++) {
        int position[3];
        hs_layout_position(&layout, worker, position);
        assert_int_equal(hs_layout_worker(&layout, position), worker);
        const hs_box rank = hs_layout_rank_box(&layout, &partition, worker / 16);
        assert_int_equal(hs_box_cells(rank), 400 * 400);
        assert_int_equal(
            hs_box_cells(hs_box_intersect(rank, hs_partition_box(&partition, position))), 200 * 50);
    }
}

static void thousands_of_workers_talk_to_their_neighbours_alone(void **state) {
    (void)state;
    const hs_partition partition = partition_of(100000, 90001, 80003, 4096);
    const hs_layout layout = hs_layout_make(&partition, 1, 128);
    const hs_halo_shape shape = {&partition, &partition, NULL, NULL, 4, true, 2, 8};
    size_t bytes[2] = {0};
    for (int worker = 0; worker < 4096; worker++)
        for (int sends = 0; sends < 2; sends++) {
            const hs_links links = hs_plan_links(&layout, &shape, worker, sends);
            assert_true(7 <= links.count && links.count <= 26);
            for (int n = 0; n < links.count; n++)
                bytes[sends] += links.at[n].bytes;
            free(links.at);
        }
    assert_int_equal(bytes[0], bytes[1]);
    // Each cut along an axis adds 2 × 4 layers.
    assert_grid(partition.grid, 8, 32, 16);
    assert_int_equal(bytes[0], 16 * (100056LL * 90249 * 80123 - 100000LL * 90001 * 80003));
}

static hs_extents extents_one_by_one(const hs_partition *partition) {
    hs_extents found = {INT64_MAX, 0};
    for (int p = 0; p + partition->group[0] < partition->grid[0]; p += partition->group[0]) {
        const int64_t extent = hs_box_extent(hs_partition_box(partition, (int[3]){p}), 0);
        found = (hs_extents){hs_min(found.least, extent), hs_max(found.most, extent)};
    }
    return found;
}

static void the_tiles_extents_follow_from_their_mean(void **state) {
    (void)state;
    for (int cells = 1; cells < 200; cells++)
        for (int grid = 2; grid < 40; grid++)
            for (int group = 1; group < grid; group *= 2)
                for (int shift = 0; shift < 4; shift++) {
                    const hs_partition partition = {
                        2, {cells, 1, 1}, {grid, 1, 1}, {shift}, {group, 1, 1}};
                    const hs_extents wanted = extents_one_by_one(&partition);
                    const hs_extents found = hs_partition_extents(&partition, 0);
                    assert_memory_equal(&found, &wanted, sizeof found);
                }
}

enum { ATTENDEES = 70 }; // three levels, and ragged groups

static void attend(void *tree, int member) {
    hs_reducer me = {.tree = tree, .member = member};
    for (int round = 0; round < 20; round++) {
        double values[] = {member + round, 1.0 / (member + 3)};
        hs_reducer_reduce(&me, HS_SUM, values, 2);
        double extremes[] = {values[1], -values[1]};
        hs_reducer_reduce(&me, HS_MAX, extremes, 2);
        if (values[0] != ATTENDEES * (ATTENDEES - 1) / 2.0 + ATTENDEES * round ||
            extremes[0] != -extremes[1])
            hs_die("member %d got another sum in round %d", member, round);
    }
}

static void many_threads_get_the_same_sum(void **state) {
    (void)state;
    hs_reduction_tree *tree = hs_reduction_tree_create(ATTENDEES);
    hs_threads_run(ATTENDEES, attend, tree);
    hs_reduction_tree_destroy(tree);
}

static void counters_wrap_around(void **state) {
    (void)state;
    hs_counter counter = {UINT32_MAX, 0};
    assert_false(hs_counter_reached(&counter, 0));
    hs_counter_raise(&counter, 0);
    assert_true(hs_counter_reached(&counter, UINT32_MAX));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_default_grid_has_little_halo_and_long_rows),
        cmocka_unit_test(impossible_grids_are_refused),
        cmocka_unit_test(nodes_and_ranks_get_compact_blocks),
        cmocka_unit_test(thousands_of_workers_talk_to_their_neighbours_alone),
        cmocka_unit_test(the_tiles_extents_follow_from_their_mean),
        cmocka_unit_test(many_threads_get_the_same_sum),
        cmocka_unit_test(counters_wrap_around),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
