// Keeps two live runs from writing to one path. An output is replaced by renaming, which a lock on
// the file itself would not outlast, so the lock is on a hidden file beside it.
#pragma once

#include "base/error.h"

#include <limits.h>

enum { HS_MAX_CLAIMS = 8 };

// Zeros are an empty set.
typedef struct {
    int count;
    struct {
        int descriptor;
        char path[PATH_MAX]; // of the lock file
    } held[HS_MAX_CLAIMS];
} hs_claims;

// Fails if another run has claimed `path`. Needs no claim, and succeeds, for NULL, a device or a
// pipe, and where a file cannot be made or locked. A claim ends with its process.
bool hs_claim(hs_claims *claims, const char *path, hs_error *error);

// Also removes the lock files.
void hs_claims_release(hs_claims *claims);
