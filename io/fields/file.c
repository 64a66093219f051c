// HDF5 has no transactions, so a series grows without changing what readers can reach. A new step
// is linked into a standby copy of /steps that the root does not point to. Once all that is in the
// file, one write to the root's header points /steps at the copy and /u at the new field.
#include "io/fields/file.h"

#include "io/fields/checksum.h"
#include "io/fields/problem.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Generous bounds on what HDF5's own structures take.
enum { OVERHEAD_BYTES = 1 << 16, OVERHEAD_BYTES_PER_STEP = 128 };

const char *const hs_field_names[HS_STORED_FIELDS] = {"u", "density", "energy"};

hs_fields_file hs_fields_file_make(const hs_fields_options *options) {
    return (hs_fields_file){.options = *options,
                            .disk.descriptor = -1,
                            .id = H5I_INVALID_HID,
                            .density = H5I_INVALID_HID,
                            .newest = H5I_INVALID_HID};
}

void hs_fields_file_close(hs_fields_file *file) {
    if (file->id >= 0)
        H5Fclose(file->id);
    hs_disk_close(&file->disk);
    free(file->steps);
    *file = hs_fields_file_make(&file->options);
}

// Also gives back the space that was reserved and not used.
static bool flush(const hs_fields_file *file, hs_error *error) {
    hsize_t length = 0;
    if (!hs_hdf5_failure() && H5Fflush(file->id, H5F_SCOPE_LOCAL) >= 0)
        H5Fget_filesize(file->id, &length);
    const char *cause = hs_hdf5_failure();
    return cause ? hs_fail(error, HS_EXIT_MACHINE, "cannot write %s: %s", file->options.path, cause)
                 : hs_disk_trim(&file->disk, (int64_t)length, error);
}

// An extra reference keeps HDF5 from ever freeing the object, whatever links to it come and go.
static hid_t pin(hid_t object) {
    H5Oincr_refcount(object);
    return object;
}

static hid_t make_group(hid_t file) {
    return pin(H5Gcreate_anon(file, H5P_DEFAULT, H5P_DEFAULT));
}

static void set_link(hid_t group, const char *name, hid_t object) {
    if (H5Lexists(group, name, H5P_DEFAULT) > 0)
        H5Ldelete(group, name, H5P_DEFAULT);
    H5Olink(object, group, name, H5P_DEFAULT, H5P_DEFAULT);
}

static void copy_link(hid_t from, hid_t to, const char *name) {
    const hid_t object = H5Oopen(from, name, H5P_DEFAULT);
    set_link(to, name, object);
    H5Oclose(object);
}

static void set_moment(hid_t group, const hs_moment *moment) {
    hs_hdf5_set(group, "step", H5T_NATIVE_INT64, &moment->step);
    hs_hdf5_set(group, "time", H5T_NATIVE_DOUBLE, &moment->time);
}

static void link_step(hid_t steps, hid_t group) {
    int64_t step = 0;
    hs_hdf5_get(group, "step", H5T_NATIVE_INT64, &step);
    char name[24];
    snprintf(name, sizeof name, HS_STEP_NAME, step);
    set_link(steps, name, group);
}

// Keeps the list in order. A restart from an earlier checkpoint writes some steps again.
static void list_step(hs_fields_file *file, hs_stored_step step) {
    size_t at = file->step_count;
    while (at > 0 && file->steps[at - 1].step >= step.step)
        at--;
    if (at == file->step_count || file->steps[at].step != step.step) {
        hs_stored_step *steps = reallocarray(file->steps, file->step_count + 1, sizeof step);
        if (!steps)
            hs_die("out of memory for the steps of %s", file->options.path);
        memmove(steps + at + 1, steps + at, (file->step_count++ - at) * sizeof step);
        file->steps = steps;
    }
    file->steps[at] = step;
}

// ---- Opening

// A commit must be one write. Tracking the order of links makes HDF5 keep them in the root's
// header, and a high estimate of their number makes that header one block, with room for the
// attributes too.
static hid_t creation_list(void) {
    const hid_t list = H5Pcreate(H5P_FILE_CREATE);
    H5Pset_link_creation_order(list, H5P_CRT_ORDER_TRACKED);
    H5Pset_link_phase_change(list, 32, 16);
    H5Pset_est_link_info(list, 32, 16);
    return list;
}

static bool create(hs_fields_file *file, hs_error *error) {
    const hs_fields_options *options = &file->options;
    if (!hs_disk_draft(&file->disk, options->path, error))
        return false;
    // H5Fcreate empties the file again, so the first reservation only tries the disk.
    const int64_t bytes = hs_fields_problem_bytes(options->problem) +
                          (int64_t)strlen(options->settings) + OVERHEAD_BYTES;
    if (!hs_disk_reserve(&file->disk, bytes, error))
        return false;
    const hid_t creation = creation_list(), access = hs_fields_access_list();
    file->id = H5Fcreate(file->disk.path, H5F_ACC_TRUNC, creation, access);
    hs_disk_emptied(&file->disk);
    H5Pclose(creation);
    H5Pclose(access);
    hs_hdf5_set(file->id, HS_FORMAT_ATTRIBUTE, H5T_NATIVE_INT, &(int){HS_FORMAT_VERSION});
    hs_fields_write_problem(file->id, options->problem);
    hs_hdf5_write_text(file->id, "settings", options->settings);
    file->shown = make_group(file->id);
    file->standby = make_group(file->id);
    return flush(file, error);
}

