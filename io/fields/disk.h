// A field file as the file system sees it. A new one is a draft beside its path until published.
#pragma once

#include "base/error.h"

#include <limits.h>
#include <stdint.h>

typedef struct {
    const char *name;         // as the user gave it
    char target[PATH_MAX];    // where that leads
    char path[PATH_MAX + 32]; // where the file is now
    int descriptor;           // negative when closed
    bool draft;
    bool replaces; // there is already a file at the target
} hs_disk_file;

// An empty draft. Removes those that killed runs have left for this name.
bool hs_disk_draft(hs_disk_file *file, const char *name, hs_error *error);
bool hs_disk_open(hs_disk_file *file, const char *name, hs_error *error);

// Call this once a draft has been truncated to nothing. ext4 takes that for an unsafe rewrite, and
// at the next close writes out all that the file holds by then.
void hs_disk_emptied(const hs_disk_file *file);

// Lengthens the file, so that a full disk shows here and not halfway through a write.
bool hs_disk_reserve(hs_disk_file *file, int64_t bytes, hs_error *error);
bool hs_disk_trim(const hs_disk_file *file, int64_t length, hs_error *error);

// Puts a draft in its place, in one move. With `sync`, a power cut cannot undo or spoil that.
bool hs_disk_publish(hs_disk_file *file, bool sync, hs_error *error);

// Removes an unpublished draft.
void hs_disk_close(hs_disk_file *file);
