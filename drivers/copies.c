#include "drivers/copies.h"

#include <stdbool.h>
#include <stdlib.h>

// A launcher may run inside a Slurm step, so Slurm's variables come last.
static const struct {
    const char *count, *index;
    bool from_srun;
} launchers[] = {
    {"OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK", false},
    {"PALS_LOCAL_SIZE", "PALS_RANKID", false}, // Cray's, which counts only this node's
    {"PMI_SIZE", "PMI_RANK", true},
    {"SLURM_STEP_NUM_TASKS", "SLURM_PROCID", true},
};

hs_copies hs_launched_copies(void) {
    // The shell of `srun -n 8 --pty bash` has the step's variables, but what it starts runs once.
    const bool srun_shell = getenv("SLURM_PTY_PORT") && !getenv("MPI_LOCALRANKID");
    for (size_t k = 0; k < sizeof launchers / sizeof *launchers; k++) {
        const char *count = getenv(launchers[k].count), *index = getenv(launchers[k].index);
        if (count && index && !(srun_shell && launchers[k].from_srun))
            return (hs_copies){strtol(count, NULL, 10), strtol(index, NULL, 10)};
    }
    return (hs_copies){1, 0};
}