static herr_t adopt_step(hid_t steps, const char *name, const H5L_info_t *link, void *context) {
    (void)link;
    hs_fields_file *file = context;
    hs_stored_step step = {0};
    const hid_t group = H5Gopen2(steps, name, H5P_DEFAULT);
    hs_hdf5_get(group, "step", H5T_NATIVE_INT64, &step.step);
    hs_hdf5_get(group, "time", H5T_NATIVE_DOUBLE, &step.time);
    set_link(file->standby, name, group);
    H5Gclose(group);
    list_step(file, step);
    return 0;
}

static bool reopen(hs_fields_file *file, int64_t steps, hs_error *error) {
    const hs_fields_options *options = &file->options;
    if (!hs_disk_open(&file->disk, options->path, error) ||
        !hs_disk_reserve(&file->disk, OVERHEAD_BYTES + steps * OVERHEAD_BYTES_PER_STEP, error))
        return false;
    file->id = hs_fields_open(options->path, H5F_ACC_RDWR, options->problem, error);
    if (file->id < 0)
        return false;
    file->density = H5Dopen2(file->id, "density", H5P_DEFAULT);
    file->shown = pin(H5Gopen2(file->id, "steps", H5P_DEFAULT));
    file->standby = make_group(file->id);
    H5Literate(file->shown, H5_INDEX_NAME, H5_ITER_INC, NULL, adopt_step, file);
    return flush(file, error);
}

int64_t hs_fields_file_survey(const hs_fields_options *options) {
    hs_error ignored;
    const hid_t file = hs_fields_open(options->path, H5F_ACC_RDONLY, options->problem, &ignored);
    H5G_info_t steps = {0};
    if (file >= 0) {
        H5Gget_info_by_name(file, "steps", &steps, H5P_DEFAULT);
        H5Fclose(file);
    }
    return (int64_t)steps.nlinks;
}

static bool start(hs_fields_file *file, hs_error *error) {
    const hs_fields_options *options = &file->options;
    const int64_t steps = options->series && options->resumed ? hs_fields_file_survey(options) : 0;
    hs_hdf5_begin();
    return steps ? reopen(file, steps, error) : create(file, error);
}

// ---- Adding a step

// Contiguous, with its space set aside at once and left unwritten.
static hid_t make_field(const hs_fields_file *file) {
    const hs_problem *problem = file->options.problem;
    const hid_t space = hs_hdf5_space(hs_fields_mesh(problem), problem->dims);
    const hid_t list = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_alloc_time(list, H5D_ALLOC_TIME_EARLY);
    H5Pset_fill_time(list, H5D_FILL_TIME_NEVER);
    const hid_t field = pin(H5Dcreate_anon(file->id, H5T_NATIVE_DOUBLE, space, list, H5P_DEFAULT));
    H5Pclose(list);
    H5Sclose(space);
    return field;
}

static void set_checksum(const hs_fields_file *file, uint64_t checksum) {
    const hid_t u = H5Dopen2(file->newest, hs_field_names[HS_FIELD_U], H5P_DEFAULT);
    hs_hdf5_set(u, HS_CHECKSUM_ATTRIBUTE, H5T_NATIVE_UINT64, &checksum);
    H5Dclose(u);
}

static bool reserve_step(hs_fields_file *file, const hs_moment *moment, hs_error *error) {
    const int64_t values = hs_box_cells(hs_fields_mesh(file->options.problem)) *
                           (HS_STORED_FIELDS - (file->density >= 0));
    const int64_t overhead = OVERHEAD_BYTES + (int64_t)file->step_count * OVERHEAD_BYTES_PER_STEP +
                             (int64_t)strlen(moment->progress);
    return hs_disk_reserve(&file->disk, values * (int64_t)sizeof(double) + overhead, error);
}

bool hs_fields_file_prepare(hs_fields_file *file, const hs_moment *moment, hs_fields_space *space,
                            hs_error *error) {
    hs_hdf5_begin();
    if ((file->id < 0 && !start(file, error)) || !reserve_step(file, moment, error))
        return false;
    if (file->newest >= 0) { // the standby lacks the step before
        link_step(file->standby, file->newest);
        H5Gclose(file->newest);
    }
    file->newest = make_group(file->id);
    set_moment(file->newest, moment);
    hs_hdf5_write_text(file->newest, "progress", moment->progress);
    link_step(file->standby, file->newest);
    for (int field = 0; field < HS_STORED_FIELDS; field++) {
        const bool stored = field == HS_FIELD_DENSITY && file->density >= 0;
        const hid_t dataset = stored ? file->density : make_field(file);
        space->offsets[field] = stored ? -1 : (int64_t)H5Dget_offset(dataset);
        set_link(file->newest, hs_field_names[field], dataset);
        if (field == HS_FIELD_DENSITY)
            file->density = dataset;
        else
            H5Dclose(dataset);
    }
    set_checksum(file, 0); // while there is space reserved for it
    memcpy(space->path, file->disk.path, sizeof space->path);
    space->replaces = file->disk.replaces;
    return flush(file, error);
}

bool hs_fields_file_commit(hs_fields_file *file, const hs_moment *moment, uint64_t checksum,
                           bool sync, hs_error *error) {
    hs_hdf5_begin();
    set_checksum(file, checksum);
    if (!flush(file, error))
        return false;
    for (int field = 0; field < HS_STORED_FIELDS; field++)
        copy_link(file->newest, file->id, hs_field_names[field]);
    copy_link(file->newest, file->id, "progress");
    set_link(file->id, "steps", file->standby);
    set_moment(file->id, moment);
    if (!flush(file, error) || !hs_disk_publish(&file->disk, sync, error))
        return false;
    const hid_t hidden = file->shown;
    file->shown = file->standby;
    file->standby = hidden;
    list_step(file, (hs_stored_step){moment->step, moment->time});
    return true;
}
