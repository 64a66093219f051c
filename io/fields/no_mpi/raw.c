#include "io/fields/raw.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct hs_raw {
    int descriptor;
    int failure; // the first errno
    hs_box mesh;
};

static void check(hs_raw *raw, ssize_t result) {
    if (result < 0 && !raw->failure)
        raw->failure = errno;
}

hs_raw *hs_raw_open(const char *path, hs_box mesh) {
    hs_raw *raw = hs_calloc(1, sizeof *raw);
    raw->mesh = mesh;
    raw->descriptor = open(path, O_WRONLY);
    check(raw, raw->descriptor);
    return raw;
}

int64_t hs_raw_rounds(int64_t count) {
    return count;
}

static void write_fully(hs_raw *raw, int64_t position, const char *bytes, size_t count) {
    for (size_t done = 0; done < count && !raw->failure;) {
        const ssize_t written =
            pwrite(raw->descriptor, bytes + done, count - done, position + (off_t)done);
        check(raw, written);
        done += (size_t)written;
    }
}

void hs_raw_write(hs_raw *raw, int64_t offset, hs_box piece, const double *values) {
    const int64_t nx = hs_box_extent(piece, 0), ny = hs_box_extent(piece, 1);
    const int64_t run = nx < raw->mesh.hi[0]   ? nx
                        : ny < raw->mesh.hi[1] ? nx * ny
                                               : hs_box_cells(piece);
    for (int64_t cell = 0; cell < hs_box_cells(piece); cell += run) {
        const int64_t y = piece.lo[1] + cell / nx % ny, z = piece.lo[2] + cell / nx / ny;
        write_fully(raw, hs_raw_position(raw->mesh, offset, piece.lo[0], y, z),
                    (const char *)(values + cell), (size_t)run * sizeof *values);
    }
}

bool hs_raw_close(hs_raw *raw, bool sync, const char *name, hs_error *error) {
    if (sync)
        check(raw, fsync(raw->descriptor));
    check(raw, close(raw->descriptor));
    const int failure = raw->failure;
    free(raw);
    return !failure ||
           hs_fail(error, HS_EXIT_MACHINE, "cannot write %s: %s", name, strerror(failure));
}
