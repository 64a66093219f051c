// The non-blocking sum of a simulated job. SimGrid's MPI_Iallreduce has every rank send to every
// other, which no real library does. This is recursive doubling, and as in a real library it moves
// on only while the rank is inside MPI. Ranks beyond the greatest power of two hand their values to
// a partner first, and get the result from it last.
#include "comm/mpi/session.h"

#include <string.h>

enum { NOBODY = -1, MOST_STAGES = 34 };

typedef struct {
    int to, from;
    bool replaces; // what arrives is the result, not a term
    double sent[HS_MAX_REDUCED + 1], received[HS_MAX_REDUCED + 1];
    MPI_Request send, receive;
} stage;

static struct {
    double *values;
    int count;
    stage stages[MOST_STAGES];
    int at, end;
} sum;

static void add_stage(int to, int from, bool replaces) {
    stage *next = &sum.stages[sum.end++];
    *next = (stage){to, from, replaces, .send = MPI_REQUEST_NULL, .receive = MPI_REQUEST_NULL};
    if (from != NOBODY)
        MPI_Irecv(next->received, sum.count, MPI_DOUBLE, from, HS_TAG_BUTTERFLY,
                  hs_mpi_comm(HS_JOB), &next->receive);
}

static void open_stage(void) {
    stage *now = &sum.stages[sum.at];
    if (sum.at == sum.end || now->to == NOBODY)
        return;
    memcpy(now->sent, sum.values, (size_t)sum.count * sizeof(double));
    MPI_Isend(now->sent, sum.count, MPI_DOUBLE, now->to, HS_TAG_BUTTERFLY, hs_mpi_comm(HS_JOB),
              &now->send);
}

static void close_stage(void) {
    const stage *now = &sum.stages[sum.at++];
    for (int n = 0; n < sum.count && now->from != NOBODY; n++)
        sum.values[n] = now->received[n] + (now->replaces ? 0 : sum.values[n]);
    open_stage();
}

void hs_butterfly_begin(double *values, int count) {
    int rank, ranks, core = 1;
    MPI_Comm_rank(hs_mpi_comm(HS_JOB), &rank);
    MPI_Comm_size(hs_mpi_comm(HS_JOB), &ranks);
    while (core * 2 <= ranks)
        core *= 2;
    sum.values = values;
    sum.count = count;
    sum.at = sum.end = 0;
    if (rank >= core) {
        add_stage(rank - core, rank - core, true);
    } else {
        if (rank + core < ranks)
            add_stage(NOBODY, rank + core, false);
        for (int bit = 1; bit < core; bit *= 2)
            add_stage(rank ^ bit, rank ^ bit, false);
        if (rank + core < ranks)
            add_stage(rank + core, NOBODY, false);
    }
    open_stage();
}

bool hs_butterfly_test(void) {
    while (sum.at < sum.end && hs_mpi_test(1, &sum.stages[sum.at].receive))
        close_stage();
    return sum.at == sum.end;
}

bool hs_butterfly_until(MPI_Request *other) {
    while (sum.at < sum.end) {
        MPI_Request *receive = &sum.stages[sum.at].receive;
        if (*receive != MPI_REQUEST_NULL) {
            MPI_Request both[] = {*receive, *other};
            int first;
            MPI_Waitany(2, both, &first, MPI_STATUS_IGNORE);
            *receive = both[0];
            *other = both[1];
            if (first == 1)
                return true;
        }
        close_stage();
    }
    return false;
}

void hs_butterfly_wait(void) {
    MPI_Request nothing = MPI_REQUEST_NULL;
    hs_butterfly_until(&nothing);
    for (int n = 0; n < sum.end; n++)
        MPI_Wait(&sum.stages[n].send, MPI_STATUS_IGNORE);
}
