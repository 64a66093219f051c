// The lines of TeaLeaf's logs that job scripts search for, in the style of the deck's dialect.
#pragma once

#include "io/log.h"

typedef struct {
    void (*step)(hs_log *log, const hs_config *config, const hs_result *result,
                 const hs_timed_step *step);
    void (*verdict)(hs_log *log, const hs_config *config, const hs_result *result);
} hs_log_style;

extern const hs_log_style hs_log_styles[]; // by hs_dialect
