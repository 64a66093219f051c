#include "kernels/opencl/device.h"

#include "kernels/reference/portable.h"

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// The build puts it together from prelude.cl, the portable kernels' headers and entries.cl.
extern const char hs_opencl_source[];

enum { MOST_DEVICES = 64, MOST_BUFFERS = 1 << 14, GROUPS_PER_UNIT = 8 };

static struct {
    cl_device_id id;
    cl_context context;
    cl_command_queue queue;
    cl_program program;
    cl_kernel entries[HS_KERNEL_COUNT][2], finish; // for 2D and 3D
    bool is_gpu;
    int most_groups;
    cl_mem partial_sums;
    cl_event marker; // after the latest launch, once `busy` has asked
    cl_mem buffers[MOST_BUFFERS];
} device;

static void check(cl_int status, const char *call) {
    if (status != CL_SUCCESS)
        hs_die("the OpenCL device failed: error %d, in %s", status, call);
}
#define CHECK(call) check(call, #call)

// ---- Memory. Solvers do arithmetic on pointers to it, so a pointer is a buffer's number above an
// offset. Its top bits are set, which puts it where the host has no memory.

enum { OFFSET_BITS = 40 };
static const uintptr_t TAG = (uintptr_t)0x3f << 56;

static cl_mem *buffer_of(const void *memory) {
    return &device.buffers[((uintptr_t)memory & ~TAG) >> OFFSET_BITS];
}

static size_t offset_of(const void *memory) {
    return (uintptr_t)memory & (((uintptr_t)1 << OFFSET_BITS) - 1);
}

// Buffer 0 stays NULL, for the null pointer.
static void *allocate(size_t bytes, bool huge_pages) {
    (void)huge_pages;
    uintptr_t number = 1;
    while (number < MOST_BUFFERS && device.buffers[number])
        number++;
    if (number == MOST_BUFFERS || bytes >> OFFSET_BITS)
        return NULL;
    device.buffers[number] =
        clCreateBuffer(device.context, CL_MEM_READ_WRITE, bytes ? bytes : 1, NULL, NULL);
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return device.buffers[number] ? (void *)(TAG | number << OFFSET_BITS) : NULL;
}

static void release(void *memory, size_t bytes) {
    (void)bytes;
    CHECK(clReleaseMemObject(*buffer_of(memory)));
    *buffer_of(memory) = NULL;
}

static void upload(void *memory, const void *host, size_t bytes) {
    CHECK(clEnqueueWriteBuffer(device.queue, *buffer_of(memory), CL_TRUE, offset_of(memory), bytes,
                               host, 0, NULL, NULL));
}

static void download(void *host, const void *memory, size_t bytes) {
    CHECK(clEnqueueReadBuffer(device.queue, *buffer_of(memory), CL_TRUE, offset_of(memory), bytes,
                              host, 0, NULL, NULL));
}

// ---- Order: one queue

static void wait(void) {
    CHECK(clFinish(device.queue));
}

static bool busy(void) {
    cl_int state;
    if (!device.marker) {
        CHECK(clEnqueueMarkerWithWaitList(device.queue, 0, NULL, &device.marker));
        CHECK(clFlush(device.queue));
    }
    CHECK(clGetEventInfo(device.marker, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state,
                         NULL));
    return state > CL_COMPLETE;
}

static void forget_marker(void) {
    if (device.marker)
        CHECK(clReleaseEvent(device.marker));
    device.marker = NULL;
}

// ---- Launches

#define SET_ARGUMENT(entry, number, value)                                                         \
    CHECK(clSetKernelArg(entry, number, sizeof(value), &(value)))

static void enqueue(cl_kernel entry, int groups) {
    const size_t group = device.is_gpu ? HS_GPU_GROUP : 1, threads = group * (size_t)groups;
    CHECK(clEnqueueNDRangeKernel(device.queue, entry, 1, NULL, &threads, &group, 0, NULL, NULL));
    forget_marker();
}

static void set_buffer(cl_kernel entry, int number, const cl_mem *buffer) {
    CHECK(clSetKernelArg(entry, number, sizeof(cl_mem), buffer));
}

