#include "io/fields/hdf5.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// No array or text of ours comes near this many items, so a damaged size is not believed.
enum { MOST_ITEMS = 1 << 26 };

// One for the process, as HDF5's own error handler is. Only a rank's first thread calls HDF5.
static char failure[256];

static void remember(const char *cause) {
    if (!*failure)
        snprintf(failure, sizeof failure, "%.*s", (int)strcspn(cause, "\n"), cause);
}

static herr_t remember_innermost(unsigned depth, const H5E_error2_t *entry, void *unused) {
    (void)unused;
    if (depth == 0)
        remember(entry->desc);
    return 0;
}

static herr_t on_failure(hid_t stack, void *unused) {
    H5Ewalk2(stack, H5E_WALK_UPWARD, remember_innermost, unused);
    remember("HDF5 gives no cause");
    return 0;
}

void hs_hdf5_begin(void) {
    static bool started;
    if (!started) {
        // A series stays readable while it grows, and many parallel file systems have no locks.
        setenv("HDF5_USE_FILE_LOCKING", "FALSE", 1);
        // HDF5's exit handler crashes on a file that it could not flush.
        H5dont_atexit();
        started = true;
    }
    H5Eset_auto2(H5E_DEFAULT, on_failure, NULL);
    *failure = '\0';
}

const char *hs_hdf5_failure(void) {
    return *failure ? failure : NULL;
}

void hs_hdf5_set(hid_t object, const char *name, hid_t type, const void *value) {
    const hid_t scalar = H5Screate(H5S_SCALAR);
    const hid_t attribute = H5Aexists(object, name) > 0
                                ? H5Aopen(object, name, H5P_DEFAULT)
                                : H5Acreate2(object, name, type, scalar, H5P_DEFAULT, H5P_DEFAULT);
    H5Awrite(attribute, type, value);
    H5Aclose(attribute);
    H5Sclose(scalar);
}

static size_t count_and_close(hid_t space) {
    const hssize_t count = H5Sget_simple_extent_npoints(space);
    H5Sclose(space);
    return count > 0 && count <= MOST_ITEMS ? (size_t)count : 0;
}

void hs_hdf5_get(hid_t object, const char *name, hid_t type, void *value) {
    const hid_t attribute = H5Aopen(object, name, H5P_DEFAULT);
    if (count_and_close(H5Aget_space(attribute)) == 1)
        H5Aread(attribute, type, value);
    else
        remember("an attribute is not one number");
    H5Aclose(attribute);
}

static void write_and_close(hid_t group, const char *name, hid_t type, hid_t space,
                            const void *values) {
    const hid_t dataset =
        H5Dcreate2(group, name, type, space, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
    H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values);
    H5Dclose(dataset);
    H5Sclose(space);
}

void hs_hdf5_write_array(hid_t group, const char *name, int rank, const hsize_t *shape,
                         const double *values) {
    write_and_close(group, name, H5T_NATIVE_DOUBLE, H5Screate_simple(rank, shape, NULL), values);
}

void hs_hdf5_write_text(hid_t group, const char *name, const char *text) {
    const hid_t type = H5Tcopy(H5T_C_S1);
    H5Tset_size(type, strlen(text) + 1);
    H5Tset_cset(type, H5T_CSET_UTF8);
    write_and_close(group, name, type, H5Screate(H5S_SCALAR), text);
    H5Tclose(type);
}

double *hs_hdf5_read_array(hid_t group, const char *name, size_t *count) {
    const hid_t dataset = H5Dopen2(group, name, H5P_DEFAULT);
    *count = count_and_close(H5Dget_space(dataset));
    double *values = hs_calloc(*count, sizeof *values);
    if (*count)
        H5Dread(dataset, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, values);
    H5Dclose(dataset);
    return values;
}

char *hs_hdf5_read_text(hid_t group, const char *name) {
    const hid_t dataset = H5Dopen2(group, name, H5P_DEFAULT);
    const hid_t type = H5Dget_type(dataset);
    const bool is_text = count_and_close(H5Dget_space(dataset)) == 1 &&
                         H5Tget_class(type) == H5T_STRING && !H5Tis_variable_str(type) &&
                         H5Tget_size(type) <= MOST_ITEMS;
    char *text = hs_calloc(is_text ? H5Tget_size(type) + 1 : 1, 1);
    if (is_text)
        H5Dread(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, text);
    else
        remember("a text is not a string of fixed length");
    H5Tclose(type);
    H5Dclose(dataset);
    return text;
}

hid_t hs_hdf5_space(hs_box box, int dims) {
    hsize_t shape[3];
    for (int d = 0; d < dims; d++)
        shape[dims - 1 - d] = (hsize_t)hs_box_extent(box, d);
    return H5Screate_simple(dims, shape, NULL);
}
