#include "kernels/cuda/planes.cuh"

#include <cuda.h>

namespace hs_cuda {

#if CUDART_VERSION >= 12000
// The driver's library is not linked, so that a run can start without it and say so.
static auto find_encoder(void) {
    void *entry;
#if CUDART_VERSION >= 12050
    CHECK(cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &entry, 12000, 0));
#else
    CHECK(cudaGetDriverEntryPoint("cuTensorMapEncodeTiled", &entry, 0));
#endif
    return (decltype(&cuTensorMapEncodeTiled))entry;
}

static void map_tensor(plane_source *source, unsigned width, unsigned height) {
    static const auto encode = find_encoder();
    static_assert(sizeof(CUtensorMap) == sizeof source->tensor_map);
    const int *extent = source->extent;
    const cuuint64_t extents[] = {(unsigned)extent[0], (unsigned)extent[1], (unsigned)extent[2]};
    const cuuint64_t strides[] = {source->stride[1] * sizeof(double),
                                  source->stride[2] * sizeof(double)};
    const cuuint32_t window[] = {width, height, 1}, every_cell[] = {1, 1, 1};
    const CUresult status =
        encode((CUtensorMap *)source->tensor_map, CU_TENSOR_MAP_DATA_TYPE_FLOAT64, 3,
               (void *)source->start, extents, strides, window, every_cell,
               CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_NONE,
               CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
    if (status != CUDA_SUCCESS)
        hs_die("the GPU failed: error %d, in cuTensorMapEncodeTiled", status);
}
#else
static void map_tensor(plane_source *, unsigned, unsigned) {
}
#endif

plane_source source_of(const hs_tile *tile, const double *field, int width, int height) {
    plane_source source = {};
    source.start = field + tile->origin;
    for (int d = 0; d < 3; d++) {
        const int grain = d == 0 ? 2 : 1; // rows are whole packs
        source.lead[d] = (int)hs_round_up(tile->halo, grain);
        source.extent[d] =
            source.lead[d] + (int)hs_round_up(hs_box_extent(tile->box, d) + tile->halo, grain);
        source.stride[d] = tile->stride[d];
        source.start -= source.lead[d] * tile->stride[d];
    }
    if (context.copies_boxes)
        map_tensor(&source, width, height);
    return source;
}

} // namespace hs_cuda
