// Moves doubles between dense host memory, x fastest, and a box of a field.
#pragma once

#include "kernels/kernels.h"

enum { HS_CHUNK_CELLS = 1 << 18 };

// Takes a box's chunks in turn through one staging buffer:
//
//     for (hs_chunks chunks = hs_chunks_of(kernels, tile, box); hs_next_chunk(&chunks);)
typedef struct {
    const hs_kernels *kernels;
    hs_box box;
    int64_t taken;        // chunks
    size_t offset, cells; // of the chunk, in the box's dense order
    hs_region chunk;
    double *staging;
} hs_chunks;

hs_chunks hs_chunks_of(const hs_kernels *kernels, const hs_tile *tile, hs_box box);

// After the last chunk, releases the staging buffer and returns false.
bool hs_next_chunk(hs_chunks *chunks);

// From the staging buffer, which is free again on return.
void hs_store_chunk(const hs_chunks *chunks, double *field);

void hs_read_cells(const hs_kernels *kernels, const hs_region *at, const double *field,
                   double *values);
void hs_write_cells(const hs_kernels *kernels, const hs_region *at, const double *values,
                    double *field);
