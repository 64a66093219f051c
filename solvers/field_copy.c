#include "solvers/field_copy.h"

#include "base/pieces.h"
#include "solvers/mirror.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { CHUNK_CELLS = 1 << 18 };

// Takes a box's pieces in turn through one staging buffer.
typedef struct {
    const hs_worker *worker;
    hs_box box;
    int64_t taken;  // chunks
    int64_t offset; // of the chunk, in cells
    hs_region chunk;
    double *staging;
} chunker;

static chunker chunks_of(const hs_worker *worker, hs_box box) {
    const size_t bytes = sizeof(double) * (size_t)hs_min(hs_box_cells(box) + 1, CHUNK_CELLS);
    double *staging = worker->kernels->allocate_staging(bytes);
    if (!staging)
        hs_die("out of memory: %zu bytes to stage cells in", bytes);
    return (chunker){worker, box, .chunk = {.tile = &worker->tile}, .staging = staging};
}

// Moves to the next chunk. After the last, releases the staging memory and returns false.
static bool next_chunk(chunker *chunks) {
    chunks->offset += hs_box_cells(chunks->chunk.box);
    if (chunks->offset == hs_box_cells(chunks->box)) {
        chunks->worker->kernels->release_staging(chunks->staging);
        return false;
    }
    chunks->chunk.box = hs_piece(chunks->box, CHUNK_CELLS, chunks->taken++);
    return true;
}

static size_t chunk_cells(const chunker *chunks) {
    return (size_t)hs_box_cells(chunks->chunk.box);
}

static void store_chunk(const chunker *chunks, double *field) {
    chunks->worker->kernels->unpack(&chunks->chunk, sizeof(double), chunks->staging, field);
    chunks->worker->kernels->wait();
}

void hs_read_cells(const hs_worker *worker, const double *field, hs_box box, double *values) {
    if (!worker->kernels->on_device) {
        worker->kernels->pack(&(hs_region){&worker->tile, box, NULL}, sizeof(double), field,
                              values);
        return;
    }
    for (chunker chunks = chunks_of(worker, box); next_chunk(&chunks);) {
        worker->kernels->pack(&chunks.chunk, sizeof(double), field, chunks.staging);
        worker->kernels->wait();
        memcpy(values + chunks.offset, chunks.staging, chunk_cells(&chunks) * sizeof(double));
    }
}

void hs_write_cells(const hs_worker *worker, double *field, hs_box box, const double *values) {
    if (!worker->kernels->on_device) {
        worker->kernels->unpack(&(hs_region){&worker->tile, box, NULL}, sizeof(double), values,
                                field);
        return;
    }
    for (chunker chunks = chunks_of(worker, box); next_chunk(&chunks);) {
        memcpy(chunks.staging, values + chunks.offset, chunk_cells(&chunks) * sizeof(double));
        store_chunk(&chunks, field);
    }
}

static void close_walls(const hs_worker *worker, double *c) {
    const hs_tile *tile = &worker->tile;
    const hs_box all = hs_box_grow(tile->box, tile->dims, tile->halo);
    for (int wall = 0; wall < 2 * tile->dims; wall++) {
        const int64_t beyond = wall % 2 ? tile->mesh[wall / 2] : -1;
        const hs_box layer = hs_box_slice(all, wall / 2, beyond, beyond + 1);
        for (chunker chunks = chunks_of(worker, layer); next_chunk(&chunks);) {
            for (size_t n = 0; n < chunk_cells(&chunks); n++)
                chunks.staging[n] = HS_WALL;
            store_chunk(&chunks, c);
        }
    }
}

typedef struct {
    double value[3]; // density, u and c
    bool seen;
} material;

// Paints the owned cells and their ghost cells. Returns the greatest c among them.
static double paint_fields(const hs_worker *worker, const hs_problem *problem, double *fields[3]) {
    material *materials = hs_calloc((size_t)problem->state_count, sizeof *materials);
    for (int s = 0; s < problem->state_count; s++) {
        const double density = problem->states[s].density, energy = problem->states[s].energy;
        materials[s] = (material){
            .value = {density, density * energy, hs_problem_conductivity(problem, density) / 2}};
    }
    const hs_tile *tile = &worker->tile;
    const hs_box box =
        hs_box_intersect(hs_box_grow(tile->box, tile->dims, tile->halo), hs_box_of(tile->mesh));
    int *states = hs_calloc((size_t)hs_min(hs_box_cells(box), CHUNK_CELLS), sizeof *states);
    for (chunker chunks = chunks_of(worker, box); next_chunk(&chunks);) {
        const size_t cells = chunk_cells(&chunks);
        hs_problem_paint(problem, chunks.chunk.box, states);
        for (size_t n = 0; n < cells; n++)
            materials[states[n]].seen = true;
        for (int f = 0; f < 3; f++) {
            for (size_t n = 0; n < cells; n++)
                chunks.staging[n] = materials[states[n]].value[f];
            if (fields[f] == worker->u && problem->noise > 0)
                hs_add_noise(problem, chunks.chunk.box, chunks.staging);
            store_chunk(&chunks, fields[f]);
        }
    }
    double max_c = 0;
    for (int s = 0; s < problem->state_count; s++)
        max_c = materials[s].seen ? fmax(max_c, materials[s].value[2]) : max_c;
    free(states);
    free(materials);
    return max_c;
}

void hs_load_problem(hs_worker *worker, const hs_problem *problem, double *density) {
    double *c = hs_new_vector(worker);
    double max_c = paint_fields(worker, problem, (double *[]){density, worker->u, c});
    close_walls(worker, c);
    hs_reduce(worker->comm, HS_MAX, &max_c, 1);

    worker->A.c = c;
    for (int d = 0; d < 3; d++) {
        worker->A.scale[d] = hs_problem_face_scale(problem, d);
        worker->max_face[d] = worker->A.scale[d] * 2 * max_c;
    }
}
