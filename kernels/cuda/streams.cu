// Each thread's streams: the order of operations in them, and their recordings, which are graphs.
#include "kernels/cuda/runtime.cuh"

namespace hs_cuda {

void launch_held_back(void) {
    if (void (*held_back)(void) = context.held_back) {
        context.held_back = NULL;
        held_back();
    }
}

static void follow(cudaStream_t later, cudaStream_t earlier) {
    CHECK(cudaEventRecord(context.event, earlier));
    CHECK(cudaStreamWaitEvent(later, context.event));
    context.follows_kernel = false;
}

// The second stream joins in only once it has work.
cudaStream_t stream(void) {
    launch_held_back();
    if (context.aside && !context.forked) {
        follow(context.second_stream, context.stream);
        context.forked = true;
    }
    return context.aside ? context.second_stream : context.stream;
}

void wait(void) {
    CHECK(cudaStreamSynchronize(stream()));
    context.tally.waits++;
}

static bool is_busy(cudaStream_t queue) {
    const cudaError_t status = cudaStreamQuery(queue);
    if (status != cudaErrorNotReady)
        check(status, "cudaStreamQuery");
    return status == cudaErrorNotReady;
}

static bool busy(void) {
    return is_busy(stream()) || (context.forked && is_busy(context.second_stream));
}

static void resume(void) {
    launch_held_back();
    context.follows_kernel &= !context.forked;
    context.aside = false;
}

static void join(void) {
    resume();
    if (context.forked)
        follow(context.stream, context.second_stream);
    context.forked = false;
}

static void fork(void) {
    join();
    context.aside = true;
}

static void *handle(void) {
    const cudaStream_t queue = stream();
    context.follows_kernel = false;
    count_launch(1);
    return queue;
}

static void group(const hs_region *parts, int count) {
    context.group = {parts, count};
}

static hs_tally tally(void) {
    return context.tally;
}

// ---- Recordings

struct graph {
    cudaGraphExec_t runnable;
    int64_t kernels;
};

static void record(void) {
    CHECK(cudaStreamBeginCapture(stream(), cudaStreamCaptureModeThreadLocal));
    context.recording = true;
    context.recorded_kernels = 0;
}

// The upload would otherwise be part of the first launch, and might wait for a peer's graph.
static hs_recording *finish(void) {
    cudaGraph_t nodes;
    CHECK(cudaStreamEndCapture(stream(), &nodes));
    context.recording = false;
    graph *recorded = new graph{NULL, context.recorded_kernels};
    CHECK(cudaGraphInstantiateWithFlags(&recorded->runnable, nodes, 0));
    CHECK(cudaGraphDestroy(nodes));
    CHECK(cudaGraphUpload(recorded->runnable, stream()));
    return (hs_recording *)recorded;
}

static void replay(hs_recording *recording) {
    const graph *recorded = (graph *)recording;
    CHECK(cudaGraphLaunch(recorded->runnable, stream()));
    count_launch(recorded->kernels);
}

static void discard(hs_recording *recording) {
    if (recording)
        CHECK(cudaGraphExecDestroy(((graph *)recording)->runnable));
    delete (graph *)recording;
}

void add_order(hs_kernels *table, hs_streams *streams) {
    table->wait = wait;
    table->busy = busy;
    table->record = record;
    table->finish = finish;
    table->replay = replay;
    table->discard = discard;
    streams->fork = fork;
    streams->resume = resume;
    streams->join = join;
    streams->handle = handle;
    streams->group = group;
    streams->tally = tally;
}

} // namespace hs_cuda
