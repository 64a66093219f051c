// Small values in HDF5 files. A failed HDF5 call is remembered and makes those that depend on it
// fail too, so a sequence of calls needs one check, at its end.
#pragma once

#include "solvers/problem.h"

#include <hdf5.h>

// The root attribute that marks a file as ours, and its value.
#define HS_FORMAT_ATTRIBUTE "heatscale_format"
enum { HS_FORMAT_VERSION = 1 };

// Starts a sequence of calls.
void hs_hdf5_begin(void);

// Why the first call of this sequence that failed did so, or NULL.
const char *hs_hdf5_failure(void);

// Attributes of one number. Set makes the attribute, or overwrites it where it lies.
void hs_hdf5_set(hid_t object, const char *name, hid_t type, const void *value);
void hs_hdf5_get(hid_t object, const char *name, hid_t type, void *value);

void hs_hdf5_write_array(hid_t group, const char *name, int rank, const hsize_t *shape,
                         const double *values);
void hs_hdf5_write_text(hid_t group, const char *name, const char *text);

// For the caller to free; empty after a failure.
double *hs_hdf5_read_array(hid_t group, const char *name, size_t *count);
char *hs_hdf5_read_text(hid_t group, const char *name);

// A space with the extents of `box`, slowest axis first.
hid_t hs_hdf5_space(hs_box box, int dims);
