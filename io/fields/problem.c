#include "io/fields/problem.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { STATE_COLUMNS = 10, SETTING_COUNT = 8 };

// Together with the states, these decide the answer.
typedef struct {
    const char *name;
    size_t count;
    double values[3];
    bool optional; // older files lack it, which stands for 0
} setting;

static void list_settings(const hs_problem *p, setting list[SETTING_COUNT]) {
    const size_t dims = (size_t)p->dims;
    const setting settings[SETTING_COUNT] = {
        {"cells", dims, .values = {(double)p->cells[0], (double)p->cells[1], (double)p->cells[2]}},
        {"mirror", dims,
         .values = {(double)p->mirror[0], (double)p->mirror[1], (double)p->mirror[2]}},
        {"lower_corner", dims, .values = {p->lo[0], p->lo[1], p->lo[2]}},
        {"upper_corner", dims, .values = {p->hi[0], p->hi[1], p->hi[2]}},
        {"timestep", 1, .values = {p->timestep}},
        {"inverse_density", 1, .values = {p->inverse_density}},
        {"exchange_fraction", 1, .values = {p->exchange_fraction}},
        {"noise", 1, .values = {p->noise}, .optional = true},
    };
    memcpy(list, settings, sizeof settings);
}

// A row a state. The first fills the domain, so its geometry is left at zero.
static double *tabulate_states(const hs_problem *problem) {
    double(*table)[STATE_COLUMNS] = hs_calloc((size_t)problem->state_count, sizeof *table);
    for (int i = 0; i < problem->state_count; i++) {
        const hs_state *s = &problem->states[i];
        const double row[STATE_COLUMNS] = {s->density, s->energy, s->shape, s->lo[0], s->lo[1],
                                           s->lo[2],   s->hi[0],  s->hi[1], s->hi[2], s->radius};
        memcpy(table[i], row, i == 0 ? 2 * sizeof *row : sizeof row);
    }
    return *table;
}

hs_box hs_fields_mesh(const hs_problem *problem) {
    int64_t cells[3];
    hs_problem_mesh(problem, cells);
    return hs_box_of(cells);
}

int64_t hs_fields_problem_bytes(const hs_problem *problem) {
    const hs_box mesh = hs_fields_mesh(problem);
    const int64_t edges = mesh.hi[0] + mesh.hi[1] + mesh.hi[2] + 3;
    const int64_t rows = problem->state_count + SETTING_COUNT;
    return (edges + rows * STATE_COLUMNS) * (int64_t)sizeof(double);
}

