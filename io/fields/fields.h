// HDF5 output and checkpoints. They share one format, so a run can restart from either.
#pragma once

#include "solvers/simulation.h"

// How far a run has come.
typedef struct {
    int64_t step; // 0 is the initial state
    double time;
    char *progress; // what else the run needs in order to resume, as JSON
} hs_moment;

// What these point to outlives the hs_fields.
typedef struct {
    const char *path;
    bool named;   // the user chose the path, and so lets it replace any HDF5 file
    bool series;  // keep every step that is written, not only the latest
    bool resumed; // this run is a restart, so it adds to a series of its problem at `path`
    const hs_problem *problem;
    const char *settings; // JSON, for whoever reads the file
} hs_fields_options;

// One for each rank, shared by its workers.
typedef struct hs_fields hs_fields;

// Collective over ranks. Writes nothing.
hs_fields *hs_fields_create(const hs_fields_options *options);

// Whether the XDMF file that goes with `path` exists and is not heatscale's.
bool hs_fields_foreign_xdmf(const char *path);

// Collective over ranks. Refuses a path that cannot be written, and changes no file.
bool hs_fields_check(const hs_fields *fields, hs_error *error);

// Both are collective over workers, and give each the same answer. After a failure what was
// written before is intact, and the run should end. A step that the file already holds is not
// written twice, so call hs_fields_write first where both are due.
bool hs_fields_write(hs_fields *fields, hs_comm *comm, const hs_simulation *simulation,
                     const hs_moment *moment, hs_error *error);
bool hs_fields_checkpoint(hs_fields *fields, hs_comm *comm, const hs_simulation *simulation,
                          const hs_moment *moment, hs_error *error);

// Checkpoints replace the output file, unless that is a series: then NAME.checkpoint.h5.
const char *hs_fields_checkpoint_path(const hs_fields *fields);

// The field data that all ranks have written.
double hs_fields_bytes(const hs_fields *fields);

// Collective over ranks. Completes the XDMF file and frees `fields`.
bool hs_fields_close(hs_fields *fields, hs_error *error);
