#include "machine/rapl.h"

#include "base/error.h"
#include "machine/proc.h"

#include <glob.h>
#include <limits.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

typedef struct {
    const char *folder;
    double range, last; // microjoules
} counter;

struct hs_rapl {
    glob_t zones;
    counter *counters;
    int count;
    double microjoules, period;
    pthread_t reader;
    pthread_mutex_t lock;
    pthread_cond_t wake;
    bool stop;
};

static void read_counters(hs_rapl *rapl) {
    for (counter *each = rapl->counters; each < rapl->counters + rapl->count; each++) {
        const double now = hs_proc_number(each->folder, "energy_uj", "");
        rapl->microjoules += now - each->last + (now < each->last ? each->range : 0);
        each->last = now;
    }
}

static void *read_until_stopped(void *context) {
    hs_rapl *rapl = context;
    pthread_mutex_lock(&rapl->lock);
    while (!rapl->stop) {
        struct timespec until;
        clock_gettime(CLOCK_REALTIME, &until);
        const long long nanoseconds = until.tv_nsec + llround(1e9 * rapl->period);
        until =
            (struct timespec){until.tv_sec + nanoseconds / 1000000000, nanoseconds % 1000000000};
        pthread_cond_timedwait(&rapl->wake, &rapl->lock, &until);
        read_counters(rapl);
    }
    pthread_mutex_unlock(&rapl->lock);
    return NULL;
}

// The zones "core" and "uncore" are parts of a package, and "psys" holds everything once more.
// AMD's CPUs have Intel's names.
static bool find_counters(hs_rapl *rapl, const char *root) {
    char pattern[PATH_MAX];
    snprintf(pattern, sizeof pattern, "%s/sys/class/powercap/intel-rapl:*", root);
    if (glob(pattern, 0, NULL, &rapl->zones))
        return false;
    rapl->counters = hs_calloc(rapl->zones.gl_pathc, sizeof *rapl->counters);
    for (char **folder = rapl->zones.gl_pathv; *folder; folder++) {
        if (!hs_proc_has(*folder, "name", "package") && !hs_proc_has(*folder, "name", "dram"))
            continue;
        const counter found = {*folder, hs_proc_number(*folder, "max_energy_range_uj", ""),
                               hs_proc_number(*folder, "energy_uj", "")};
        if (isnan(found.range + found.last))
            return false;
        rapl->counters[rapl->count++] = found;
    }
    return rapl->count > 0;
}

static void release(hs_rapl *rapl) {
    globfree(&rapl->zones);
    free(rapl->counters);
    free(rapl);
}

hs_rapl *hs_rapl_start(const char *root, double period) {
    hs_rapl *rapl = hs_calloc(1, sizeof *rapl);
    *rapl = (hs_rapl){
        .period = period, .lock = PTHREAD_MUTEX_INITIALIZER, .wake = PTHREAD_COND_INITIALIZER};
    if (find_counters(rapl, root) && !pthread_create(&rapl->reader, NULL, read_until_stopped, rapl))
        return rapl;
    release(rapl);
    return NULL;
}

double hs_rapl_joules(hs_rapl *rapl) {
    pthread_mutex_lock(&rapl->lock);
    read_counters(rapl);
    const double joules = rapl->microjoules / 1e6;
    pthread_mutex_unlock(&rapl->lock);
    return joules;
}

void hs_rapl_free(hs_rapl *rapl) {
    if (!rapl)
        return;
    pthread_mutex_lock(&rapl->lock);
    rapl->stop = true;
    pthread_cond_signal(&rapl->wake);
    pthread_mutex_unlock(&rapl->lock);
    pthread_join(rapl->reader, NULL);
    release(rapl);
}