static void write_mesh(hid_t file, const hs_problem *problem) {
    const hid_t group = H5Gcreate2(file, "mesh", H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
    for (int d = 0; d < problem->dims; d++) {
        const hsize_t count = (hsize_t)hs_fields_mesh(problem).hi[d] + 1;
        const double spacing = hs_problem_spacing(problem, d);
        double *edges = hs_calloc(count, sizeof *edges);
        for (hsize_t i = 0; i < count; i++)
            edges[i] = problem->lo[d] + (double)i * spacing;
        hs_hdf5_write_array(group, (char[]){"xyz"[d], '\0'}, 1, &count, edges);
        free(edges);
    }
    H5Gclose(group);
}

void hs_fields_write_problem(hid_t file, const hs_problem *problem) {
    const hid_t group = H5Gcreate2(file, "problem", H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
    setting settings[SETTING_COUNT];
    list_settings(problem, settings);
    for (const setting *s = settings; s < settings + SETTING_COUNT; s++)
        hs_hdf5_write_array(group, s->name, s->count > 1, &(hsize_t){s->count}, s->values);
    double *states = tabulate_states(problem);
    const hsize_t shape[2] = {(hsize_t)problem->state_count, STATE_COLUMNS};
    hs_hdf5_write_array(group, "states", 2, shape, states);
    free(states);
    H5Gclose(group);
    write_mesh(file, problem);
}

bool hs_fields_intact(const char *path, hs_error *error) {
    const char *cause = hs_hdf5_failure();
    return !cause || hs_fail(error, HS_EXIT_INPUT, "%s is damaged: %s", path, cause);
}

// How many values the two arrays start with in common.
static size_t common_length(const double *a, size_t a_count, const double *b, size_t b_count) {
    size_t i = 0;
    while (i < a_count && i < b_count && a[i] == b[i])
        i++;
    return i;
}

typedef struct {
    char text[96];
} words;

static words spell(const double *values, size_t count) {
    words out = {""};
    for (size_t i = 0, used = 0; i < count && i < 3; i++, used = strlen(out.text))
        snprintf(out.text + used, sizeof out.text - used, "%s%.15g", i ? " x " : "", values[i]);
    return out;
}

static bool same_setting(hid_t group, const char *path, const setting *ours, hs_error *error) {
    size_t count = 1;
    const bool absent = ours->optional && H5Lexists(group, ours->name, H5P_DEFAULT) == 0;
    double *theirs =
        absent ? hs_calloc(1, sizeof *theirs) : hs_hdf5_read_array(group, ours->name, &count);
    bool ok = hs_fields_intact(path, error);
    if (ok && (count != ours->count || common_length(theirs, count, ours->values, count) < count))
        ok = hs_fail(error, HS_EXIT_INPUT, "%s is of another problem: %s is %s there and %s here",
                     path, ours->name, spell(theirs, count).text,
                     spell(ours->values, ours->count).text);
    free(theirs);
    return ok;
}

static bool same_states(hid_t group, const char *path, const hs_problem *problem, hs_error *error) {
    const size_t our_count = (size_t)problem->state_count * STATE_COLUMNS;
    size_t count;
    double *theirs = hs_hdf5_read_array(group, "states", &count), *ours = tabulate_states(problem);
    const size_t common = common_length(theirs, count, ours, our_count);
    bool ok = hs_fields_intact(path, error);
    if (ok && (common < count || common < our_count))
        ok = hs_fail(error, HS_EXIT_INPUT, "%s is of another problem: state %zu differs", path,
                     common / STATE_COLUMNS + 1);
    free(theirs);
    free(ours);
    return ok;
}

static bool same_problem(hid_t file, const char *path, const hs_problem *problem, hs_error *error) {
    const hid_t group = H5Gopen2(file, "problem", H5P_DEFAULT);
    setting settings[SETTING_COUNT];
    list_settings(problem, settings);
    bool ok = true;
    for (int i = 0; ok && i < SETTING_COUNT; i++)
        ok = same_setting(group, path, &settings[i], error);
    ok = ok && same_states(group, path, problem, error);
    H5Gclose(group);
    return ok;
}

static bool known_format(hid_t file, const char *path, hs_error *error) {
    if (H5Aexists(file, HS_FORMAT_ATTRIBUTE) == 0)
        return hs_fail(error, HS_EXIT_INPUT, "%s is HDF5, but heatscale did not write it", path);
    int version = 0;
    hs_hdf5_get(file, HS_FORMAT_ATTRIBUTE, H5T_NATIVE_INT, &version);
    return hs_fields_intact(path, error) &&
           (version == HS_FORMAT_VERSION ||
            hs_fail(error, HS_EXIT_INPUT,
                    "%s has format version %d, and this heatscale reads version %d", path, version,
                    HS_FORMAT_VERSION));
}

static bool is_hdf5(const char *path, hs_error *error) {
    struct stat status;
    if (stat(path, &status) || access(path, R_OK))
        return hs_fail(error, HS_EXIT_INPUT, "cannot read %s: %s", path, strerror(errno));
    return (S_ISREG(status.st_mode) && H5Fis_hdf5(path) > 0) ||
           hs_fail(error, HS_EXIT_INPUT, "%s is %s", path,
                   S_ISREG(status.st_mode) && !status.st_size ? "empty" : "not an HDF5 file");
}

hid_t hs_fields_access_list(void) {
    const hid_t list = H5Pcreate(H5P_FILE_ACCESS);
    H5Pset_libver_bounds(list, H5F_LIBVER_EARLIEST, H5F_LIBVER_LATEST);
    H5Pset_alignment(list, 1 << 16, 4096);
    H5Pset_fclose_degree(list, H5F_CLOSE_STRONG);
    return list;
}

hid_t hs_fields_open(const char *path, unsigned access, const hs_problem *problem,
                     hs_error *error) {
    hs_hdf5_begin();
    if (!is_hdf5(path, error))
        return H5I_INVALID_HID;
    const hid_t list = hs_fields_access_list();
    const hid_t file = H5Fopen(path, access, list);
    H5Pclose(list);
    if (file < 0) {
        hs_fail(error, HS_EXIT_INPUT, "%s is truncated or damaged: %s", path, hs_hdf5_failure());
        return file;
    }
    if (known_format(file, path, error) && same_problem(file, path, problem, error))
        return file;
    H5Fclose(file);
    return H5I_INVALID_HID;
}
