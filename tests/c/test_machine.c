// Sets of CPUs, and what is read from /proc and /sys, on made-up machines.
#include "kernels/cpu/cpu.h"
#include "kernels/fork_join.h"
#include "machine/cpus.h"
#include "machine/proc.h"
#include "machine/rapl.h"

#include <ftw.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include <cmocka.h>

// Two packages of four cores, and core n has the hardware threads 2n and 2n + 1.
static int open_machine(void **state) {
    (void)state;
    setenv("HWLOC_SYNTHETIC", "package:2 l3:1(size=12000) l2:4(size=2000) core:1 pu:2", true);
    hs_topology_open();
    return 0;
}

static int close_machine(void **state) {
    (void)state;
    hs_topology_close();
    return 0;
}

static unsigned long spread(unsigned long allowed, int index, int count) {
    return hs_cpus_spread(&(hs_cpus){{allowed}}, index, count).words[0];
}

static void threads_spread_over_cores_before_hardware_threads(void **state) {
    (void)state;
    assert_int_equal(spread(0xffff, 1, 2), 0x0300); // the second package
    assert_int_equal(spread(0xffff, 7, 8), 0xc000);
    assert_int_equal(spread(0xffff, 5, 16), 0x0020);
    assert_int_equal(spread(0x5500, 1, 4), 0x0400); // within what the launcher gave
    assert_int_equal(spread(0x000f, 2, 5), 0x000f);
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

static int cache_share(int count, const unsigned long *masks) {
    hs_cpus sets[8] = {0};
    for (int n = 0; n < count; n++)
        sets[n].words[0] = masks[n];
    return (int)hs_cpus_cache_share(sets, count, 0);
}

static void a_cache_is_shared_by_the_workers_under_it(void **state) {
    (void)state;
    assert_int_equal(cache_share(1, (unsigned long[]){0x1}), 12000);
    assert_int_equal(cache_share(2, (unsigned long[]){0x1, 0x100}), 12000);
    assert_int_equal(cache_share(3, (unsigned long[]){0x1, 0x4, 0x100}), 6000);
    assert_int_equal(cache_share(7, (unsigned long[]){1, 4, 8, 16, 32, 64, 128}), 2000); // its L2
    assert_int_equal(cache_share(1, (unsigned long[]){0xffff}), 12000);
    assert_int_equal(cache_share(3, (unsigned long[]){0xffff, 0xffff, 0xffff}), 8000);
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

static void put_zone(const char *root, const char *zone, const char *file, const char *text) {
    char path[128];
    snprintf(path, sizeof path, "sys/class/powercap/%s/%s", zone, file);
    put(root, path, text);
}

static void rapl_adds_packages_and_memory_once(void **state) {
    const char *root = *state;
    assert_null(hs_rapl_start(root, 1000));
    static const char *const zones[][2] = {
        {"intel-rapl:0", "package-0\n"}, {"intel-rapl:0:1", "dram\n"},
        {"intel-rapl:1", "package-1\n"}, {"intel-rapl:0:0", "core\n"},
        {"intel-rapl:2", "psys\n"},      {"intel-rapl-mmio:0", "package-0\n"}};
    for (int n = 0; n < 6; n++) {
        put_zone(root, zones[n][0], "name", zones[n][1]);
        put_zone(root, zones[n][0], "max_energy_range_uj", "100000000\n");
        put_zone(root, zones[n][0], "energy_uj", "90000000\n");
    }
    hs_rapl *rapl = hs_rapl_start(root, 1000);
    for (int n = 0; n < 6; n++)
        put_zone(root, zones[n][0], "energy_uj", "92000000\n");
    assert_int_equal(lround(hs_rapl_joules(rapl)), 6);
    put_zone(root, "intel-rapl:1", "energy_uj", "5000000\n"); // it has wrapped
    assert_int_equal(lround(hs_rapl_joules(rapl)), 6 + 13);
    hs_rapl_free(rapl);

    put_zone(root, "intel-rapl:1", "energy_uj", ""); // as if it could not be read
    assert_null(hs_rapl_start(root, 1000));
}

static void a_large_field_starts_on_a_large_huge_page(void **state) {
    (void)state;
    const size_t huge = (size_t)512 << 20, bytes = huge + 12345;
    hs_error error;
    const hs_kernels *kernels = hs_cpu_kernels("baseline", &error);
    hs_cpu_set_huge_page(huge);
    void *fields[3];
    for (int n = 0; n < 3; n++) {
        fields[n] = kernels->allocate(bytes, false);
        assert_in_range((uintptr_t)fields[n] % huge, 0, 1 << 18);
        ((char *)fields[n])[bytes - 1] = 1;
    }
    for (int n = 0; n < 3; n++)
        kernels->release(fields[n], bytes);
}

static void first_only(void *context, void (*body)(void *argument, int thread), void *argument) {
    (void)context;
    body(argument, 0);
}

static void threads_that_share_a_tile_pool_their_caches(void **state) {
    (void)state;
    hs_error error;
    const int64_t mesh[3] = {256, 256, 1};
    const hs_tile tile = hs_tile_make(2, mesh, hs_box_of(mesh), 1);
    hs_fork_join four = {.serial = hs_cpu_kernels(NULL, &error),
                         .threads = {4, .fork = first_only}};
    hs_cpu_set_cache(1 << 20);
    hs_fork_join_enter(&four);
    assert_false(hs_cpu_streams(&tile));
    hs_kernels_enter(four.serial);
    assert_true(hs_cpu_streams(&tile));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_spread_over_cores_before_hardware_threads),
        cmocka_unit_test(shared_cores_are_found),
        cmocka_unit_test(a_cache_is_shared_by_the_workers_under_it),
        cmocka_unit_test_setup_teardown(the_cpus_near_a_gpu_are_found, make_root, remove_root),
        cmocka_unit_test_setup_teardown(available_memory_heeds_control_groups, make_root,
                                        remove_root),
        cmocka_unit_test_setup_teardown(rapl_adds_packages_and_memory_once, make_root, remove_root),
        cmocka_unit_test(threads_that_share_a_tile_pool_their_caches),
        cmocka_unit_test(a_large_field_starts_on_a_large_huge_page),
    };
    return cmocka_run_group_tests(tests, open_machine, close_machine);
}
