// What a back end may add so that several devices work together with little or no help from the
// host. Only comm/ and solvers/overlap.c use it. Without it a device packs box by box, in one
// stream, for MPI.
//
// A recording replays the same arguments, so whatever changes from round to round is counted in
// field memory.
#pragma once

#include "base/hash.h"
#include "kernels/gpu.h"

enum { HS_MAX_PEERS = 64, HS_MAX_TERMS = 64, HS_MAX_SHIPPED_FIELDS = 4 };

// What a halo message ends in.
HS_INLINE uint64_t hs_stamp(uint32_t round, int sender, int receiver) {
    return hs_hash(hs_hash(round, (uint64_t)sender), (uint64_t)receiver);
}

// Each worker adds this to sum `number` as one more value. The total is exact, and is wrong if a
// worker is left out, counted twice or late.
HS_INLINE double hs_check_term(uint32_t number, int worker) {
    return (worker + 1.0) * (number % 1021 + 1);
}

HS_INLINE double hs_check_total(uint32_t number, int workers) {
    return hs_check_term(number, workers - 1) * (workers + 1) / 2;
}

// What a device has noted of its own communication. It lies in field memory.
typedef struct {
    uint64_t pack, halo_wait, reduction; // nanoseconds
    uint64_t idle_since;                 // as set by `mark`, or 0
    int stale_from;                      // 1 + the sender of a message with a wrong stamp, or 0
    int wrong_sums;
    int gave_up;          // on a signal, and so waits for none again
    unsigned arrivals[2]; // for the back end
} hs_ledger;

// The cells that one worker sends to another: each field's in turn, x fastest.
typedef struct {
    hs_box box;       // may be empty
    char *buffers[2]; // for even and for odd rounds
    size_t stamp_at;  // the stamp's offset in a buffer
    bool stamped;
    int sender, receiver;
    uint32_t *signal; // the last round that has been packed; NULL if a library carries the parcel
} hs_parcel;

// All that a worker sends, or receives, in one exchange.
typedef struct {
    const hs_tile *tile;
    size_t cell_bytes;
    int field_count; // 0 if only stamps travel
    void *const *fields;
    const hs_parcel *parcels;
    int count;
    uint32_t *rounds; // so far
    hs_ledger *ledger;
    bool marked; // for unpacking: the time since the ledger's `idle_since` was spent waiting
} hs_shipment;

// One worker's terms of a sum, as one worker holds them. Rounds alternate if there are peers.
typedef struct {
    double terms[2][HS_MAX_TERMS];
    uint32_t signal;
} hs_sum_slot;

// A sum of `values` and a check term, in two phases:
//   post:    writes the terms to slot `peer` of each peer's board, and signals there
//   collect: awaits all slots of its own board and adds them in order; NaN if the check fails
// With one peer, a library adds up terms[0] of all workers between the two.
typedef struct {
    bool post, collect;
    double *values;
    int count;
    int worker, workers;
    int peer, peers;
    hs_sum_slot *boards[HS_MAX_PEERS];
    uint32_t *rounds; // collected so far
    hs_ledger *ledger;
} hs_shared_sum;

// Of the calling thread, so far.
typedef struct {
    int64_t kernels;  // that have run, in recordings too; a library's call counts as one
    int64_t launches; // by the host; a replay counts as one
    int64_t waits;
} hs_tally;

struct hs_streams {
    // Gives thread `peer` of `peers` a stream on its device, whose memory the others can then
    // address. Thread 0 has opened the table; the others take the next devices, or the `same`.
    // Returns whether the threads' recordings can run side by side, and so wait for each other.
    bool (*attach)(int peer, int peers, bool same, hs_gpu *gpu);
    void (*detach)(int peer);

    // After `fork`, operations go to a second stream, behind all earlier ones. After `resume` they
    // go to the first again, which is all that `wait` then waits for. `join` resumes, and puts
    // later operations behind both streams. Only thread 0 has a second stream.
    void (*fork)(void);
    void (*resume)(void);
    void (*join)(void);
    void *(*handle)(void); // the stream, for a library to add one call to

    // Says that, until the next call, each operation on parts[0] will be repeated with the same
    // arguments on the other parts, none of them empty, so that one launch may do for all.
    void (*group)(const hs_region *parts, int count);

    // One round. Packing raises the parcels' signals and unpacking waits for them, on the device.
    void (*pack)(const hs_shipment *shipment);
    void (*unpack)(const hs_shipment *shipment);
    void (*sum)(const hs_shared_sum *sum);
    void (*mark)(hs_ledger *ledger);

    hs_tally (*tally)(void);
};
