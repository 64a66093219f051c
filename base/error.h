// Errors that reach the user.
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef enum {
    HS_EXIT_OK = 0,
    HS_EXIT_UNSOLVED = 1,
    HS_EXIT_INPUT = 2,
    HS_EXIT_MACHINE = 3,
    HS_EXIT_INTERRUPTED = 4,
} hs_exit;

typedef struct {
    hs_exit status;
    char message[1024];
} hs_error;

// Fills in `error` and returns false, so that a check can end with `return hs_fail(...)`.
bool hs_fail(hs_error *error, hs_exit status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

// A machine fault that the other workers cannot be told of: prints it and ends the whole job.
void hs_die(const char *format, ...) __attribute__((format(printf, 1, 2), noreturn));

// How hs_die ends the job. The default ends this process alone.
void hs_on_death(void (*abort_job)(hs_exit status));

// calloc, or hs_die.
void *hs_calloc(size_t count, size_t size) __attribute__((malloc, returns_nonnull));
