#include "comm/device/nccl.h"

#include "machine/library.h"

// As in nccl.h since version 2.0. Each call returns 0 on success.
enum { NCCL_BYTE = 0, NCCL_DOUBLE = 8, NCCL_SUM = 0 };

typedef struct {
    char bytes[128];
} unique_id;

enum { LEAST_VERSION = 21400 }; // 2.14

static struct {
    void *communicators[2], *communicator; // for plain calls and for recordings; the one in use
    int (*version)(int *version);
    const char *(*error_text)(int status);
    int (*new_id)(unique_id *id);
    int (*join)(void **communicator, int ranks, unique_id id, int rank);
    int (*leave)(void *communicator);
    int (*group_start)(void), (*group_end)(void);
    int (*send)(const void *from, size_t count, int type, int rank, void *communicator,
                void *stream);
    int (*receive)(void *to, size_t count, int type, int rank, void *communicator, void *stream);
    int (*all_reduce)(const void *from, void *to, size_t count, int type, int operation,
                      void *communicator, void *stream);
} nccl;

static bool load(hs_error *error) {
    void *library = dlopen("libnccl.so.2", RTLD_NOW);
    int version = 0;
    if (!library)
        return hs_fail(error, HS_EXIT_MACHINE, "--halo nccl needs NCCL on the library path: %s",
                       dlerror());
    return (HS_LOAD(nccl.version, library, "ncclGetVersion") && !nccl.version(&version) &&
            version >= LEAST_VERSION && HS_LOAD(nccl.error_text, library, "ncclGetErrorString") &&
            HS_LOAD(nccl.new_id, library, "ncclGetUniqueId") &&
            HS_LOAD(nccl.join, library, "ncclCommInitRank") &&
            HS_LOAD(nccl.leave, library, "ncclCommDestroy") &&
            HS_LOAD(nccl.group_start, library, "ncclGroupStart") &&
            HS_LOAD(nccl.group_end, library, "ncclGroupEnd") &&
            HS_LOAD(nccl.send, library, "ncclSend") && HS_LOAD(nccl.receive, library, "ncclRecv") &&
            HS_LOAD(nccl.all_reduce, library, "ncclAllReduce")) ||
           hs_fail(error, HS_EXIT_MACHINE, "--halo nccl needs NCCL 2.14 or later");
}

static bool all_started(int status, hs_error *error) {
    return hs_job_agree(status == 0 ||
                            hs_fail(error, HS_EXIT_MACHINE,
                                    "NCCL cannot start, and needs a GPU for each rank: %s",
                                    nccl.error_text(status)),
                        error);
}

static bool start(void **communicator, hs_error *error) {
    unique_id id = {0};
    if (!all_started(hs_job_rank() == 0 ? nccl.new_id(&id) : 0, error))
        return false;
    hs_job_broadcast(&id, sizeof id);
    return all_started(nccl.join(communicator, hs_job_ranks(), id, hs_job_rank()), error);
}

bool hs_nccl_open(hs_error *error) {
    if (nccl.communicator)
        return true;
    if (!hs_job_agree(load(error), error) || !start(&nccl.communicators[0], error) ||
        !start(&nccl.communicators[1], error))
        return false;
    hs_nccl_for_recording(false);
    return true;
}

void hs_nccl_for_recording(bool recording) {
    nccl.communicator = nccl.communicators[recording];
}

static void check(int status) {
    if (status != 0)
        hs_die("NCCL failed: %s", nccl.error_text(status));
}

void hs_nccl_close(void) {
    for (int n = 0; n < 2 && nccl.communicator; n++)
        check(nccl.leave(nccl.communicators[n]));
    nccl.communicator = NULL;
}

void hs_nccl_exchange(const hs_traffic *out, const hs_traffic *in, void *stream) {
    check(nccl.group_start());
    for (const hs_message *at = in->messages; at < in->messages + in->count; at++)
        check(nccl.receive(in->buffer + at->offset, at->bytes, NCCL_BYTE, at->rank,
                           nccl.communicator, stream));
    for (const hs_message *at = out->messages; at < out->messages + out->count; at++)
        check(nccl.send(out->buffer + at->offset, at->bytes, NCCL_BYTE, at->rank, nccl.communicator,
                        stream));
    check(nccl.group_end());
}

void hs_nccl_sum(double *values, int count, void *stream) {
    check(nccl.all_reduce(values, values, (size_t)count, NCCL_DOUBLE, NCCL_SUM, nccl.communicator,
                          stream));
}
