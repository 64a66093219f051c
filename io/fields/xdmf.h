// The XDMF file that presents a field file to ParaView and VisIt as a time series.
#pragma once

#include "io/fields/file.h"

// Replaces `path`, which lies beside the field file.
bool hs_xdmf_write(const char *path, const hs_fields_file *file, hs_error *error);
