// What a field file says of its problem: the groups /problem and /mesh.
#pragma once

#include "io/fields/hdf5.h"

hs_box hs_fields_mesh(const hs_problem *problem);

// No fewer than the bytes of data that hs_fields_write_problem adds.
int64_t hs_fields_problem_bytes(const hs_problem *problem);

void hs_fields_write_problem(hid_t file, const hs_problem *problem);

// Begins a sequence of HDF5 calls by opening a file of `problem` with H5F_ACC_RDONLY or
// H5F_ACC_RDWR. Refuses any other by name, and returns a negative id.
hid_t hs_fields_open(const char *path, unsigned access, const hs_problem *problem, hs_error *error);

// Fails with "PATH is damaged: ..." if a call of the sequence has failed.
bool hs_fields_intact(const char *path, hs_error *error);

// Files are written in the oldest format, which every viewer reads and which has no checksums for a
// kill to leave stale. Fields start on a page, and a file closes with all its objects.
hid_t hs_fields_access_list(void);
