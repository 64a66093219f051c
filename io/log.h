// What a run tells its user, in the log file and on the console. Only worker 0 calls these.
#pragma once

#include "io/config.h"
#include "io/result.h"

#include <stdio.h>

typedef struct {
    const char *path;
    FILE *file;      // NULL if there is no log file
    FILE *out, *err; // the console; NULL where the log or the record already goes there
    bool progress;   // `err` is a terminal, and shows one line that each step rewrites
    double progress_shown, solve_time;
    bool failed;
    hs_error failure;
} hs_log;

// Whether a log may be written to `path`. Changes no file.
bool hs_log_check(const char *path, hs_error *error);

// Replaces the file at `path`, or adds to it in a restart. Both paths may be NULL.
bool hs_log_open(hs_log *log, const char *path, const char *record_path, const hs_config *config,
                 hs_error *error);

// Whether the log shows step `number` of a run that began after step `before`: its first 10,000,
// and then those with at most two digits besides trailing zeros. Summaries are counted likewise.
bool hs_log_shows(int64_t number, int64_t before);

void hs_log_header(hs_log *log, const hs_config *config, const hs_result *result);
void hs_log_step(hs_log *log, const hs_config *config, const hs_result *result,
                 bool shown); // the latest
void hs_log_summary(hs_log *log, const hs_config *config, const hs_result *result);
void hs_log_result(hs_log *log, const hs_config *config, const hs_result *result);

// Both fail if a write to the file has.
bool hs_log_flush(hs_log *log, hs_error *error);
bool hs_log_close(hs_log *log, hs_error *error);

// Writes to the file, and to `console` unless that is NULL.
void hs_log_print(hs_log *log, FILE *console, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
