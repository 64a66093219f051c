#include "kernels/target/device.h"

#include "kernels/reference/portable.h"
#include "kernels/reference/walk.h"

#include <dlfcn.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

// OpenMP cannot say how large a device is. So many groups fill any GPU of today.
enum { MOST_GROUPS = 1024, MOST_THREADS = MOST_GROUPS * HS_GPU_GROUP };

static struct {
    int number;
    bool is_gpu;
    double *partial_sums; // [HS_KERNEL_SUMS][threads]
} device;

// ---- Memory and order. A target region ends before the host goes on.

static void *allocate(size_t bytes, bool huge_pages) {
    (void)huge_pages;
    return omp_target_alloc(bytes ? bytes : 1, device.number);
}

static void release(void *memory, size_t bytes) {
    (void)bytes;
    omp_target_free(memory, device.number);
}

static void copy(void *to, const void *from, size_t bytes, int to_device, int from_device) {
    if (omp_target_memcpy(to, (void *)from, bytes, 0, 0, to_device, from_device) != 0)
        hs_die("the OpenMP device failed to copy %zu bytes", bytes);
}

static void upload(void *memory, const void *host, size_t bytes) {
    copy(memory, host, bytes, device.number, omp_get_initial_device());
}

static void download(void *host, const void *memory, size_t bytes) {
    copy(host, memory, bytes, omp_get_initial_device(), device.number);
}

static void wait(void) {
}

static bool busy(void) {
    return false;
}

// ---- Launches

// One thread's share of a kernel. Inlined into the `simd` loop, it crashes GCC 12. As a call it has
// 128 bytes of stack on an NVIDIA GPU, unchecked, so tests/test_backends.py checks the PTX.
#define DEFINE_THREAD(name, function, count, rows, flags)                                          \
    static __attribute__((noinline)) void thread_##name(const hs_arguments *args,                  \
                                                        const hs_operands *fields, int t,          \
                                                        double *partial, int sum_count) {          \
        const int group = t / HS_GPU_GROUP, member = t % HS_GPU_GROUP;                             \
        double sums[HS_KERNEL_SUMS] = {0};                                                         \
        if (args->dims == 2)                                                                       \
            hs_walk_##name(args, fields, (hs_thread){true, 2, group, member, sums});               \
        else                                                                                       \
            hs_walk_##name(args, fields, (hs_thread){true, 3, group, member, sums});               \
        HS_UNROLLED for (int n = 0; n < (count); n++) if (sum_count > 0)                           \
            partial[n * args->threads.groups * HS_GPU_GROUP + t] = sums[n];                        \
    }

// GCC gives a warp's lanes to `simd` alone. The host runs the same region on one thread.
#define PRAGMA(text) _Pragma(#text)
#define DEFINE_REGION(name, function, count, rows, flags)                                          \
    static void run_##name(hs_arguments args, hs_operands fields, double *partial,                 \
                           int sum_count) {                                                        \
        const int groups = args.threads.groups, threads = groups * HS_GPU_GROUP;                   \
        const bool is_gpu = device.is_gpu;                                                         \
        PRAGMA(omp target teams distribute parallel for simd device(device.number) \
               num_teams(is_gpu ? groups : 1) if(parallel: is_gpu) \
               map(to: args, fields) is_device_ptr(partial))                                       \
        for (int t = 0; t < threads; t++)                                                          \
            thread_##name(&args, &fields, t, partial, sum_count);                                  \
    }

#pragma omp declare target
HS_KERNELS(DEFINE_THREAD)
#pragma omp end declare target
HS_KERNELS(DEFINE_REGION)

// A reduction clause would add in an order that changes from run to run.
static void add_up(double *partial, int groups, double *sums, int sum_count) {
    const bool is_gpu = device.is_gpu;
#pragma omp target teams distribute device(device.number) num_teams(is_gpu ? sum_count : 1)        \
    is_device_ptr(partial, sums)
    for (int n = 0; n < sum_count; n++) {
        double *column = partial + (int64_t)n * groups * HS_GPU_GROUP, total = 0;
#pragma omp parallel for simd if (parallel : is_gpu)
        for (int member = 0; member < HS_GPU_GROUP; member++) {
            double sum = 0;
            for (int group = 0; group < groups; group++)
                sum += column[group * HS_GPU_GROUP + member];
            column[member] = sum;
        }
        for (int member = 0; member < HS_GPU_GROUP; member++)
            total += column[member];
        sums[n] += total;
    }
}

