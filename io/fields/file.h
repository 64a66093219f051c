// The HDF5 structure of a field file, which rank 0 alone writes. A step is added in three moves:
// prepare sets space aside, all ranks fill it, and commit makes it part of the file.
#pragma once

#include "io/fields/disk.h"
#include "io/fields/fields.h"
#include "io/fields/hdf5.h"

#include <inttypes.h>

#define HS_STEP_NAME "%06" PRId64

enum { HS_STORED_FIELDS = 3 };
extern const char *const hs_field_names[HS_STORED_FIELDS]; // by hs_field

typedef struct {
    int64_t step;
    double time;
} hs_stored_step;

typedef struct {
    hs_fields_options options;
    hs_disk_file disk;
    hid_t id;             // negative while closed
    hid_t shown, standby; // two groups of all the steps; /steps is the first
    hid_t density;        // never changes, so all steps share it
    hid_t newest;         // the step that was prepared last
    hs_stored_step *steps;
    size_t step_count;
} hs_fields_file;

// Where a step's data goes.
typedef struct {
    char path[sizeof((hs_disk_file *)0)->path];
    int64_t offsets[HS_STORED_FIELDS]; // negative if the file has that field already
    bool replaces;                     // earlier output, which must not be lost to a power cut
} hs_fields_space;

hs_fields_file hs_fields_file_make(const hs_fields_options *options);

// How many steps of this problem the file at the path holds.
int64_t hs_fields_file_survey(const hs_fields_options *options);

bool hs_fields_file_prepare(hs_fields_file *file, const hs_moment *moment, hs_fields_space *space,
                            hs_error *error);
bool hs_fields_file_commit(hs_fields_file *file, const hs_moment *moment, uint64_t checksum,
                           bool sync, hs_error *error);

// Drops a step that was not committed. The next prepare starts afresh.
void hs_fields_file_close(hs_fields_file *file);
