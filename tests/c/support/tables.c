#include "tests/c/support/tables.h"

const hs_kernels *required_only(const hs_kernels *kernels) {
    static hs_kernels table;
    hs_error error;
    table = *kernels;
    table.name = "required";
#define REMOVE(name) table.name = NULL;
    HS_FUSED_OPERATIONS(REMOVE)
    REMOVE(cg_advance)
    if (!hs_kernels_complete(&table, &error))
        hs_die("%s", error.message);
    return &table;
}
