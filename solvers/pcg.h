// Textbook preconditioned CG, around a preconditioner in double or in single precision.
#pragma once

#include "solvers/stopping.h"

// Returns z = M⁻¹r, and adds r·z to the region's sum.
typedef const void *hs_precondition(hs_worker *worker, void *context, hs_region region, void *r);

typedef struct {
    hs_precondition *precondition; // NULL for M = I
    void *context;
    double *p, *ap; // ap only in double precision
    float *narrow;  // r, only in single precision
} hs_pcg;

// Bytes per cell and iteration outside the preconditioner.
enum { HS_PCG_TRAFFIC = 96, HS_PCG_SINGLE_TRAFFIC = 88 };

hs_pcg *hs_pcg_create(hs_worker *worker, bool single, hs_precondition *precondition, void *context);

// Has the form of hs_solver's `solve`.
hs_progress hs_pcg_solve(hs_worker *worker, void *pcg, const hs_goal *goal);
