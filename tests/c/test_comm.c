// The parts of comm/ that need no job, at sizes and on machines that a test cannot launch.
#include "comm/halo/plan.h"
#include "comm/threads/reduce.h"
#include "comm/threads/threads.h"
#include "machine/cpus.h"
#include "machine/proc.h"

#include <ftw.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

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

static void the_default_grid_has_the_least_halo(void **state) {
    (void)state;
    assert_grid(partition_of(100, 100, 1, 2).grid, 1, 2, 1);
    assert_grid(partition_of(100, 100, 1, 12).grid, 3, 4, 1);
    assert_grid(partition_of(1000, 10, 1, 7).grid, 7, 1, 1);
    assert_grid(partition_of(200, 1, 1, 6).grid, 6, 1, 1);
    assert_grid(partition_of(50, 50, 50, 2).grid, 1, 1, 2);
    assert_grid(partition_of(50, 50, 50, 4096).grid, 16, 16, 16);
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
    assert_grid(layout.grids[HS_LAYOUT_THREADS], 4, 4, 1);
    assert_grid(layout.grids[HS_LAYOUT_RANKS], 2, 2, 1);
    for (int worker = 0; worker < 4096; worker++) {
        int position[3];
        hs_layout_position(&layout, worker, position);
        assert_int_equal(hs_layout_worker(&layout, position), worker);
        const hs_box rank = hs_layout_rank_box(&layout, &partition, worker / 16);
        assert_int_equal(hs_box_cells(rank), 400 * 400);
        assert_int_equal(
            hs_box_cells(hs_box_intersect(rank, hs_partition_box(&partition, position))),
            100 * 100);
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
    // Each of the 15 cuts along an axis adds 2 × 4 layers.
    assert_int_equal(bytes[0], 16 * (100120LL * 90121 * 80123 - 100000LL * 90001 * 80003));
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

// Two packages of four cores, and core n has the hardware threads 2n and 2n + 1.
static int open_machine(void **state) {
    (void)state;
    setenv("HWLOC_SYNTHETIC", "package:2 core:4 pu:2", true);
    hs_topology_open();
    return 0;
}

static int close_machine(void **state) {
    (void)state;
    hs_topology_close();
    return 0;
}

static unsigned long seat(unsigned long allowed, int index, int seats) {
    return hs_cpus_seat(&(hs_cpus){{allowed}}, index, seats).words[0];
}

static void seats_spread_over_cores_before_hardware_threads(void **state) {
    (void)state;
    assert_int_equal(seat(0xffff, 1, 2), 0x0300); // the second package
    assert_int_equal(seat(0xffff, 7, 8), 0xc000);
    assert_int_equal(seat(0xffff, 5, 16), 0x0020);
    assert_int_equal(seat(0x5500, 1, 4), 0x0400); // within what the launcher gave
    assert_int_equal(seat(0x000f, 2, 5), 0x000f);
}

static bool contended(unsigned long a, unsigned long b, unsigned long c, hwloc_obj_type_t unit) {
    return hs_cpus_contended((hs_cpus[]){{{a}}, {{b}}, {{c}}}, 3, unit);
}

static void shared_cores_are_found(void **state) {
    (void)state;
    assert_false(contended(0x3, 0xc, 0x30, HWLOC_OBJ_CORE));
    assert_false(contended(0xff, 0xff, 0xff, HWLOC_OBJ_CORE));
    assert_true(contended(0x1, 0x2, 0xff00, HWLOC_OBJ_CORE)); // two threads of one core
    assert_false(contended(0x1, 0x2, 0xff00, HWLOC_OBJ_PU));
    assert_true(contended(0xf, 0xf, 0xf, HWLOC_OBJ_CORE));
}

static void put(const char *root, const char *file, const char *text) {
    char path[512];
    snprintf(path, sizeof path, "%s/%s", root, file);
    for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
    FILE *stream = fopen(path, "w");
    assert_non_null(stream);
    fputs(text, stream);
    fclose(stream);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static int make_root(void **state) {
    static char root[256];
    const char *folder = getenv("TMPDIR");
    snprintf(root, sizeof root, "%s/heatscale-XXXXXX", folder ? folder : "/tmp");
    *state = mkdtemp(root);
    return *state ? 0 : -1;
}

static int remove_root(void **state) {
    return nftw(*state, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static unsigned long near(unsigned long allowed, const char *root, const char *bus_id) {
    return hs_cpus_near(&(hs_cpus){{allowed}}, root, bus_id).words[0];
}

static void the_cpus_near_a_gpu_are_found(void **state) {
    const char *root = *state;
    put(root, "sys/bus/pci/devices/0000:af:00.0/local_cpus", "00000000,0000ff00\n");
    put(root, "sys/bus/pci/devices/0000:3b:00.0/local_cpus", "00000000\n");
    assert_int_equal(near(0xffff, root, "0000:AF:00.0"), 0xff00);
    assert_int_equal(near(0x0ff0, root, "0000:AF:00.0"), 0x0f00);
    assert_int_equal(near(0x0003, root, "0000:AF:00.0"), 0);
    assert_int_equal(near(0x0ff0, root, "0000:3B:00.0"), 0x0ff0);
    assert_int_equal(near(0x0ff0, root, "0000:01:00.0"), 0x0ff0);
}

static void available_memory_heeds_control_groups(void **state) {
    const char *root = *state;
    put(root, "proc/meminfo", "MemTotal: 900 kB\nMemAvailable:     500 kB\n");
    put(root, "proc/self/cgroup", "4:memory:/old\n3:cpuset:/\n0::/job/step\n");
    put(root, "sys/fs/cgroup/job/step/memory.max", "max\n");
    assert_int_equal(hs_proc_memory_available(root), 512000);

    put(root, "sys/fs/cgroup/job/memory.max", "9000\n");
    put(root, "sys/fs/cgroup/job/memory.current", "4000\n");
    put(root, "sys/fs/cgroup/job/memory.stat", "anon 1000\ninactive_file 2000\nactive_file 1000\n");
    assert_int_equal(hs_proc_memory_available(root), 8000);

    // A container may see its own group at the top.
    put(root, "sys/fs/cgroup/memory/memory.limit_in_bytes", "700\n");
    put(root, "sys/fs/cgroup/memory/memory.usage_in_bytes", "200\n");
    assert_int_equal(hs_proc_memory_available(root), 500);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_default_grid_has_the_least_halo),
        cmocka_unit_test(impossible_grids_are_refused),
        cmocka_unit_test(nodes_and_ranks_get_compact_blocks),
        cmocka_unit_test(thousands_of_workers_talk_to_their_neighbours_alone),
        cmocka_unit_test(many_threads_get_the_same_sum),
        cmocka_unit_test(counters_wrap_around),
        cmocka_unit_test(seats_spread_over_cores_before_hardware_threads),
        cmocka_unit_test(shared_cores_are_found),
        cmocka_unit_test_setup_teardown(the_cpus_near_a_gpu_are_found, make_root, remove_root),
        cmocka_unit_test_setup_teardown(available_memory_heeds_control_groups, make_root,
                                        remove_root),
    };
    return cmocka_run_group_tests(tests, open_machine, close_machine);
}
