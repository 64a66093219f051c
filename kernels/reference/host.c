// The portable kernels as plain loops on the calling thread: `--kernels reference`.
#include "kernels/cpu/cpu.h"
#include "kernels/reference/portable.h"
#include "kernels/reference/walk.h"

void hs_launch_on_host(const hs_launch *it) {
    const hs_arguments args = hs_share_out(it, false, 1);
    const hs_operands fields = it->fields;
    double sums[HS_KERNEL_SUMS] = {0};
    if (args.dims == 2)
        hs_walk(&args, &fields, (hs_thread){.dims = 2, .sums = sums});
    else
        hs_walk(&args, &fields, (hs_thread){.dims = 3, .sums = sums});
    for (int n = 0; n < it->sum_count; n++)
        it->sums[n] += sums[n];
}

const hs_kernels *hs_reference_kernels(hs_error *error) {
    static hs_kernels table;
    table = (hs_kernels){"reference", hs_reference_tuning, .launch = hs_launch_on_host};
    hs_cpu_install_memory(&table);
    hs_install_portable(&table);
    return hs_kernels_complete(&table, error);
}
