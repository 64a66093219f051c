// A rank whose write has failed goes on making the same calls as the others, so none can hang.
#include "io/fields/raw.h"

#include <fcntl.h>
#include <limits.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct hs_raw {
    MPI_File file;
    bool open;   // on every rank
    int failure; // the first error code
    hs_box mesh;
    int home; // the working directory to return to
};

static void check(hs_raw *raw, int code) {
    if (raw->failure == MPI_SUCCESS)
        raw->failure = code;
}

// MPI is given the bare name, from within the file's folder, until the file is closed. ROMIO takes
// all before a colon for the name of a file system, and Open MPI 4 crashes on a long path.
static const char *enter_folder(hs_raw *raw, const char *path) {
    const char *name = strrchr(path, '/') + 1;
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%.*s", (int)(name - path), path);
    raw->home = open(".", O_PATH);
    return raw->home >= 0 && !chdir(folder) ? name : path;
}

static void leave_folder(const hs_raw *raw) {
    if (raw->home >= 0 && (fchdir(raw->home) || close(raw->home)))
        hs_die("cannot return to the working directory");
}

hs_raw *hs_raw_open(const char *path, hs_box mesh) {
    hs_raw *raw = hs_calloc(1, sizeof *raw);
    raw->mesh = mesh;
    const char *name = enter_folder(raw, path);
    raw->failure = MPI_File_open(MPI_COMM_WORLD, name, MPI_MODE_RDWR, MPI_INFO_NULL, &raw->file);
    raw->open = !hs_raw_rounds(raw->failure != MPI_SUCCESS);
    return raw;
}

int64_t hs_raw_rounds(int64_t count) {
    MPI_Allreduce(MPI_IN_PLACE, &count, 1, MPI_INT64_T, MPI_MAX, MPI_COMM_WORLD);
    return count;
}

// Where the cells of a piece lie, from its first.
static MPI_Datatype file_type(hs_box mesh, hs_box piece) {
    MPI_Datatype plane, box;
    MPI_Type_create_hvector((int)hs_box_extent(piece, 1), (int)hs_box_extent(piece, 0),
                            hs_raw_position(mesh, 0, 0, 1, 0), MPI_DOUBLE, &plane);
    MPI_Type_create_hvector((int)hs_box_extent(piece, 2), 1, hs_raw_position(mesh, 0, 0, 0, 1),
                            plane, &box);
    MPI_Type_free(&plane);
    MPI_Type_commit(&box);
    return box;
}

void hs_raw_write(hs_raw *raw, int64_t offset, hs_box piece, const double *values) {
    if (!raw->open)
        return;
    const int cells = (int)hs_box_cells(piece);
    if (!cells)
        piece = (hs_box){.hi = {1, 1, 1}}; // a view cannot be empty
    MPI_Datatype type = file_type(raw->mesh, piece);
    const MPI_Offset start =
        hs_raw_position(raw->mesh, offset, piece.lo[0], piece.lo[1], piece.lo[2]);
    check(raw, MPI_File_set_view(raw->file, start, MPI_DOUBLE, type, "native", MPI_INFO_NULL));
    MPI_Status status;
    check(raw, MPI_File_write_all(raw->file, values, cells, MPI_DOUBLE, &status));
    if (cells && raw->failure == MPI_SUCCESS) {
        int written;
        MPI_Get_count(&status, MPI_DOUBLE, &written);
        check(raw, written == cells ? MPI_SUCCESS : MPI_ERR_IO);
    }
    MPI_Type_free(&type);
}

bool hs_raw_close(hs_raw *raw, bool sync, const char *name, hs_error *error) {
    if (raw->open && sync)
        check(raw, MPI_File_sync(raw->file));
    if (raw->open)
        check(raw, MPI_File_close(&raw->file));
    leave_folder(raw);
    const int failure = raw->failure;
    const bool colon = !raw->open && strchr(basename(name), ':');
    free(raw);
    if (failure == MPI_SUCCESS)
        return true;
    char cause[MPI_MAX_ERROR_STRING];
    int kind, length;
    MPI_Error_class(failure, &kind);
    MPI_Error_string(kind, cause, &length);
    return hs_fail(error, HS_EXIT_MACHINE, "cannot write %s: %s", name,
                   colon ? "this MPI takes no colon in a file's name" : cause);
}
