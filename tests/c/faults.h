// Faults planted in communication, by wrapping comm/'s functions at link time.
#pragma once

// From now on, in this process. HEATSCALE_FAULT gives the first. With NULL there is none.
//     dead:K       from round K on, no halo is unpacked
//     stale:K      in round K, worker 0 sends one message as its buffer last held it
//     skip:K       in round K, one message from worker 0 is not unpacked
//     short:K      from round K on, each message is unpacked as if its rows were a cell shorter
//     swap:K       from round K on, a worker's messages to two neighbours change places
//     omit:K       from its K-th sum on, worker 1 is left out
//     omit-once:K  the same in that sum alone
//     omit-on-device:K  the same in the K-th sum that the devices add up themselves
void plant_fault(const char *text);
