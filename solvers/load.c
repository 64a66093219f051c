#include "solvers/load.h"

#include "kernels/field_copy.h"
#include "solvers/mirror.h"

#include <math.h>
#include <stdlib.h>

static void close_walls(const hs_worker *worker, double *c) {
    const hs_tile *tile = &worker->tile;
    const hs_box all = hs_box_grow(tile->box, tile->dims, tile->halo);
    for (int wall = 0; wall < 2 * tile->dims; wall++) {
        const int64_t beyond = wall % 2 ? tile->mesh[wall / 2] : -1;
        const hs_box layer = hs_box_slice(all, wall / 2, beyond, beyond + 1);
        for (hs_chunks chunks = hs_chunks_of(worker->kernels, tile, layer);
             hs_next_chunk(&chunks);) {
            for (size_t n = 0; n < chunks.cells; n++)
                chunks.staging[n] = HS_WALL;
            hs_store_chunk(&chunks, c);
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
    int *states = hs_calloc((size_t)hs_min(hs_box_cells(box), HS_CHUNK_CELLS), sizeof *states);
    for (hs_chunks chunks = hs_chunks_of(worker->kernels, tile, box); hs_next_chunk(&chunks);) {
        const size_t cells = chunks.cells;
        hs_problem_paint(problem, chunks.chunk.box, states);
        for (size_t n = 0; n < cells; n++)
            materials[states[n]].seen = true;
        for (int f = 0; f < 3; f++) {
            for (size_t n = 0; n < cells; n++)
                chunks.staging[n] = materials[states[n]].value[f];
            if (fields[f] == worker->u && problem->noise > 0)
                hs_add_noise(problem, chunks.chunk.box, chunks.staging);
            hs_store_chunk(&chunks, fields[f]);
        }
    }
    double max_c = 0;
    for (int s = 0; s < problem->state_count; s++)
        max_c = materials[s].seen ? fmax(max_c, materials[s].value[2]) : max_c;
    free(states);
    free(materials);
    return max_c;
}

// Without values, every state is taken to show somewhere.
static double greatest_c(const hs_problem *problem) {
    double max_c = 0;
    for (int s = 0; s < problem->state_count; s++)
        max_c = fmax(max_c, hs_problem_conductivity(problem, problem->states[s].density) / 2);
    return max_c;
}

void hs_load_problem(hs_worker *worker, const hs_problem *problem, double *density) {
    double *c = hs_new_vector(worker);
    double max_c = greatest_c(problem);
    if (hs_comm_has_values(worker->comm)) {
        max_c = paint_fields(worker, problem, (double *[]){density, worker->u, c});
        close_walls(worker, c);
    }
    hs_reduce(worker->comm, HS_MAX, &max_c, 1);

    worker->A.c = c;
    for (int d = 0; d < 3; d++) {
        worker->A.scale[d] = hs_problem_face_scale(problem, d);
        worker->max_face[d] = worker->A.scale[d] * 2 * max_c;
    }
}
