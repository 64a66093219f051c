#include "machine/proc.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static FILE *open_in(const char *folder, const char *file) {
    char path[PATH_MAX];
    const int length = snprintf(path, sizeof path, "%s/%s", folder, file);
    return length < (int)sizeof path ? fopen(path, "r") : NULL;
}

enum { LONGEST_LINE = 256 };

// What follows `key` on the first line that starts with it, in `line`; or NULL.
static char *after_key(const char *folder, const char *file, const char *key,
                       char line[LONGEST_LINE]) {
    FILE *stream = open_in(folder, file);
    if (!stream)
        return NULL;
    bool found = false;
    while (!found && fgets(line, LONGEST_LINE, stream))
        found = strncmp(line, key, strlen(key)) == 0;
    fclose(stream);
    return found ? line + strlen(key) : NULL;
}

bool hs_proc_has(const char *folder, const char *file, const char *key) {
    char line[LONGEST_LINE];
    return after_key(folder, file, key, line);
}

double hs_proc_number(const char *folder, const char *file, const char *key) {
    char line[LONGEST_LINE], *start = after_key(folder, file, key, line), *end = start;
    const double number = start ? strtod(start, &end) : NAN;
    return end == start ? NAN : number;
}

double hs_proc_huge_page(void) {
    return fmax(hs_proc_number("/sys/kernel/mm/transparent_hugepage", "hpage_pmd_size", ""), 0);
}

// The two versions of control groups.
typedef struct {
    const char *marker; // before the group's path in /proc/self/cgroup
    const char *mount, *limit, *usage, *cached[2];
} hierarchy;

static const hierarchy hierarchies[] = {
    {"0::", "/sys/fs/cgroup", "memory.max", "memory.current", {"active_file ", "inactive_file "}},
    {":memory:",
     "/sys/fs/cgroup/memory",
     "memory.limit_in_bytes",
     "memory.usage_in_bytes",
     {"total_active_file ", "total_inactive_file "}}};

// NaN without a limit. Cached files count as used, but give way.
static double room_in_group(const hierarchy *kind, const char *folder) {
    double used = hs_proc_number(folder, kind->usage, "");
    for (int n = 0; n < 2; n++)
        used -= fmax(hs_proc_number(folder, "memory.stat", kind->cached[n]), 0);
    return hs_proc_number(folder, kind->limit, "") - fmax(used, 0);
}

// A scheduler limits the job's group, some levels above the process's own.
static double room_in_ancestors(const hierarchy *kind, const char *root, const char *group) {
    char folder[2 * PATH_MAX];
    snprintf(folder, sizeof folder, "%s%s%s", root, kind->mount, group);
    double room = room_in_group(kind, folder);
    for (char *slash; (slash = strrchr(folder + strlen(root) + strlen(kind->mount), '/'));) {
        *slash = '\0';
        room = fmin(room, room_in_group(kind, folder));
    }
    return room;
}

double hs_proc_memory_available(const char *root) {
    double room = fmin(1024 * hs_proc_number(root, "proc/meminfo", "MemAvailable:"), INFINITY);
    FILE *groups = open_in(root, "proc/self/cgroup");
    if (!groups)
        return room;
    for (char line[PATH_MAX]; fgets(line, sizeof line, groups);) {
        line[strcspn(line, "\n")] = '\0';
        for (size_t n = 0; n < sizeof hierarchies / sizeof *hierarchies; n++) {
            const hierarchy *kind = &hierarchies[n];
            const char *marker = strstr(line, kind->marker);
            if (marker)
                room = fmin(room, room_in_ancestors(kind, root, marker + strlen(kind->marker)));
        }
    }
    fclose(groups);
    return fmax(room, 0);
}
