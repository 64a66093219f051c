// A run as JSON; docs/record.md describes it. The caller frees the texts.
#pragma once

#include "io/report.h"

// Whether a record may be written to `path`. Changes no file.
bool hs_record_check(const char *path, hs_error *error);

bool hs_record_write(const char *path, const hs_report *report, hs_error *error);

// The problem, the method, the grid and an estimate of the bytes needed, known before a run.
char *hs_record_plan(const hs_report *report, double memory);

// A history to and from a checkpoint, which holds the step itself. Files of version 0.2 and
// before have the tolerance only in their `settings`.
char *hs_history_text(const hs_history *history);
bool hs_history_parse(const char *json, const char *settings, hs_history *history);