static void launch(const hs_launch *it) {
    enum { ARGS, OFFSETS, SUM_COUNT, PARTIAL_SUMS, FIELDS };
    const hs_arguments args = hs_share_out(it, device.is_gpu, device.most_groups);
    cl_kernel entry = device.entries[args.number][args.dims - 2];
    cl_long offsets[HS_INPUTS + HS_OUTPUTS];
    for (int n = 0; n < HS_INPUTS + HS_OUTPUTS; n++) {
        const void *field = n < HS_INPUTS ? it->fields.in[n] : it->fields.out[n - HS_INPUTS];
        offsets[n] = (cl_long)offset_of(field);
        set_buffer(entry, FIELDS + n, buffer_of(field));
    }
    SET_ARGUMENT(entry, ARGS, args);
    SET_ARGUMENT(entry, OFFSETS, offsets);
    SET_ARGUMENT(entry, SUM_COUNT, it->sum_count);
    set_buffer(entry, PARTIAL_SUMS, &device.partial_sums);
    enqueue(entry, args.threads.groups);
    if (it->sum_count == 0)
        return;
    const cl_long offset = (cl_long)offset_of(it->sums);
    set_buffer(device.finish, 0, &device.partial_sums);
    SET_ARGUMENT(device.finish, 1, args.threads.groups);
    set_buffer(device.finish, 2, buffer_of(it->sums));
    SET_ARGUMENT(device.finish, 3, offset);
    enqueue(device.finish, it->sum_count);
}

// ---- Opening

#define ASK(id, what, answer) clGetDeviceInfo(id, what, sizeof(answer), &(answer), NULL)

// The devices of that type which have doubles, on the first platform that has any.
static int find_devices(cl_device_type type, cl_device_id found[MOST_DEVICES]) {
    cl_platform_id platforms[MOST_DEVICES];
    cl_uint platform_count = 0;
    int count = 0;
    clGetPlatformIDs(MOST_DEVICES, platforms, &platform_count);
    for (int p = 0; p < hs_min(platform_count, MOST_DEVICES) && count == 0; p++) {
        cl_uint listed = 0;
        clGetDeviceIDs(platforms[p], type, MOST_DEVICES, found, &listed);
        for (int n = 0; n < hs_min(listed, MOST_DEVICES); n++) {
            cl_device_fp_config doubles = 0;
            ASK(found[n], CL_DEVICE_DOUBLE_FP_CONFIG, doubles);
            if (doubles)
                found[count++] = found[n];
        }
    }
    return count;
}

static void describe(hs_gpu *gpu) {
    enum { PCI_BUS_INFO = 0x410F }; // of cl_khr_pci_bus_info: domain, bus, device and function
    cl_uint units, pci[4];
    cl_ulong memory, cache;
    CHECK(ASK(device.id, CL_DEVICE_NAME, gpu->name));
    CHECK(ASK(device.id, CL_DEVICE_MAX_COMPUTE_UNITS, units));
    CHECK(ASK(device.id, CL_DEVICE_GLOBAL_MEM_SIZE, memory));
    CHECK(ASK(device.id, CL_DEVICE_GLOBAL_MEM_CACHE_SIZE, cache));
    if (ASK(device.id, PCI_BUS_INFO, pci) == CL_SUCCESS)
        snprintf(gpu->bus_id, sizeof gpu->bus_id, "%04X:%02X:%02X.%X", pci[0], pci[1], pci[2],
                 pci[3]);
    else
        snprintf(gpu->bus_id, sizeof gpu->bus_id, "opencl-%d", gpu->index);
    gpu->free_bytes = memory;
    gpu->cache_bytes = cache;
    device.most_groups = (int)units * GROUPS_PER_UNIT;
}

// Subnormal numbers are slow on a CPU, and would make some cells cost more than others.
static bool compile(const hs_gpu *gpu, hs_error *error) {
    const char *source = hs_opencl_source;
    char options[64], log[4096] = "";
    cl_int status;
    snprintf(options, sizeof options, "-w -DGROUP=%d %s", device.is_gpu ? HS_GPU_GROUP : 1,
             device.is_gpu ? "" : "-cl-denorms-are-zero");
    device.program = clCreateProgramWithSource(device.context, 1, &source, NULL, &status);
    check(status, "clCreateProgramWithSource");
    status = clBuildProgram(device.program, 1, &device.id, options, NULL, NULL);
    if (status == CL_SUCCESS)
        return true;
    clGetProgramBuildInfo(device.program, device.id, CL_PROGRAM_BUILD_LOG, sizeof log, log, NULL);
    return hs_fail(error, HS_EXIT_MACHINE,
                   "OpenCL cannot compile the kernels for %s (error %d): %s", gpu->name, status,
                   log);
}

