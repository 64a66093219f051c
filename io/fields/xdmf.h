// The XDMF file that presents a field file to ParaView and VisIt as a time series.
#pragma once

#include "io/fields/file.h"
#include "io/file.h"

// Tells heatscale's own from the user's.
extern const hs_file_kind hs_xdmf_kind;

// Replaces `path`, which lies beside the field file.
bool hs_xdmf_write(const char *path, const hs_fields_file *file, hs_error *error);
