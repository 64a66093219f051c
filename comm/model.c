#include "comm/device/nccl.h"
#include "comm/ranks.h"
#include "kernels/streams.h"

#include <stdio.h>

const char *const hs_halo_names[] = {"p2p", "neighbor", "rma", "shm", "nccl", NULL};
const char *const hs_threading_names[] = {"spmd", "loop", NULL};
const char *const hs_sharing_names[] = {"replicate", "window", NULL};
const char *const hs_first_touch_names[] = {"owner", "serial", NULL};
const char *const hs_gpu_buffers_names[] = {"auto", "host", "device", NULL};

static bool settle_threads(hs_model *model, hs_error *error) {
    if (model->threading == HS_THREADING_LOOP)
        return hs_fail(error, HS_EXIT_INPUT, "--threading loop does not work on a GPU: use spmd");
    if (hs_job_threads() == 1)
        return true;
    if (hs_job_threads() > HS_MAX_PEERS || hs_job_ranks() > 1)
        return hs_fail(error, HS_EXIT_INPUT, "GPUs take at most %d threads, all in one process",
                       HS_MAX_PEERS);
    model->gpu_buffers = HS_BUFFERS_DEVICE;
    return true;
}

static bool settle_buffers(hs_model *model, hs_error *error) {
    const char *halo = hs_halo_names[model->halo];
    if (model->halo == HS_HALO_RMA || model->halo == HS_HALO_SHM)
        return hs_fail(error, HS_EXIT_INPUT,
                       "--halo %s does not work on a GPU: use p2p, neighbor or nccl", halo);
    if (model->halo == HS_HALO_NCCL) {
        model->gpu_buffers = HS_BUFFERS_DEVICE;
        return true;
    }
    if (model->gpu_buffers == HS_BUFFERS_DEVICE && model->halo != HS_HALO_P2P)
        return hs_fail(error, HS_EXIT_INPUT,
                       "--halo %s does not work with --gpu-buffers device: use p2p", halo);

    // Libraries answer wrongly in both directions, so the user has the last word.
    const hs_ranks *job = hs_job();
    const bool claimed = job->net && job->net->takes_device_buffers();
    if (model->gpu_buffers == HS_BUFFERS_AUTO)
        model->gpu_buffers =
            claimed && model->halo == HS_HALO_P2P ? HS_BUFFERS_DEVICE : HS_BUFFERS_HOST;
    else if (model->gpu_buffers == HS_BUFFERS_DEVICE && !claimed && job->ranks > 1 && !job->rank)
        fputs("heatscale: this MPI does not say that it takes device buffers; if the run crashes, "
              "use --gpu-buffers host\n",
              stderr);
    return true;
}

bool hs_model_settle(hs_model *model, bool on_device, hs_error *error) {
    if (model->halo == HS_HALO_NCCL && (!on_device || model->gpu_buffers == HS_BUFFERS_HOST))
        return hs_fail(error, HS_EXIT_INPUT,
                       "--halo nccl works only with heatscale-cuda, and from device buffers");
    if (on_device)
        return settle_threads(model, error) && settle_buffers(model, error);
    model->gpu_buffers = HS_BUFFERS_HOST; // job scripts pass --staging-buffer to every TeaLeaf
    return true;
}

bool hs_model_open(const hs_model *model, hs_error *error) {
    return model->halo != HS_HALO_NCCL || hs_job_ranks() == 1 || hs_nccl_open(error);
}

int hs_model_workers(const hs_model *model) {
    return hs_job_ranks() * (model->threading == HS_THREADING_LOOP ? 1 : hs_job_threads());
}

double hs_model_allgather_bytes(const hs_model *model, double cells, int node_ranks) {
    const int copies = model->sharing == HS_SHARING_WINDOW ? 1 : node_ranks;
    return cells * (double)sizeof(double) * copies;
}
