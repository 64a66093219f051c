#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static void (*end_job)(hs_exit status);

bool hs_fail(hs_error *error, hs_exit status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    error->status = status;
    return false;
}

void hs_die(const char *format, ...) {
    hs_error error;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error.message, sizeof error.message, format, arguments);
    va_end(arguments);
    fprintf(stderr, "heatscale: %s\n", error.message);
    fflush(NULL);
    if (end_job)
        end_job(HS_EXIT_MACHINE);
    _Exit(HS_EXIT_MACHINE);
}

void hs_on_death(void (*abort_job)(hs_exit status)) {
    end_job = abort_job;
}

void *hs_calloc(size_t count, size_t size) {
    void *memory = calloc(count ? count : 1, size);
    if (!memory)
        hs_die("out of memory: %zu items of %zu bytes", count, size);
    return memory;
}
