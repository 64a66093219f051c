// Published values of U, from configs/answers.json.
#pragma once

#include "solvers/problem.h"

typedef struct {
    double U;        // for the whole mesh, mirroring included
    double accuracy; // U's greatest relative error; 0 if too small to matter
    int number;      // TeaLeaf's `test_problem`, or 0
} hs_answer;

// Finds the answer by the physics: mesh, domain, states, time step and step count.
bool hs_answer_find(const hs_problem *problem, int64_t steps, hs_answer *answer);

// Finds it by mesh and step count alone, in a user's table with lines of `Nx Ny steps U`,
// or of `Nx Ny Nz steps U` for 3D. answer->U is NaN if no line matches. Messages call the table
// `name`.
bool hs_answer_from_table(const char *name, const char *text, const hs_problem *problem,
                          int64_t steps, hs_answer *answer, hs_error *error);
