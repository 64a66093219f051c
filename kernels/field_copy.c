#include "kernels/field_copy.h"

#include "base/pieces.h"

#include <string.h>

hs_chunks hs_chunks_of(const hs_kernels *kernels, const hs_tile *tile, hs_box box) {
    const size_t bytes = sizeof(double) * (size_t)hs_min(hs_box_cells(box) + 1, HS_CHUNK_CELLS);
    double *staging = kernels->allocate_staging(bytes);
    if (!staging)
        hs_die("out of memory: %zu bytes to stage cells in", bytes);
    return (hs_chunks){kernels, box, .chunk = {.tile = tile}, .staging = staging};
}

bool hs_next_chunk(hs_chunks *chunks) {
    chunks->offset += chunks->cells;
    if (chunks->offset == (size_t)hs_box_cells(chunks->box)) {
        chunks->kernels->release_staging(chunks->staging);
        return false;
    }
    chunks->chunk.box = hs_piece(chunks->box, HS_CHUNK_CELLS, chunks->taken++);
    chunks->cells = (size_t)hs_box_cells(chunks->chunk.box);
    return true;
}

void hs_store_chunk(const hs_chunks *chunks, double *field) {
    chunks->kernels->unpack(&chunks->chunk, sizeof(double), chunks->staging, field);
    chunks->kernels->wait();
}

void hs_read_cells(const hs_kernels *kernels, const hs_region *at, const double *field,
                   double *values) {
    if (!kernels->on_device) {
        kernels->pack(at, sizeof(double), field, values);
        return;
    }
    for (hs_chunks chunks = hs_chunks_of(kernels, at->tile, at->box); hs_next_chunk(&chunks);) {
        kernels->pack(&chunks.chunk, sizeof(double), field, chunks.staging);
        kernels->wait();
        memcpy(values + chunks.offset, chunks.staging, chunks.cells * sizeof(double));
    }
}

void hs_write_cells(const hs_kernels *kernels, const hs_region *at, const double *values,
                    double *field) {
    if (!kernels->on_device) {
        kernels->unpack(at, sizeof(double), values, field);
        return;
    }
    for (hs_chunks chunks = hs_chunks_of(kernels, at->tile, at->box); hs_next_chunk(&chunks);) {
        memcpy(chunks.staging, values + chunks.offset, chunks.cells * sizeof(double));
        hs_store_chunk(&chunks, field);
    }
}
