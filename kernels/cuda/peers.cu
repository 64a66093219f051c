// A GPU for each thread of a process, with access to the others' memory.
#include "kernels/cuda/runtime.cuh"

#include <stdlib.h>

namespace hs_cuda {

// Streams beyond a GPU's hardware queues share them, and one that waits would block another.
enum { MOST_SIDE_BY_SIDE = 8 };

static void reach(int own, int other) {
    int can;
    CHECK(cudaDeviceCanAccessPeer(&can, own, other));
    if (!can)
        hs_die(
            "GPU %d cannot address the memory of GPU %d; use heatscale-cuda, with a rank for each",
            own, other);
    const cudaError_t status = cudaDeviceEnablePeerAccess(other, 0);
    if (status == cudaErrorPeerAccessAlreadyEnabled)
        cudaGetLastError();
    else
        check(status, "cudaDeviceEnablePeerAccess");
}

static bool attach(int peer, int peers, bool same, hs_gpu *gpu) {
    const int used = same ? 1 : (int)hs_min(peers, first_gpu.count);
    const auto index_of = [=](int thread) {
        return (first_gpu.index + thread % used) % first_gpu.count;
    };
    hs_error error;
    *gpu = first_gpu;
    gpu->index = index_of(peer);
    if (!take_gpu(gpu, &error))
        hs_die("%s", error.message);
    if (peer > 0)
        start_stream();
    for (int other = 0; other < used; other++)
        if (index_of(other) != gpu->index)
            reach(gpu->index, index_of(other));

    context.sharers = (int)hs_ceil_div(peers - peer % used, used);
    const char *blocking = getenv("CUDA_LAUNCH_BLOCKING");
    return hs_ceil_div(peers, used) <= MOST_SIDE_BY_SIDE && !(blocking && *blocking == '1');
}

static void detach(int peer) {
    if (peer > 0)
        end_stream();
}

// Threads that share a GPU size their launches on small tiles to run side by side.
int multiprocessors_for(const hs_region *at) {
    constexpr int64_t SMALL_CELLS = 1 << 21;
    const int64_t cells = hs_box_cells(at->tile->box);
    const bool shares = cells < SMALL_CELLS && cells < hs_box_cells(hs_box_of(at->tile->mesh));
    return (int)hs_max(context.multiprocessors / (shares ? context.sharers : 1), 1);
}

void add_peers(hs_streams *streams) {
    streams->attach = attach;
    streams->detach = detach;
}

} // namespace hs_cuda
