// Rank 0 lays the file out with HDF5, and all ranks write their cells straight into it. So serial
// and parallel HDF5 give the same file at the same speed, and no rank holds more than a piece.
#include "io/fields.h"

#include "comm/job.h"
#include "io/fields_problem.h"
#include "io/fields_raw.h"
#include "io/fields_team.h"
#include "io/file.h"
#include "io/xdmf.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
    hs_fields_file file; // open on rank 0 only
    int64_t step;        // the last that this run wrote to it
} destination;

struct hs_fields {
    destination output, beside; // the second takes the checkpoints of a series
    char *xdmf_path, *beside_path;
    size_t described_steps; // by the XDMF file
    double bytes;
};

// NAME.h5 becomes NAME and `suffix`.
static char *sibling(const char *path, const char *suffix) {
    const char *dot = strrchr(path, '.');
    const bool known = dot && (!strcmp(dot, ".h5") || !strcmp(dot, ".hdf5"));
    char *name;
    if (asprintf(&name, "%.*s%s", (int)(known ? (size_t)(dot - path) : strlen(path)), path,
                 suffix) < 0)
        hs_die("out of memory for a file name");
    return name;
}

hs_fields *hs_fields_create(const hs_fields_options *options) {
    hs_fields *fields = hs_calloc(1, sizeof *fields);
    fields->xdmf_path = sibling(options->path, ".xdmf");
    fields->beside_path = sibling(options->path, ".checkpoint.h5");
    // A restart never puts one step in the place of a series.
    hs_fields_options output = *options, beside = *options;
    output.series |= options->resumed && hs_job_rank() == 0 && hs_fields_file_survey(options) > 1;
    hs_job_broadcast(&output.series, sizeof output.series);
    beside.path = fields->beside_path;
    beside.series = false;
    fields->output = (destination){hs_fields_file_make(&output), -1};
    fields->beside = (destination){hs_fields_file_make(&beside), -1};
    return fields;
}

const char *hs_fields_checkpoint_path(const hs_fields *fields) {
    const hs_fields_options *output = &fields->output.file.options;
    return output->series ? fields->beside_path : output->path;
}

double hs_fields_bytes(const hs_fields *fields) {
    return fields->bytes;
}

// ---- Checking the path

// A slip of the hand must not cost a deck or a device.
static bool may_replace(const char *path, hs_error *error) {
    struct stat old;
    hs_hdf5_begin();
    if (!stat(path, &old) && !(S_ISREG(old.st_mode) && (!old.st_size || H5Fis_hdf5(path) > 0)))
        return hs_fail(error, HS_EXIT_INPUT, "cannot write %s: it exists and is not an HDF5 file",
                       path);
    return hs_file_check(path, error);
}

// MPI_File_open may hang if it fails on some ranks only.
static bool all_ranks_reach(const char *path, const char *name, hs_error *error) {
    return hs_job_agree(!access(path, W_OK) ||
                            hs_fail(error, HS_EXIT_MACHINE,
                                    "cannot write %s from rank %d: %s; all nodes must share its "
                                    "folder",
                                    name, hs_job_rank(), strerror(errno)),
                        error);
}

bool hs_fields_check(const hs_fields *fields, hs_error *error) {
    const char *path = fields->output.file.options.path;
    hs_disk_file trial = {.descriptor = -1};
    bool ok = hs_job_rank() > 0 ||
              (may_replace(path, error) && may_replace(hs_fields_checkpoint_path(fields), error) &&
               hs_file_check(fields->xdmf_path, error) && hs_disk_draft(&trial, path, error));
    ok = hs_job_agree(ok, error);
    hs_job_broadcast(trial.path, sizeof trial.path);
    ok =
        ok && all_ranks_reach(trial.path, path, error) &&
        hs_job_agree(hs_raw_close(hs_raw_open(trial.path, (hs_box){0}), false, path, error), error);
    hs_disk_close(&trial);
    return ok;
}

// ---- Writing the cells

static hs_box bounding_box(hs_box a, hs_box b) {
    for (int d = 0; d < 3; d++) {
        a.lo[d] = hs_min(a.lo[d], b.lo[d]);
        a.hi[d] = hs_max(a.hi[d], b.hi[d]);
    }
    return a;
}

// The pieces of a rank, for the caller to free. Threads whose boxes make up one box are written as
// one, for the longer rows.
static hs_box *list_pieces(hs_fields_team team, int64_t *count) {
    hs_box whole = hs_simulation_box(team.simulations[0]);
    int64_t cells = 0, apart = 0;
    for (int member = 0; member < team.size; member++) {
        const hs_box box = hs_simulation_box(team.simulations[member]);
        whole = bounding_box(whole, box);
        cells += hs_box_cells(box);
        apart += hs_piece_count(box);
    }
    const bool joined = cells == hs_box_cells(whole);
    hs_box *pieces = hs_calloc((size_t)(joined ? hs_piece_count(whole) : apart), sizeof *pieces);
    *count = 0;
    for (int member = 0; member < (joined ? 1 : team.size); member++) {
        const hs_box box = joined ? whole : hs_simulation_box(team.simulations[member]);
        for (int64_t i = 0; i < hs_piece_count(box); i++)
            pieces[(*count)++] = hs_piece(box, i);
    }
    return pieces;
}

