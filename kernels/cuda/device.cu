// Opens a GPU, and fills the slots for memory.
#include "kernels/cuda/launch_shapes.cuh"
#include "kernels/cuda/runtime.cuh"

extern "C" {
#include "kernels/cuda/device.h"
}

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

namespace hs_cuda {

thread_local device_context context;
std::mutex attribute_lock;
hs_gpu first_gpu;

void check(cudaError_t status, const char *call) {
    if (status != cudaSuccess)
        hs_die("the GPU failed: %s, in %s", cudaGetErrorString(status), call);
}

// ---- Memory

static bool granted(cudaError_t status) {
    if (status != cudaErrorMemoryAllocation)
        check(status, "an allocation");
    return status == cudaSuccess;
}

static void *allocate(size_t bytes, bool) {
    void *memory;
    return granted(cudaMalloc(&memory, bytes ? bytes : 1)) ? memory : NULL;
}

static void release(void *memory, size_t) {
    CHECK(cudaFree(memory));
}

// Pinned, so that pack and unpack reach it from the GPU with no copy in between.
static void *allocate_staging(size_t bytes) {
    void *memory;
    return granted(cudaMallocHost(&memory, bytes ? bytes : 1)) ? memory : NULL;
}

static void release_staging(void *memory) {
    CHECK(cudaFreeHost(memory));
}

// Solvers move a few scalars in every iteration, which a kernel does sooner than a copy engine.
enum { SCALAR_BYTES = 512 };

struct scalars {
    char bytes[SCALAR_BYTES];
};

static thread_local scalars *pinned_scalars;

static __global__ void write_scalars(char *to, const __grid_constant__ scalars values) {
    await_turn();
    to[threadIdx.x] = values.bytes[threadIdx.x];
}

static __global__ void read_scalars(scalars *to, const char *from) {
    await_turn();
    to->bytes[threadIdx.x] = from[threadIdx.x];
}

static bool is_few_scalars(size_t bytes) {
    return 0 < bytes && bytes <= SCALAR_BYTES;
}

// No kernel of ours clears new memory, since compute-sanitizer can overlook its stores while
// another thread allocates, and then takes that memory for uninitialised.
static void touch(void *memory, size_t bytes) {
    CHECK(cudaMemsetAsync(memory, 0, bytes, stream()));
}

static void clear(void *memory, size_t bytes) {
    if (is_few_scalars(bytes))
        launch(write_scalars, 1, (int)bytes, 0, (char *)memory, scalars{});
    else
        touch(memory, bytes);
}

static void copy_and_wait(void *to, const void *from, size_t bytes) {
    CHECK(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream()));
    wait();
}

static void upload(void *memory, const void *host, size_t bytes) {
    if (!is_few_scalars(bytes))
        return copy_and_wait(memory, host, bytes);
    scalars values = {};
    memcpy(&values, host, bytes);
    launch(write_scalars, 1, (int)bytes, 0, (char *)memory, values);
}

static void download(void *host, const void *memory, size_t bytes) {
    if (!is_few_scalars(bytes))
        return copy_and_wait(host, memory, bytes);
    launch(read_scalars, 1, (int)bytes, 0, pinned_scalars, (const char *)memory);
    wait();
    memcpy(host, pinned_scalars, bytes);
}

// ---- Opening

static const hs_kernels *fill_table(hs_error *error) {
    static hs_kernels table;
    static hs_streams streams;
    table.name = "cuda";
    table.tuning = hs_cuda_tuning;
    table.on_device = true;
    table.allocate = allocate;
    table.release = release;
    table.allocate_staging = allocate_staging;
    table.release_staging = release_staging;
    table.touch = touch;
    table.clear = clear;
    table.upload = upload;
    table.download = download;
    table.streams = &streams;
    add_order(&table, &streams);
    add_peers(&streams);
    add_shared_sums(&streams);
    add_shipping_kernels(&streams);
    add_vector_kernels(&table);
    add_stencil_kernels(&table);
    add_cg_kernels(&table);
    add_sstep_kernels(&table);
    add_pcg_kernels(&table);
    add_run_kernels(&table);
    add_level_kernels(&table);
    add_weighted_kernels(&table);
    add_relax_kernels(&table);
    return hs_kernels_complete(&table, error);
}

// Never launched: its attributes tell which of the build's architectures this GPU runs.
static __global__ void sample_kernel(void) {
}

// What the kernels for 3D need of a block's shared memory, and what they keep for their sums.
enum { LEAST_SHARED_BYTES = 96 << 10, RESERVED_SHARED_BYTES = 4 << 10 };

