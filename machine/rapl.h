// The energy that a node's CPU packages and their memory take, from Linux's powercap counters.
#pragma once

typedef struct hs_rapl hs_rapl;

// Starts to count. NULL if there are no counters or some cannot be read, which by default only
// root may. /sys lies under `root`. A counter wraps within minutes, so a sleeping thread reads
// them all every `period` seconds.
hs_rapl *hs_rapl_start(const char *root, double period);

// Joules since the start.
double hs_rapl_joules(hs_rapl *rapl);
void hs_rapl_free(hs_rapl *rapl);
