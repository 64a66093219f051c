#include "io/file.h"

#include <errno.h>
#include <fnmatch.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

char *hs_file_read(const char *path, size_t limit, hs_error *error) {
    FILE *file = fopen(path, "rb");
    if (!file) {
        hs_fail(error, HS_EXIT_INPUT, "cannot read %s: %s", path, strerror(errno));
        return NULL;
    }
    char *text = hs_calloc(limit + 2, 1);
    const size_t length = fread(text, 1, limit + 1, file);
    bool ok = true;
    if (ferror(file))
        ok = hs_fail(error, HS_EXIT_INPUT, "cannot read %s: %s", path, strerror(errno));
    else if (length > limit)
        ok = hs_fail(error, HS_EXIT_INPUT, "%s is larger than the limit of %zu MiB", path,
                     limit >> 20);
    else if (strlen(text) < length)
        ok = hs_fail(error, HS_EXIT_INPUT,
                     "%s holds zero bytes, so it is binary or UTF-16; save it as UTF-8 text", path);
    fclose(file);
    char *kept = ok ? memcpy(hs_calloc(length + 1, 1), text, length) : NULL;
    free(text);
    return kept;
}

bool hs_file_fail(const char *path, hs_error *error) {
    const bool disk = errno == ENOSPC || errno == EDQUOT || errno == EFBIG || errno == EIO;
    return hs_fail(error, disk ? HS_EXIT_MACHINE : HS_EXIT_INPUT, "cannot write %s: %s", path,
                   strerror(errno));
}

bool hs_file_resolve(const char *path, char target[PATH_MAX]) {
    if (realpath(path, target))
        return true;
    if (errno != ENOENT || !*path || path[strlen(path) - 1] == '/')
        return false;
    char copy[PATH_MAX], folder[PATH_MAX];
    snprintf(copy, sizeof copy, "%s", path);
    if (!realpath(dirname(copy), folder))
        return false;
    const char *slash = strrchr(path, '/');
    errno = ENAMETOOLONG;
    return snprintf(target, PATH_MAX, "%s/%s", folder, slash ? slash + 1 : path) < PATH_MAX;
}

bool hs_file_leads_to(const char *path, int descriptor) {
    struct stat named, opened;
    return !stat(path, &named) && !fstat(descriptor, &opened) && named.st_dev == opened.st_dev &&
           named.st_ino == opened.st_ino;
}

int hs_file_stream(const char *path) {
    for (int descriptor = STDOUT_FILENO; descriptor <= STDERR_FILENO; descriptor++)
        if (hs_file_leads_to(path, descriptor))
            return descriptor;
    return -1;
}

bool hs_file_ordinary(const char *path) {
    struct stat file;
    return hs_file_stream(path) < 0 && (stat(path, &file) || S_ISREG(file.st_mode));
}

bool hs_file_same(const char *first, const char *second) {
    char a[PATH_MAX], b[PATH_MAX];
    return hs_file_ordinary(first) && hs_file_resolve(first, a) && hs_file_resolve(second, b) &&
           !strcmp(a, b);
}

// Returns the file once it holds the text, or closes it and returns NULL. A network file system
// reports a full disk only when a descriptor is closed.
static FILE *fill(FILE *file, const char *text) {
    if (!file || (fputs(text, file) != EOF && !fflush(file) && !close(dup(fileno(file)))))
        return file;
    const int cause = errno;
    fclose(file);
    errno = cause;
    return NULL;
}

typedef struct {
    char target[PATH_MAX], draft[PATH_MAX + 32];
} replacement;

// Writes `text` to a new file beside the target, with the target's permissions.
static FILE *write_draft(const char *path, const char *text, replacement *names) {
    if (!hs_file_resolve(path, names->target))
        return NULL;
    struct stat old;
    const bool exists = !stat(names->target, &old);
    if (exists && access(names->target, W_OK))
        return NULL;
    FILE *file = NULL;
    int attempt = 0;
    do {
        snprintf(names->draft, sizeof names->draft, "%s.%d.tmp", names->target, attempt++);
        file = fopen(names->draft, "wx");
    } while (!file && errno == EEXIST);
    if (!file)
        return NULL;
    if (exists)
        fchmod(fileno(file), old.st_mode);
    if (fill(file, text))
        return file;
    const int cause = errno;
    unlink(names->draft);
    errno = cause;
    return NULL;
}

bool hs_file_check(const char *path, hs_error *error) {
    struct stat file;
    if (!stat(path, &file) && S_ISDIR(file.st_mode)) {
        errno = EISDIR;
        return hs_file_fail(path, error);
    }
    if (!hs_file_ordinary(path))
        return hs_file_stream(path) >= 0 || !access(path, W_OK) || hs_file_fail(path, error);
    replacement names;
    FILE *draft = write_draft(path, "\n", &names);
    if (!draft)
        return hs_file_fail(path, error);
    fclose(draft);
    unlink(names.draft);
    return true;
}

static bool matches_any(const char *const patterns[], const char *text) {
    for (; *patterns; patterns++)
        if (!fnmatch(*patterns, text, FNM_CASEFOLD))
            return true;
    return false;
}

bool hs_file_foreign(const char *path, const hs_file_kind *kind) {
    char target[PATH_MAX], start[128] = "";
    if (!hs_file_ordinary(path) || !realpath(path, target) || matches_any(kind->names, target))
        return false;
    FILE *file = fopen(target, "rb");
    if (!file)
        return true;
    const bool empty = !fread(start, 1, sizeof start - 1, file) && feof(file);
    fclose(file);
    return !empty && !matches_any(kind->starts, start + strspn(start, " \r\n"));
}

bool hs_file_check_kind(const char *path, const hs_file_kind *kind, hs_error *error) {
    if (hs_file_foreign(path, kind))
        return hs_fail(error, HS_EXIT_INPUT,
                       "cannot write %s: it exists and is not a %s; remove it or give another name",
                       path, kind->noun);
    return hs_file_check(path, error);
}

static FILE *write_directly(const char *path, const char *text) {
    const int stream = hs_file_stream(path);
    fflush(stdout);
    return fill(stream < 0 ? fopen(path, "w") : fdopen(dup(stream), "w"), text);
}

FILE *hs_file_replace(const char *path, const char *text, hs_error *error) {
    replacement names;
    const bool direct = !hs_file_ordinary(path);
    FILE *file = direct ? write_directly(path, text) : write_draft(path, text, &names);
    if (file && (direct || !rename(names.draft, names.target)))
        return file;
    hs_file_fail(path, error);
    if (file) {
        fclose(file);
        unlink(names.draft);
    }
    return NULL;
}

bool hs_file_close(FILE *file, const char *path, hs_error *error) {
    return !fclose(file) || hs_file_fail(path, error);
}