bool take_gpu(hs_gpu *gpu, hs_error *error) {
    cudaDeviceProp properties;
    cudaError_t status = cudaGetDeviceProperties(&properties, gpu->index);
    if (status == cudaSuccess)
        status = cudaSetDevice(gpu->index);
    if (status != cudaSuccess)
        return hs_fail(error, HS_EXIT_MACHINE, "cannot use GPU %d: %s", gpu->index,
                       cudaGetErrorString(status));
    snprintf(gpu->name, sizeof gpu->name, "%s", properties.name);
    gpu->cache_bytes = properties.l2CacheSize;
    if (properties.sharedMemPerBlockOptin < LEAST_SHARED_BYTES)
        return hs_fail(error, HS_EXIT_MACHINE,
                       "the GPU (%s) has %zu KiB of shared memory a block, and %d KiB are needed",
                       gpu->name, properties.sharedMemPerBlockOptin >> 10,
                       LEAST_SHARED_BYTES >> 10);

    cudaFuncAttributes compiled;
    status = cudaFuncGetAttributes(&compiled, sample_kernel);
    if (status != cudaSuccess)
        return hs_fail(error, HS_EXIT_MACHINE,
                       "cannot run on the GPU (%s): %s; it needs a build with CUDA_ARCH=%d%d",
                       gpu->name, cudaGetErrorString(status), properties.major, properties.minor);
    context.early_launch = context.copies_boxes = compiled.ptxVersion >= 90;
    context.sharers = 1;
    context.multiprocessors = properties.multiProcessorCount;
    context.shared_bytes = (int)properties.sharedMemPerBlockOptin - RESERVED_SHARED_BYTES;
    CHECK(cudaDeviceGetPCIBusId(gpu->bus_id, sizeof gpu->bus_id, gpu->index));
    return true;
}

void start_stream(void) {
    sum_buffers *tree = &context.tree;
    int least, greatest; // its small kernels go ahead of a large one in the second stream
    CHECK(cudaDeviceGetStreamPriorityRange(&least, &greatest));
    CHECK(cudaStreamCreateWithPriority(&context.stream, cudaStreamNonBlocking, greatest));
    CHECK(cudaMalloc(&tree->partial_sums, sizeof(double[HS_MAX_SUMS][MAX_BLOCKS])));
    CHECK(cudaMalloc(&tree->arrivals, sizeof *tree->arrivals));
    CHECK(cudaMallocHost(&pinned_scalars, sizeof *pinned_scalars));
    touch(tree->arrivals, sizeof *tree->arrivals);
}

void end_stream(void) {
    CHECK(cudaFreeHost(pinned_scalars));
    CHECK(cudaFree(context.tree.partial_sums));
    CHECK(cudaFree(context.tree.arrivals));
    CHECK(cudaStreamDestroy(context.stream));
    context = {};
}

static void start_second_stream(void) {
    CHECK(cudaStreamCreateWithFlags(&context.second_stream, cudaStreamNonBlocking));
    CHECK(cudaEventCreateWithFlags(&context.event, cudaEventDisableTiming));
}

static void end_second_stream(void) {
    CHECK(cudaEventDestroy(context.event));
    CHECK(cudaStreamDestroy(context.second_stream));
}

} // namespace hs_cuda

// pcg_step takes its two phases apart, and so reads p again.
const hs_tuning hs_cuda_tuning = {
    .portable = false,
    .lanes = 8,
    .best_steps = {hs_cuda::tuned<2>::BEST_STEPS, hs_cuda::tuned<3>::BEST_STEPS},
    .max_steps = {hs_cuda::tuned<2>::MAX_STEPS, hs_cuda::tuned<3>::MAX_STEPS},
    .best_block = {hs_cuda::tuned<2>::MAX_BLOCK, hs_cuda::tuned<3>::MAX_BLOCK},
    .max_block = {hs_cuda::tuned<2>::MAX_BLOCK, hs_cuda::tuned<3>::MAX_BLOCK},
    .interior_per_layer = {8, 8, 8},
    .least_extent = {256, 32},
    .cg_in_place = false,
    .cg_can_keep = false,
    .cg_recomputes_rim = true,
    .cg_ghosts = 1,
    .mixed_pcg_bytes = 76,
    .relax_scratch = 0,
    .sstep_scratch = 0};

void hs_cuda_load_eagerly(void) {
    setenv("CUDA_MODULE_LOADING", "EAGER", 0);
}

int hs_cuda_prepare_threads(void) {
    setenv("CUDA_DEVICE_MAX_CONNECTIONS", "32", 1);
    int count;
    return cudaGetDeviceCount(&count) == cudaSuccess ? count : 1;
}

const hs_kernels *hs_cuda_kernels(int node_rank, hs_gpu *gpu, hs_error *error) {
    *gpu = {};
    const cudaError_t status = cudaGetDeviceCount(&gpu->count);
    if (status != cudaSuccess) {
        hs_fail(error, HS_EXIT_MACHINE, "no usable GPU: %s",
                status == cudaErrorInsufficientDriver
                    ? "the NVIDIA driver is missing, or older than the CUDA of this build"
                    : cudaGetErrorString(status));
        return NULL;
    }
    gpu->index = node_rank % gpu->count;
    if (!hs_cuda::take_gpu(gpu, error))
        return NULL;
    hs_cuda::start_stream();
    hs_cuda::start_second_stream();

    size_t total_bytes;
    CHECK(cudaMemGetInfo(&gpu->free_bytes, &total_bytes));
    hs_cuda::first_gpu = *gpu;
    return hs_cuda::fill_table(error);
}

void hs_cuda_close(void) {
    if (!hs_cuda::context.stream)
        return;
    hs_cuda::end_second_stream();
    hs_cuda::end_stream();
}
