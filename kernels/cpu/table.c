// Picks the instruction set when the program runs, since login and compute nodes differ.
#include "kernels/cpu/cpu.h"
#include "kernels/reference/portable.h"

#include <string.h>

#define DEFINE_ISA(isa)                                                                            \
    static void relax_##isa(const hs_region *at, const hs_stencil *A, const hs_relaxation *how) {  \
        (A->single ? hs_relax_single_##isa : hs_relax_double_##isa)(at, A, how);                   \
    }                                                                                              \
    static void install_##isa(hs_kernels *table) {                                                 \
        hs_install_pointwise_##isa(table);                                                         \
        hs_install_operator_##isa(table);                                                          \
        hs_install_precondition_##isa(table);                                                      \
        hs_install_cg_##isa(table);                                                                \
        hs_install_pcg_##isa(table);                                                               \
        hs_install_sstep_##isa(table);                                                             \
        hs_install_weighted_##isa(table);                                                          \
        table->relax = relax_##isa;                                                                \
    }

DEFINE_ISA(baseline)
#if defined(__x86_64__) && !defined(HS_BASELINE_ONLY)
#define WIDER_SETS
DEFINE_ISA(avx2)
DEFINE_ISA(avx512)
#endif

// Each instruction set gives its own `lanes`. A CPU has little message time to hide, and its short
// rows are slow, so a deep halo is overlapped only on a large tile.
const hs_tuning hs_cpu_tuning = {.lanes = 4,
                                 .best_steps = {8, 6},
                                 .max_steps = {12, 8},
                                 .best_block = {8, 4},
                                 .max_block = {HS_MAX_BLOCK, HS_MAX_BLOCK},
                                 .interior_per_layer = {128, 32, 32},
                                 .least_extent = {32, 8},
                                 .cg_in_place = true,
                                 .cg_can_keep = true,
                                 .cg_ghosts = 1,
                                 .mixed_pcg_bytes = 68};

typedef struct {
    const char *name;
    bool supported;
    void (*install)(hs_kernels *table);
} instruction_set;

const hs_kernels *hs_cpu_kernels(const char *isa, hs_error *error) {
    const instruction_set sets[] = {
#ifdef WIDER_SETS
        {"avx512",
         __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
             __builtin_cpu_supports("avx512dq"),
         install_avx512},
        {"avx2", __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"), install_avx2},
#endif
        {"baseline", true, install_baseline},
    };
    static hs_kernels tables[sizeof sets / sizeof *sets];

    for (size_t n = 0; n < sizeof sets / sizeof *sets; n++) {
        if (!sets[n].supported || (isa && strcmp(isa, sets[n].name) != 0))
            continue;
        tables[n] = (hs_kernels){sets[n].name, hs_cpu_tuning, .cache_bytes = hs_cpu_cache};
        hs_cpu_install_memory(&tables[n]);
        hs_cpu_install_scalar(&tables[n]);
        tables[n].launch = hs_launch_on_host;
        hs_install_portable_weighted(&tables[n]);
        sets[n].install(&tables[n]);
        return hs_kernels_complete(&tables[n], error);
    }
    hs_fail(error, HS_EXIT_MACHINE, "this CPU cannot run the instruction set %s", isa);
    return NULL;
}
