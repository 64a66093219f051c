// The user's text files: reading one whole, and replacing one without ever losing the old.
#pragma once

#include "base/error.h"

#include <limits.h>
#include <stdio.h>

// The text of a file of at most `limit` bytes, for the caller to free; or NULL.
char *hs_file_read(const char *path, size_t limit, hs_error *error);

// Fails with "cannot write PATH: ...": a machine fault if errno blames the disk, else bad input.
bool hs_file_fail(const char *path, hs_error *error);

// Whether `path` could be replaced now. Leaves it as it is.
bool hs_file_check(const char *path, hs_error *error);

// How to know an earlier output of some kind. The patterns are fnmatch's, and end with NULL.
typedef struct {
    const char *noun;
    const char *names[3];  // of the file that a path leads to
    const char *starts[6]; // of its text, after any blanks
} hs_file_kind;

// Whether the file at `path` holds something, and has neither a name nor a start of this kind.
bool hs_file_foreign(const char *path, const hs_file_kind *kind);

// hs_file_check, which also refuses a foreign file: a mistyped name must not cost a deck or a
// script.
bool hs_file_check_kind(const char *path, const hs_file_kind *kind, hs_error *error);

// Whether `path` leads to the file that is open as `descriptor`.
bool hs_file_leads_to(const char *path, int descriptor);

// The descriptor of standard output or error, if that is where `path` leads, or else -1.
int hs_file_stream(const char *path);

// False for a device, a pipe or a standard stream.
bool hs_file_ordinary(const char *path);

// The file that a write to `path` reaches, so that replacing it keeps a symbolic link. Sets errno
// if its folder is missing.
bool hs_file_resolve(const char *path, char target[PATH_MAX]);

// Whether two paths lead to one ordinary file, which need not exist yet.
bool hs_file_same(const char *first, const char *second);

// Puts a file that holds `text` in the place of `path`, in one move, and returns it open for more;
// or NULL. A device or a pipe is written to directly.
FILE *hs_file_replace(const char *path, const char *text, hs_error *error);

// Closes a file to which nothing has been added.
bool hs_file_close(FILE *file, const char *path, hs_error *error);
