// What make writes into each binary; see mk/describe-build.
#pragma once

#include <stdbool.h>

extern const char hs_build_version[];
extern const char hs_build_commit[];
extern const char hs_build_compiler[];
extern const char hs_build_flags[];
extern const bool hs_build_debug;

// The file of published answers in configs/.
extern const char hs_answers_text[];
