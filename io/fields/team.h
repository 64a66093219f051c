// Fields move between a file and a rank's workers in pieces of bounded size. The team's first
// member moves them all, while the others wait.
#pragma once

#include "base/pieces.h"
#include "solvers/simulation.h"

enum { HS_PIECE_CELLS = 1 << 19 };

typedef struct {
    int size;
    void *const *simulations; // by member
} hs_fields_team;

typedef bool hs_team_task(hs_fields_team team, void *context, hs_error *error);

// Collective over workers. Runs `task` on each rank's first member, and gives every worker the
// verdict of hs_job_agree.
bool hs_fields_delegate(hs_comm *comm, const hs_simulation *simulation, hs_team_task *task,
                        void *context, hs_error *error);
