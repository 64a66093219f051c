// What a driver sees of the job: its ranks, and the workers that it starts on them. A build
// without MPI is a job of one rank.
#pragma once

#include "comm/comm.h"

// ---- Ranks. Only a process's first thread calls these; all from hs_job_broadcast on are
// collective.

// Also makes hs_die end every rank. `threaded` says that this driver will start threads.
void hs_job_start(int *argc, char ***argv, bool threaded);
void hs_job_end(void);

int hs_job_rank(void);
int hs_job_ranks(void);
int hs_job_node_rank(void);
int hs_job_node_ranks(void);
int hs_job_threads(void);         // that each rank will run; 1 unless threaded
const char *hs_job_library(void); // the MPI library's name and version, or NULL
bool hs_job_simulated(void);
double hs_clock(void); // seconds, monotonic; simulated time in a simulated job

void hs_job_broadcast(void *bytes, size_t count); // from rank 0

// The ranks of this node that give the same `id`, of up to 63 characters.
int hs_job_ranks_sharing(const char *id);

// Which GPU to take, modulo their number: this rank's place among those of its node that see the
// same GPUs. A launcher may show different ones to different ranks.
int hs_job_gpu_turn(void);

// Keeps a rank of one thread to those of its CPUs that are near its GPU, if it has any and that
// crowds no rank.
void hs_job_approach_gpu(const char *bus_id);

// True if `ok` on all ranks. Otherwise every rank gets the error of the lowest one that failed.
bool hs_job_agree(bool ok, hs_error *error);

// ---- The programming model

typedef enum {
    HS_HALO_P2P,
    HS_HALO_NEIGHBOR,
    HS_HALO_RMA,
    HS_HALO_SHM,
    HS_HALO_NCCL
} hs_halo_variant;
typedef enum { HS_THREADING_SPMD, HS_THREADING_LOOP } hs_threading;
typedef enum { HS_SHARING_REPLICATE, HS_SHARING_WINDOW } hs_sharing;
typedef enum { HS_TOUCH_OWNER, HS_TOUCH_SERIAL } hs_first_touch;
typedef enum { HS_BUFFERS_AUTO, HS_BUFFERS_HOST, HS_BUFFERS_DEVICE } hs_gpu_buffers;

// Names as users type them, indexed by the enums and ended by NULL.
extern const char *const hs_halo_names[];
extern const char *const hs_threading_names[];
extern const char *const hs_sharing_names[];
extern const char *const hs_first_touch_names[];
extern const char *const hs_gpu_buffers_names[];

typedef struct {
    hs_halo_variant halo;
    hs_threading threading;
    hs_sharing sharing;
    hs_first_touch first_touch;
    bool huge_pages;
    hs_gpu_buffers gpu_buffers;
    bool same_gpu; // for all threads; otherwise they take the visible ones in turn
} hs_model;

// Refuses by name what a GPU or a simulated job cannot do, and settles HS_BUFFERS_AUTO.
bool hs_model_settle(hs_model *model, bool on_device, hs_error *error);

// Collective, once each rank has opened its kernels: starts NCCL if the model needs it.
bool hs_model_open(const hs_model *model, hs_error *error);

// The boxes to cut the mesh into: one per thread, or one per rank with HS_THREADING_LOOP.
int hs_model_workers(const hs_model *model);

// The host memory that the long-range exchange holds on a node, for a mesh of so many cells.
double hs_model_allgather_bytes(const hs_model *model, double cells, int node_ranks);

// ---- Workers

typedef void hs_worker_main(hs_comm *comm, void *context);

// Collective. Calls `main` once per worker and returns when this rank's have all returned.
// Worker 0 is rank 0's first thread.
void hs_job_run(const hs_model *model, const hs_partition *partition, const hs_kernels *kernels,
                hs_worker_main *main, void *context);

void hs_comm_barrier(hs_comm *comm);

// The bus id of the GPU of a worker that is one of several threads; otherwise NULL.
const char *hs_comm_own_gpu(const hs_comm *comm);

// A team is the workers of one rank. Member 0 is the thread that may call MPI and HDF5.
int hs_team_member(const hs_comm *comm);
int hs_team_size(const hs_comm *comm);
void hs_team_barrier(hs_comm *comm);

// Collective over the team: each member's pointer, by member. It is valid until the next call,
// or until a halo or a whole field is created or the placement collected.
void *const *hs_team_share(hs_comm *comm, void *pointer);