static void gather_piece(hs_fields_team team, hs_field field, hs_box piece, double *values) {
    for (int member = 0; member < team.size; member++) {
        const hs_simulation *simulation = team.simulations[member];
        const hs_box part = hs_box_intersect(piece, hs_simulation_box(simulation));
        if (hs_box_empty(part))
            continue;
        if (hs_box_cells(part) == hs_box_cells(piece)) {
            hs_simulation_read(simulation, field, piece, values);
            return;
        }
        for (int64_t z = part.lo[2]; z < part.hi[2]; z++)
            for (int64_t y = part.lo[1]; y < part.hi[1]; y++) {
                const hs_box row = {{part.lo[0], y, z}, {part.hi[0], y + 1, z + 1}};
                const int64_t line = y - piece.lo[1] + hs_box_extent(piece, 1) * (z - piece.lo[2]);
                hs_simulation_read(simulation, field, row,
                                   values + line * hs_box_extent(piece, 0) +
                                       (part.lo[0] - piece.lo[0]));
            }
    }
}

// In pairs, so that -O2 makes vector divisions. The buffers have room for an odd count's extra.
static void divide(double *restrict values, const double *restrict divisors, int64_t count) {
    for (int64_t n = 0; n < count; n += 2) {
        const double pair[2] = {values[n] / divisors[n], values[n + 1] / divisors[n + 1]};
        memcpy(values + n, pair, sizeof pair);
    }
}

// A piece at a time for all fields, so that each cell is fetched from memory once.
static void write_cells(hs_raw *raw, hs_fields_team team, const hs_fields_space *space) {
    int64_t count;
    hs_box *pieces = list_pieces(team, &count);
    const int64_t rounds = hs_raw_rounds(count);
    double *values = hs_calloc(HS_PIECE_CELLS, sizeof *values);
    double *density = hs_calloc(HS_PIECE_CELLS, sizeof *density);
    for (int64_t i = 0; i < rounds; i++) {
        const hs_box piece = i < count ? pieces[i] : (hs_box){0};
        gather_piece(team, HS_FIELD_U, piece, values);
        hs_raw_write(raw, space->offsets[HS_FIELD_U], piece, values);
        gather_piece(team, HS_FIELD_DENSITY, piece, density);
        if (space->offsets[HS_FIELD_DENSITY] >= 0)
            hs_raw_write(raw, space->offsets[HS_FIELD_DENSITY], piece, density);
        divide(values, density, hs_box_cells(piece));
        hs_raw_write(raw, space->offsets[HS_FIELD_ENERGY], piece, values);
    }
    free(density);
    free(values);
    free(pieces);
}

// ---- Saving a step

typedef struct {
    hs_fields *fields;
    destination *to;
    const hs_moment *moment;
    bool sync;
} request;

// Rewriting the description for every step of a long series would take quadratic time, so it may
// lag by one part in 64 until the run ends.
static bool describe(hs_fields *fields, bool final, hs_error *error) {
    const hs_fields_file *file = &fields->output.file;
    const size_t lag = final ? 0 : fields->described_steps / 64;
    if (file->step_count <= fields->described_steps + lag)
        return true;
    fields->described_steps = file->options.series ? file->step_count : 0;
    return hs_xdmf_write(fields->xdmf_path, file, error);
}

static bool store(hs_fields_team team, const request *job, hs_error *error) {
    hs_fields_file *file = &job->to->file;
    const char *name = file->options.path;
    const bool first = hs_job_rank() == 0;
    hs_fields_space space = {0};
    if (!hs_job_agree(!first || hs_fields_file_prepare(file, job->moment, &space, error), error))
        return false;
    hs_job_broadcast(&space, sizeof space);
    if (!all_ranks_reach(space.path, name, error))
        return false;

    const hs_box mesh = hs_fields_mesh(file->options.problem);
    const bool sync = job->sync || space.at_stake;
    hs_raw *raw = hs_raw_open(space.path, mesh);
    write_cells(raw, team, &space);
    if (!hs_job_agree(hs_raw_close(raw, sync, name, error), error))
        return false;
    for (int field = 0; field < HS_STORED_FIELDS; field++)
        if (space.offsets[field] >= 0)
            job->fields->bytes += (double)hs_box_cells(mesh) * sizeof(double);
    return !first || hs_fields_file_commit(file, job->moment, sync, error);
}

static bool save(hs_fields_team team, void *context, hs_error *error) {
    const request *job = context;
    destination *to = job->to;
    if (to->step == job->moment->step)
        return true;
    to->step = job->moment->step;
    const bool ok = store(team, job, error) &&
                    (to != &job->fields->output || describe(job->fields, false, error));
    if (!ok || !to->file.options.series)
        hs_fields_file_close(&to->file);
    return ok;
}

bool hs_fields_write(hs_fields *fields, hs_comm *comm, const hs_simulation *simulation,
                     const hs_moment *moment, hs_error *error) {
    request job = {fields, &fields->output, moment, false};
    return hs_fields_delegate(comm, simulation, save, &job, error);
}

bool hs_fields_checkpoint(hs_fields *fields, hs_comm *comm, const hs_simulation *simulation,
                          const hs_moment *moment, hs_error *error) {
    const bool series = fields->output.file.options.series;
    request job = {fields, series ? &fields->beside : &fields->output, moment, true};
    return hs_fields_delegate(comm, simulation, save, &job, error);
}

bool hs_fields_close(hs_fields *fields, hs_error *error) {
    const bool ok = describe(fields, true, error);
    hs_fields_file_close(&fields->output.file);
    free(fields->xdmf_path);
    free(fields->beside_path);
    free(fields);
    return hs_job_agree(ok, error);
}
