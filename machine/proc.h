// What Linux says about memory in /proc and /sys.
#pragma once

// The number after `key` on the first line of folder/file that starts with it, or NaN.
double hs_proc_number(const char *folder, const char *file, const char *key);

// hs_memory_available, for a system whose /proc and /sys lie under `root`.
double hs_proc_memory_available(const char *root);
