#include "io/claim.h"

#include "io/file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

static bool name_lock(const char *path, char lock[PATH_MAX]) {
    char target[PATH_MAX];
    if (!path || !hs_file_ordinary(path) || !hs_file_resolve(path, target))
        return false;
    const char *name = strrchr(target, '/') + 1;
    return snprintf(lock, PATH_MAX, "%.*s.%s.heatscale-lock", (int)(name - target), target, name) <
           PATH_MAX;
}

static void sign(int descriptor) {
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    if (!ftruncate(descriptor, 0))
        dprintf(descriptor, " (process %d on %s)", (int)getpid(), host);
}

static bool refuse(int descriptor, const char *path, hs_error *error) {
    char holder[128] = "";
    if (read(descriptor, holder, sizeof holder - 1) < 0)
        *holder = '\0';
    close(descriptor);
    return hs_fail(error, HS_EXIT_INPUT,
                   "cannot write %s: another run%s is writing it; give each run its own folder, or "
                   "its own --out and other files",
                   path, holder);
}

bool hs_claim(hs_claims *claims, const char *path, hs_error *error) {
    char lock[PATH_MAX];
    if (!name_lock(path, lock))
        return true;
    for (int k = 0; k < claims->count; k++)
        if (!strcmp(claims->held[k].path, lock))
            return true;
    if (claims->count == HS_MAX_CLAIMS)
        hs_die("a run claims at most %d files", HS_MAX_CLAIMS);

    int descriptor = -1;
    // A run that is ending may remove the file between the open and the lock.
    do {
        if (descriptor >= 0)
            close(descriptor);
        descriptor = open(lock, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
        if (descriptor < 0)
            return true;
        if (flock(descriptor, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK)
            return refuse(descriptor, path, error);
    } while (!hs_file_leads_to(lock, descriptor));

    sign(descriptor);
    claims->held[claims->count].descriptor = descriptor;
    memcpy(claims->held[claims->count++].path, lock, sizeof lock);
    return true;
}

void hs_claims_release(hs_claims *claims) {
    while (claims->count > 0) {
        claims->count--;
        unlink(claims->held[claims->count].path);
        close(claims->held[claims->count].descriptor);
    }
}
