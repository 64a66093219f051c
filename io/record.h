// A run as JSON; docs/record.md describes it. The caller frees the texts.
#pragma once

#include "io/config.h"
#include "io/result.h"

// Whether a record may be written to `path`. Changes no file.
bool hs_record_check(const char *path, hs_error *error);

bool hs_record_write(const char *path, const hs_config *config, const hs_result *result,
                     hs_error *error);

// The problem, the method, the grid and an estimate of the bytes needed, known before a run.
char *hs_record_plan(const hs_config *config, double memory);
