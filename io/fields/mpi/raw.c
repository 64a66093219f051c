// A rank whose write has failed goes on making the same calls as the others, so none can hang.
#include "io/fields/raw.h"

#include <mpi.h>
#include <stdlib.h>

struct hs_raw {
    MPI_File file;
    bool open;   // on every rank
    int failure; // the first error code
    hs_box mesh;
};

static void check(hs_raw *raw, int code) {
    if (raw->failure == MPI_SUCCESS)
        raw->failure = code;
}

hs_raw *hs_raw_open(const char *path, hs_box mesh) {
    hs_raw *raw = hs_calloc(1, sizeof *raw);
    raw->mesh = mesh;
    raw->failure = MPI_File_open(MPI_COMM_WORLD, path, MPI_MODE_RDWR, MPI_INFO_NULL, &raw->file);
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
    const int failure = raw->failure;
    free(raw);
    if (failure == MPI_SUCCESS)
        return true;
    char cause[MPI_MAX_ERROR_STRING];
    int kind, length;
    MPI_Error_class(failure, &kind);
    MPI_Error_string(kind, cause, &length);
    return hs_fail(error, HS_EXIT_MACHINE, "cannot write %s: %s", name, cause);
}