static void launch(const hs_launch *it) {
#define REGION(name, function, sums, rows, flags) run_##name,
    static void (*const regions[])(hs_arguments, hs_operands, double *, int) = {HS_KERNELS(REGION)};
    const hs_arguments args = hs_share_out(it, true, MOST_GROUPS);
    regions[args.number](args, it->fields, device.partial_sums, it->sum_count);
    if (it->sum_count > 0)
        add_up(device.partial_sums, args.threads.groups, it->sums, it->sum_count);
}

// ---- Opening

// OpenMP cannot name a device either. If its runtime has loaded NVIDIA's driver, that one can.
static void describe(hs_gpu *gpu) {
    enum { L2_CACHE_SIZE = 38 };
    snprintf(gpu->name, sizeof gpu->name, "OpenMP offload device");
    snprintf(gpu->bus_id, sizeof gpu->bus_id, "openmp-%d", gpu->index);
    void *cuda = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
    if (!cuda)
        return;
    int (*name)(char *, int, int) = dlsym(cuda, "cuDeviceGetName");
    int (*bus_id)(char *, int, int) = dlsym(cuda, "cuDeviceGetPCIBusId");
    int (*memory)(size_t *, int) = dlsym(cuda, "cuDeviceTotalMem_v2");
    int (*attribute)(int *, int, int) = dlsym(cuda, "cuDeviceGetAttribute");
    int cache = 0;
    name(gpu->name, sizeof gpu->name, gpu->index);
    bus_id(gpu->bus_id, sizeof gpu->bus_id, gpu->index);
    memory(&gpu->free_bytes, gpu->index);
    attribute(&cache, L2_CACHE_SIZE, gpu->index);
    gpu->cache_bytes = (size_t)cache;
    dlclose(cuda);
}

// Also loads the device's code, which must not happen in the solve.
static bool regions_run_on_device(void) {
    int on_host = 1;
#pragma omp target device(device.number) map(from : on_host)
    on_host = omp_is_initial_device();
    return !on_host;
}

const hs_kernels *hs_target_kernels(int node_rank, hs_gpu *gpu, hs_error *error) {
    const char *offload = getenv("OMP_TARGET_OFFLOAD");
    device.is_gpu = !offload || strcasecmp(offload, "disabled") != 0;
    *gpu = (hs_gpu){.count = device.is_gpu ? omp_get_num_devices() : 1, .free_bytes = SIZE_MAX};
    gpu->index = gpu->count > 0 ? node_rank % gpu->count : 0;
    device.number = device.is_gpu ? gpu->index : omp_get_initial_device();
    if (device.is_gpu && (gpu->count == 0 || !regions_run_on_device())) {
        hs_fail(error, HS_EXIT_MACHINE,
                "OpenMP finds no device that this build has code for; OMP_TARGET_OFFLOAD=DISABLED "
                "runs on the host");
        return NULL;
    }
    if (device.is_gpu)
        describe(gpu);
    device.partial_sums = allocate(sizeof(double[HS_KERNEL_SUMS][MOST_THREADS]), false);
    if (!device.partial_sums) {
        hs_fail(error, HS_EXIT_MACHINE, "the OpenMP device has no memory left");
        return NULL;
    }

    static hs_kernels table;
    table = (hs_kernels){"target",           hs_portable_gpu_tuning, .allocate = allocate,
                         .release = release, .upload = upload,       .download = download,
                         .wait = wait,       .busy = busy,           .launch = launch};
    if (!device.is_gpu)
        table.enter = hs_reference_kernels(error)->enter;
    return hs_complete_portable_device(&table, error);
}

void hs_target_close(void) {
    omp_target_free(device.partial_sums, device.number);
}
