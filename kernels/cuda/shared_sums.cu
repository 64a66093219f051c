// Sums over all workers (hs_shared_sum). Thread n serves term n and peer n.
#include "kernels/cuda/signals.cuh"

namespace hs_cuda {

static_assert(HS_MAX_PEERS <= HS_MAX_TERMS, "a thread for each peer");

static __global__ void sum_kernel(const __grid_constant__ hs_shared_sum sum) {
    await_turn();
    const int n = threadIdx.x;
    const uint64_t start = sum.post || sum.peers > 1 ? nanoseconds() : sum.ledger->idle_since;
    const uint32_t round = *sum.rounds + 1, side = sum.peers > 1 ? round % 2 : 0;
    if (sum.post) {
        const double term = n < sum.count ? sum.values[n] : hs_check_term(round, sum.worker);
        for (int peer = 0; n <= sum.count && peer < sum.peers; peer++)
            sum.boards[peer][sum.peer].terms[side][n] = term;
        __syncthreads();
        if (n < sum.peers) {
            publish();
            raise_signal(&sum.boards[n][sum.peer].signal, round);
        }
    }
    if (!sum.collect) {
        if (n == 0)
            sum.ledger->idle_since = start;
        return;
    }

    const hs_sum_slot *slots = sum.boards[sum.peer];
    if (n < sum.peers)
        await_signal(&slots[n].signal, round, sum.ledger);
    __syncthreads();
    double total = 0;
#pragma unroll 4
    for (int peer = 0; peer < sum.peers; peer++)
        total += __ldcv(&slots[peer].terms[side][n]);
    const bool wrong =
        __syncthreads_or(n == sum.count && total != hs_check_total(round, sum.workers));
    if (n < sum.count)
        sum.values[n] = wrong ? NAN : total;
    if (n > 0)
        return;
    *sum.rounds = round;
    if (wrong)
        sum.ledger->wrong_sums++;
    atomicAdd((unsigned long long *)&sum.ledger->reduction, nanoseconds() - start);
}

static void add_up(const hs_shared_sum *sum) {
    launch(sum_kernel, 1, HS_MAX_TERMS, 0, *sum);
}

void add_shared_sums(hs_streams *streams) {
    streams->sum = add_up;
}

} // namespace hs_cuda
