#include "io/fields/disk.h"

#include "base/hash.h"
#include "io/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define DRAFT_MARK ".partial-"

// Leaves room for what a draft and MPI-IO add to a name.
enum { MOST_NAME_BYTES = 200 };

static DIR *open_folder(const hs_disk_file *file) {
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%.*s", (int)(strrchr(file->target, '/') - file->target + 1),
             file->target);
    return opendir(folder);
}

static bool is_draft_of(const char *name, const char *entry) {
    const size_t length = strlen(name), mark = strlen(DRAFT_MARK);
    if (strncmp(entry, name, length) != 0 || strncmp(entry + length, DRAFT_MARK, mark) != 0)
        return false;
    const char *number = entry + length + mark;
    return *number && !number[strspn(number, "0123456789")];
}

static void remove_old_drafts(const hs_disk_file *file) {
    DIR *folder = open_folder(file);
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (is_draft_of(strrchr(file->target, '/') + 1, entry->d_name))
            unlinkat(dirfd(folder), entry->d_name, 0);
    closedir(folder);
}

// An NFS client remembers which file a name led to. If a draft's name came back, a rank on another
// node could open the draft before it, which is by then the published file.
static unsigned long long fresh_number(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return hs_hash(hs_hash((uint64_t)getpid(), (uint64_t)now.tv_sec), (uint64_t)now.tv_nsec) >> 24;
}

bool hs_disk_draft(hs_disk_file *file, const char *name, hs_error *error) {
    *file = (hs_disk_file){.name = name, .descriptor = -1, .draft = true};
    if (!hs_file_resolve(name, file->target))
        return hs_file_fail(name, error);
    errno = ENAMETOOLONG;
    if (strlen(basename(file->target)) > MOST_NAME_BYTES)
        return hs_file_fail(name, error);
    remove_old_drafts(file);
    struct stat old;
    file->replaces = !stat(file->target, &old);
    snprintf(file->path, sizeof file->path, "%s" DRAFT_MARK "%llu", file->target, fresh_number());
    file->descriptor = open(file->path, O_RDWR | O_CREAT | O_EXCL, 0666);
    if (file->descriptor < 0)
        return hs_file_fail(name, error);
    if (file->replaces)
        fchmod(file->descriptor, old.st_mode);
    return true;
}

bool hs_disk_open(hs_disk_file *file, const char *name, hs_error *error) {
    *file = (hs_disk_file){.name = name, .descriptor = -1, .replaces = true};
    if (hs_file_resolve(name, file->target))
        file->descriptor = open(file->target, O_RDWR);
    snprintf(file->path, sizeof file->path, "%s", file->target);
    return file->descriptor >= 0 || hs_file_fail(name, error);
}

void hs_disk_emptied(const hs_disk_file *file) {
    const int descriptor = open(file->path, O_RDONLY);
    if (descriptor >= 0)
        close(descriptor);
}

// Other ranks open the file by its path, so that must still lead to it.
static bool still_there(const hs_disk_file *file, struct stat *ours, hs_error *error) {
    if (!fstat(file->descriptor, ours) && hs_file_leads_to(file->path, file->descriptor))
        return true;
    hs_fail(error, HS_EXIT_MACHINE,
            "cannot write %s: it was removed, or another run is writing it too", file->name);
    return false;
}

bool hs_disk_reserve(hs_disk_file *file, int64_t bytes, hs_error *error) {
    struct stat status;
    if (!still_there(file, &status, error))
        return false;
    // Not posix_fallocate: where a file system cannot reserve, that writes to every block.
    if (!fallocate(file->descriptor, 0, status.st_size, bytes) ||
        (errno == EOPNOTSUPP && !ftruncate(file->descriptor, status.st_size + bytes)))
        return true;
    const int cause = errno;
    if (!ftruncate(file->descriptor, status.st_size)) // gives back what was reserved in part
        errno = cause;
    return hs_file_fail(file->name, error);
}

bool hs_disk_trim(const hs_disk_file *file, int64_t length, hs_error *error) {
    return !ftruncate(file->descriptor, length) || hs_file_fail(file->name, error);
}

bool hs_disk_publish(hs_disk_file *file, bool sync, hs_error *error) {
    struct stat status;
    if (!still_there(file, &status, error))
        return false;
    if ((sync && fsync(file->descriptor)) || (file->draft && rename(file->path, file->target)))
        return hs_file_fail(file->name, error);
    DIR *folder = sync && file->draft ? open_folder(file) : NULL;
    if (folder) {
        fsync(dirfd(folder));
        closedir(folder);
    }
    snprintf(file->path, sizeof file->path, "%s", file->target);
    file->draft = false;
    file->replaces = true;
    return true;
}

void hs_disk_close(hs_disk_file *file) {
    if (file->descriptor < 0)
        return;
    close(file->descriptor);
    if (file->draft)
        unlink(file->path);
    file->descriptor = -1;
}
