// Copies whole planes of a team's inputs to shared memory, behind its other work.
//
// From compute capability 9.0 on, one thread starts a tensor copy for each plane, which costs the
// others no registers and leaves the load unit to them. Before that, all threads copy packs.
#pragma once

#include "kernels/cuda/copy.cuh"
#include "kernels/cuda/pack.cuh"

#if CUDART_VERSION >= 12000 && __CUDA_ARCH__ >= 900
#define HS_TENSOR_COPIES 1
#endif

namespace hs_cuda {

// A field with its ghost cells, as a box from which windows are cut. Cell 0 of that box lies `lead`
// cells before the tile's first.
struct plane_source {
    alignas(64) char tensor_map[128];
    const double *start;
    int lead[3], extent[3];
    int64_t stride[3];
};

// For windows of so many cells along x and y.
plane_source source_of(const hs_tile *tile, const double *field, int width, int height);

// Copies arrive in batches, which are counted from 0. Up to RING of them can be under way.
template <int RING> class plane_copier {
  public:
    // All threads call these. A barrier must follow this one.
    DEVICE plane_copier() {
#ifdef HS_TENSOR_COPIES
        if (threadIdx.x < RING)
            asm volatile("mbarrier.init.shared.b64 [%0], 1;" ::"r"(arrival(threadIdx.x)));
        asm volatile("fence.proxy.async;" ::: "memory");
#endif
    }

    // The windows of `columns` packs by `rows` from the tile's cell (x, y, z) on, one for each
    // source, to places `spacing` apart. What lies outside the source's box is finite.
    template <int N>
    DEVICE void start(unsigned batch, const plane_source (&sources)[N], int x, int y, int z,
                      int columns, int rows, pair *to, int spacing) {
        const plane_source &box = sources[0];
        x += box.lead[0], y += box.lead[1], z += box.lead[2];
#ifdef HS_TENSOR_COPIES
        if (threadIdx.x > 0)
            return;
        asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(arrival(batch)),
                     "r"(N * columns * rows * (int)sizeof(pair))
                     : "memory");
        EACH (n, N)
            asm volatile(
                "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
                " [%0], [%1, {%2, %3, %4}], [%5];" ::"r"(address(to + n * spacing)),
                "l"(sources[n].tensor_map), "r"(x), "r"(y), "r"(z), "r"(arrival(batch))
                : "memory");
#else
        for (int k = threadIdx.x; k < columns * rows; k += blockDim.x) {
            const int64_t index = min(max(x + k % columns * 2, 0), box.extent[0] - 2) +
                                  min(y + k / columns, box.extent[1] - 1) * box.stride[1] +
                                  z * box.stride[2];
            EACH (n, N)
                start_copy<64>(to + n * spacing + k, (const pair *)(sources[n].start + index));
        }
#endif
    }

    // Follows each `start`, and stands in for a batch that is left out.
    DEVICE void close(void) {
#ifndef HS_TENSOR_COPIES
        end_batch();
#endif
    }

    // For a batch after which LATER more have been closed. A barrier must follow.
    template <int LATER> DEVICE void await(unsigned batch) {
#ifdef HS_TENSOR_COPIES
        asm volatile(
            "{.reg .pred done; again:"
            " mbarrier.try_wait.parity.shared.b64 done, [%0], %1; @!done bra again;}" ::"r"(
                arrival(batch)),
            "r"(batch / RING % 2)
            : "memory");
#else
        await_all_but<LATER>();
#endif
    }

  private:
    static DEVICE unsigned address(const void *shared) {
        return (unsigned)__cvta_generic_to_shared(shared);
    }

    static DEVICE unsigned arrival(unsigned batch) {
        __shared__ uint64_t barriers[RING];
        return address(&barriers[batch % RING]);
    }
};

} // namespace hs_cuda
