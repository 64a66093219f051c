// What Linux says in /proc and /sys.
#pragma once

#include <stdbool.h>

// The number after `key` on the first line of folder/file that starts with it, or NaN.
double hs_proc_number(const char *folder, const char *file, const char *key);

// Whether a line starts with `key`.
bool hs_proc_has(const char *folder, const char *file, const char *key);

// The bytes of a transparent huge page, or 0.
double hs_proc_huge_page(void);

// hs_memory_available, for a system whose /proc and /sys lie under `root`.
double hs_proc_memory_available(const char *root);