static cl_kernel entry_named(const char *name) {
    cl_int status;
    cl_kernel entry = clCreateKernel(device.program, name, &status);
    check(status, name);
    return entry;
}

// Some runtimes finish compiling an entry at its first launch, which must not be in the solve.
static void warm_up(void) {
    double *memory = allocate(2 * sizeof(double), false), zeros[2] = {0};
    if (!memory)
        hs_die("the OpenCL device has no memory left");
    upload(memory, zeros, sizeof zeros);
    launch(&(hs_launch){{.extent = {1, 1, 1}, .number = HS_KERNEL_DOT, .dims = 2},
                        {.in = {memory}},
                        memory + 1,
                        1});
    wait();
    release(memory, sizeof zeros);
}

static void make_entries(void) {
#define NAMES(name, function, sums, rows, flags) {#name "_2D", #name "_3D"},
    static const char *const names[][2] = {HS_KERNELS(NAMES)};
    for (int kernel = 0; kernel < HS_KERNEL_COUNT; kernel++)
        for (int d = 0; d < 2; d++)
            device.entries[kernel][d] = entry_named(device.is_gpu ? names[kernel][d] : "ANY");
    device.finish = entry_named("FINISH");
}

// PoCL starts a thread for each CPU of the node, whichever this rank is bound to.
static void keep_pocl_to_own_cpus(void) {
    cpu_set_t cpus;
    char count[16];
    if (sched_getaffinity(0, sizeof cpus, &cpus) != 0)
        return;
    snprintf(count, sizeof count, "%d", CPU_COUNT(&cpus));
    setenv("POCL_MAX_PTHREAD_COUNT", count, 0);
}

const hs_kernels *hs_opencl_kernels(int node_rank, hs_gpu *gpu, hs_error *error) {
    cl_device_id found[MOST_DEVICES];
    keep_pocl_to_own_cpus();
    *gpu = (hs_gpu){.count = find_devices(CL_DEVICE_TYPE_GPU, found)};
    device.is_gpu = gpu->count > 0;
    if (!device.is_gpu)
        gpu->count = find_devices(CL_DEVICE_TYPE_ALL, found);
    if (gpu->count == 0) {
        hs_fail(error, HS_EXIT_MACHINE,
                "OpenCL finds no device with double precision: install the GPU's OpenCL driver, or "
                "PoCL for the CPU");
        return NULL;
    }
    gpu->index = node_rank % gpu->count;
    device.id = found[gpu->index];
    describe(gpu);

    cl_int status;
    device.context = clCreateContext(NULL, 1, &device.id, NULL, NULL, &status);
    if (status != CL_SUCCESS) {
        hs_fail(error, HS_EXIT_MACHINE, "OpenCL cannot use %s: error %d", gpu->name, status);
        return NULL;
    }
    device.queue = clCreateCommandQueue(device.context, device.id, 0, &status);
    check(status, "clCreateCommandQueue");
    device.partial_sums =
        clCreateBuffer(device.context, CL_MEM_READ_WRITE,
                       sizeof(double[HS_KERNEL_SUMS]) * (size_t)device.most_groups, NULL, &status);
    check(status, "clCreateBuffer");
    if (!compile(gpu, error))
        return NULL;
    make_entries();
    warm_up();

    static hs_kernels table;
    table = (hs_kernels){"opencl",           hs_portable_gpu_tuning, .allocate = allocate,
                         .release = release, .upload = upload,       .download = download,
                         .wait = wait,       .busy = busy,           .launch = launch};
    return hs_complete_portable_device(&table, error);
}

void hs_opencl_close(void) {
    wait();
    forget_marker();
    for (int kernel = 0; kernel < HS_KERNEL_COUNT; kernel++)
        for (int d = 0; d < 2; d++)
            CHECK(clReleaseKernel(device.entries[kernel][d]));
    CHECK(clReleaseKernel(device.finish));
    CHECK(clReleaseProgram(device.program));
    CHECK(clReleaseMemObject(device.partial_sums));
    CHECK(clReleaseCommandQueue(device.queue));
    CHECK(clReleaseContext(device.context));
}
