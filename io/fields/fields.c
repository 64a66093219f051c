// Rank 0 lays the file out with HDF5, and all ranks write their cells straight into it. So serial
// and parallel HDF5 give the same file at the same speed, and no rank holds more than a piece.
#include "io/fields/fields.h"

#include "comm/job.h"
#include "io/fields/cells.h"
#include "io/fields/checksum.h"
#include "io/fields/problem.h"
#include "io/fields/xdmf.h"
#include "io/file.h"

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
    // A restart whose output file is a series adds to it, even if its own deck asks for no series.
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

bool hs_fields_foreign_xdmf(const char *path) {
    char *xdmf = sibling(path, ".xdmf");
    const bool foreign = hs_file_foreign(xdmf, &hs_xdmf_kind);
    free(xdmf);
    return foreign;
}

// One that does not open is taken for a damaged one of heatscale's.
static bool foreign_hdf5(const char *path) {
    const hid_t file = H5Fopen(path, H5F_ACC_RDONLY, H5P_DEFAULT);
    const bool foreign = H5Aexists(file, HS_FORMAT_ATTRIBUTE) == 0;
    H5Fclose(file);
    return foreign;
}

// Only an HDF5 file is replaced; and unless the user `named` it, only one of heatscale's.
static bool may_replace(const char *path, bool named, hs_error *error) {
    struct stat old;
    hs_hdf5_begin();
    if (!stat(path, &old) && !(S_ISREG(old.st_mode) && (!old.st_size || H5Fis_hdf5(path) > 0)))
        return hs_fail(error, HS_EXIT_INPUT, "cannot write %s: it exists and is not an HDF5 file",
                       path);
    if (!named && foreign_hdf5(path))
        return hs_fail(error, HS_EXIT_INPUT,
                       "cannot write %s: it exists, and heatscale did not write it; remove it or "
                       "give --output another name",
                       path);
    return hs_file_check(path, error);
}

static bool may_replace_all(const hs_fields *fields, hs_error *error) {
    const hs_fields_options *output = &fields->output.file.options;
    return may_replace(output->path, output->named, error) &&
           (!output->series || may_replace(fields->beside_path, false, error)) &&
           hs_file_check_kind(fields->xdmf_path, &hs_xdmf_kind, error);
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
    bool ok =
        hs_job_rank() > 0 || (may_replace_all(fields, error) && hs_disk_draft(&trial, path, error));
    ok = hs_job_agree(ok, error);
    hs_job_broadcast(trial.path, sizeof trial.path);
    ok =
        ok && all_ranks_reach(trial.path, path, error) &&
        hs_job_agree(hs_raw_close(hs_raw_open(trial.path, (hs_box){0}), false, path, error), error);
    hs_disk_close(&trial);
    return ok;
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
    const bool sync = job->sync || space.replaces;
    hs_raw *raw = hs_raw_open(space.path, mesh);
    const uint64_t checksum = hs_checksum_total(hs_cells_write(raw, team, mesh, space.offsets));
    if (!hs_job_agree(hs_raw_close(raw, sync, name, error), error))
        return false;
    for (int field = 0; field < HS_STORED_FIELDS; field++)
        if (space.offsets[field] >= 0)
            job->fields->bytes += (double)hs_box_cells(mesh) * sizeof(double);
    return !first || hs_fields_file_commit(file, job->moment, checksum, sync, error);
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
