#include "io/fields/checkpoint.h"

#include "comm/job.h"
#include "io/fields/checksum.h"
#include "io/fields/problem.h"
#include "io/fields/team.h"

#include <math.h>
#include <stdlib.h>

static bool covers_mesh(hid_t file, const char *path, const hs_problem *problem, hs_error *error) {
    const hid_t u = H5Dopen2(file, "u", H5P_DEFAULT);
    const hid_t space = H5Dget_space(u);
    const hs_box mesh = hs_fields_mesh(problem);
    hsize_t shape[H5S_MAX_RANK];
    bool ok = H5Sget_simple_extent_dims(space, shape, NULL) == problem->dims;
    for (int d = 0; ok && d < problem->dims; d++)
        ok = shape[problem->dims - 1 - d] == (hsize_t)mesh.hi[d];
    H5Sclose(space);
    H5Dclose(u);
    return hs_fields_intact(path, error) &&
           (ok || hs_fail(error, HS_EXIT_INPUT, "%s is damaged: u does not fit its mesh", path));
}

bool hs_checkpoint_inspect(const char *path, const hs_problem *problem, hs_moment *moment,
                           char **settings, hs_error *error) {
    *moment = (hs_moment){0};
    const hid_t file = hs_fields_open(path, H5F_ACC_RDONLY, problem, error);
    if (file < 0)
        return false;
    hs_hdf5_get(file, "step", H5T_NATIVE_INT64, &moment->step);
    hs_hdf5_get(file, "time", H5T_NATIVE_DOUBLE, &moment->time);
    moment->progress = hs_hdf5_read_text(file, "progress");
    *settings = hs_hdf5_read_text(file, "settings");
    const bool ok = covers_mesh(file, path, problem, error) &&
                    (moment->step >= 0 ||
                     hs_fail(error, HS_EXIT_INPUT, "%s is damaged: its step is negative", path));
    H5Fclose(file);
    if (!ok) {
        free(moment->progress);
        free(*settings);
    }
    return ok;
}

static void read_piece(hid_t u, int dims, hs_box piece, double *values) {
    hsize_t start[3], count[3];
    for (int d = 0; d < dims; d++) {
        start[dims - 1 - d] = (hsize_t)piece.lo[d];
        count[dims - 1 - d] = (hsize_t)hs_box_extent(piece, d);
    }
    const hid_t in_file = H5Dget_space(u), in_memory = hs_hdf5_space(piece, dims);
    H5Sselect_hyperslab(in_file, H5S_SELECT_SET, start, NULL, count, NULL);
    H5Dread(u, H5T_NATIVE_DOUBLE, in_memory, in_file, H5P_DEFAULT, values);
    H5Sclose(in_memory);
    H5Sclose(in_file);
}

typedef struct {
    const char *path;
    int64_t step;
    const hs_partition *partition;
} source;

// Adds to the checksum. False if a value is not finite.
static bool read_worker(hid_t u, const hs_partition *partition, hs_simulation *simulation,
                        uint64_t *checksum) {
    const hs_box box = hs_simulation_box(simulation);
    double *values = hs_calloc((size_t)hs_min(hs_box_cells(box), HS_PIECE_CELLS), sizeof *values);
    bool finite = true;
    for (int64_t i = 0; i < hs_piece_count(box, HS_PIECE_CELLS) && !hs_hdf5_failure(); i++) {
        const hs_box piece = hs_piece(box, HS_PIECE_CELLS, i);
        read_piece(u, partition->dims, piece, values);
        for (int64_t cell = 0, cells = hs_box_cells(piece); cell < cells; cell++)
            finite &= isfinite(values[cell]) != 0;
        *checksum += hs_checksum_of(hs_box_of(partition->cells), piece, values);
        hs_simulation_write_u(simulation, piece, values);
    }
    free(values);
    return finite;
}

// Each rank reads its own part through HDF5, so a file that was compressed since serves as well.
static bool read_team(hs_fields_team team, void *context, hs_error *error) {
    const source *from = context;
    hs_hdf5_begin();
    const hid_t file = H5Fopen(from->path, H5F_ACC_RDONLY, H5P_DEFAULT);
    int64_t step = 0;
    hs_hdf5_get(file, "step", H5T_NATIVE_INT64, &step);
    const hid_t u = H5Dopen2(file, "u", H5P_DEFAULT);
    bool finite = true;
    uint64_t share = 0;
    for (int member = 0; member < team.size; member++)
        finite &= read_worker(u, from->partition, team.simulations[member], &share);
    const uint64_t found = hs_checksum_total(share);
    uint64_t stored = found;
    if (H5Aexists(u, HS_CHECKSUM_ATTRIBUTE) > 0)
        hs_hdf5_get(u, HS_CHECKSUM_ATTRIBUTE, H5T_NATIVE_UINT64, &stored);
    H5Dclose(u);
    H5Fclose(file);

    // A fault that one rank can name also spoils the checksum on the others, so it comes first.
    const char *path = from->path;
    const bool sound =
        hs_fields_intact(path, error) &&
        (step == from->step ||
         hs_fail(error, HS_EXIT_INPUT, "%s changed while it was being read", path)) &&
        (finite || hs_fail(error, HS_EXIT_INPUT, "%s is damaged: u is not finite", path));
    return hs_job_agree(sound, error) &&
           (found == stored ||
            hs_fail(error, HS_EXIT_INPUT,
                    "%s is damaged: u does not match its checksum, so some cells never reached "
                    "the file or have changed since",
                    path));
}

bool hs_checkpoint_load(const char *path, int64_t step, hs_comm *comm, hs_simulation *simulation,
                        hs_error *error) {
    source from = {path, step, hs_comm_partition(comm)};
    return hs_fields_delegate(comm, simulation, read_team, &from, error);
}
