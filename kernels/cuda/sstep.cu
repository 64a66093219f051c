// The two passes of s-step CG. Each layer is a stage of a pipeline in registers, one plane behind
// the stage before it. The faces are computed from c in the first stage, and handed on.
#include "kernels/cuda/launch_shapes.cuh"
#include "kernels/cuda/operator.cuh"

namespace hs_cuda {

enum { IN_P, IN_Z, IN_C, IN_U };

struct sstep_job : hs_sstep {
    hs_operator A;
};

// The faces of each stage's plane.
template <typename Team, int DEPTH> struct face_queue {
    faces<Team> of[DEPTH] = {};
    pair c = {};

    // The team has been shown `c` in `slot`.
    DEVICE void advance(const Team &team, int slot, const hs_operator &A, pair c_ahead) {
        const pair behind_last = of[DEPTH - 1].ahead;
        EACH (k, DEPTH - 1)
            of[DEPTH - 1 - k] = of[DEPTH - 2 - k];
        of[0].advance(team, slot, A, c, c_ahead);
        c = c_ahead;
        // Neighbouring planes share a face, and so its registers.
        EACH (k, DEPTH - 1)
            of[k].behind = of[k + 1].ahead;
        of[DEPTH - 1].behind = behind_last;
    }
};

template <typename Team> DEVICE void fetch_inputs(Team &team, const sstep_job &job, position next) {
    team.fetch(IN_P, job.p + next.index);
    team.fetch(IN_Z, job.z + next.index);
    team.fetch(IN_C, job.A.c + next.index);
}

// Shown slots: c, then each stage's p, then each stage's z.
template <typename Team, int DEPTH, bool DIAGONAL> struct moments_pipeline {
    Team &team;
    const hs_operator A; // with M = I, scaled by 2 / radius
    const unsigned mask;
    face_queue<Team, DEPTH> queue = {};
    window<pair> p[DEPTH] = {}, z[DEPTH] = {};

    // T_j+1 = 2 Y T_j - T_j-1, or T_1 = Y T_0. With M = I, 2 Y x = (2 - Σ face) x + Σ face x_Q, and
    // with M = D, Y x = D⁻¹ Σ face x_Q. `own` is that bracket or D⁻¹.
    DEVICE pair chebyshev(int j, int slot, pair own, window<pair> x, pair ahead, pair old) const {
        if (DIAGONAL) {
            const pair flow = queue.of[j].inflow(team, slot, pair{}, x, ahead);
            return j == 0 ? own * flow : (own + own) * flow - old;
        }
        const pair start = j == 0 ? own * x.here : own * x.here - old;
        const pair flow = queue.of[j].inflow(team, slot, start, x, ahead);
        return j == 0 ? 0.5 * flow : flow;
    }

    DEVICE void step(position now, const pair *in, double *sums) {
        team.show(0, queue.c);
        EACH (j, DEPTH) {
            team.show(1 + j, p[j].here);
            if (j < DEPTH - 1)
                team.show(1 + DEPTH + j, z[j].here);
        }
        team.meet();
        queue.advance(team, 0, A, in[IN_C]);

        pair p_ahead = in[IN_P], z_ahead = in[IN_Z], p_old = {}, z_old = {};
        EACH (j, DEPTH) {
            const bool last = j == DEPTH - 1;
            const pair D = 1.0 + queue.of[j].sum();
            const pair own = DIAGONAL ? reciprocal(D) : 2.0 - queue.of[j].sum();
            const pair p_next = chebyshev(j, 1 + j, own, p[j], p_ahead, p_old);
            const pair z_next =
                last ? p_next : chebyshev(j, 1 + DEPTH + j, own, z[j], z_ahead, z_old);

            const pair Mp = DIAGONAL ? D * p[j].here : p[j].here;
            const pair Mz = DIAGONAL ? D * z[j].here : z[j].here;
            const spot at = {0, now.owns(j + 1) ? mask : 0};
            double *layer = sums + HS_LAYER_SUMS * j;
            add_dot(layer[HS_PP], at, Mp, p[j].here);
            add_dot(layer[HS_PP_NEXT], at, Mp, p_next);
            add_dot(layer[HS_PZ], at, Mz, p[j].here);
            add_dot(layer[HS_PZ_NEXT], at, Mz, p_next);
            add_dot(layer[HS_ZZ], at, Mz, z[j].here);
            add_dot(layer[HS_ZZ_NEXT], at, !last ? Mz : DIAGONAL ? D * p_next : p_next, z_next);
            if (DIAGONAL && j == 0)
                add_dot(sums[HS_LAYER_SUMS * DEPTH], at, Mz, Mz);

            p_old = p[j].behind;
            z_old = z[j].behind;
            p[j].slide(p_ahead);
            z[j].slide(z_ahead);
            p_ahead = p_next;
            z_ahead = z_next;
        }
    }
};

// Neighbouring pieces march opposite ways, and so read their margins at the same time. The second
// pass marches back, to start on what the L2 cache still holds.
DEVICE int way_of(const track &t, bool back) {
    return (t.piece + back) % 2 ? -1 : 1;
}

template <typename Team, int DEPTH, bool DIAGONAL>
__global__ void __launch_bounds__(Team::THREADS, Team::BLOCKS)
    moments_kernel(const march_plan plan, const sstep_job job) {
    constexpr int SUMS = HS_LAYER_SUMS * DEPTH + DIAGONAL;
    Team team;
    double sums[SUMS + 1] = {};
    await_turn();
    if (job.state->stopped)
        return;
    hs_operator A = job.A;
    EACH (d, Team::DIMS)
        A.scale[d] *= DIAGONAL ? 1 : 2 / job.state->radius;

    team.share(plan, [&](track t) {
        moments_pipeline<Team, DEPTH, DIAGONAL> stages = {team, A, t.mask};
        team.template march<2>(
            t, plan.axis[Team::ALONG], way_of(t, false),
            [&](position next) { fetch_inputs(team, job, next); },
            [&](position now, const pair *in) { stages.step(now, in, sums); });
    });
    add_to_sums<SUMS, Team::THREADS / WARP>(plan.target, sums);
}

// In a short block the last stages hand their vectors on as they are.
template <typename Team, int DEPTH, bool DIAGONAL>
__global__ void __launch_bounds__(Team::THREADS, Team::BLOCKS)
    iterate_kernel(const march_plan plan, const sstep_job job) {
    __shared__ double alpha[DEPTH], beta[DEPTH], share_of_z[DEPTH];
    Team team;
    await_turn();
    if (job.state->stopped)
        return;
    if (threadIdx.x < DEPTH) {
        const bool taken = (int)threadIdx.x < job.state->steps;
        alpha[threadIdx.x] = taken ? job.state->alpha[threadIdx.x] : 0;
        beta[threadIdx.x] = taken ? job.state->beta[threadIdx.x] : 1;
        share_of_z[threadIdx.x] = taken;
    }
    __syncthreads();

    team.share(plan, [&](track t) {
        const int way = way_of(t, true);
        const int64_t leap = way * t.stride;
        face_queue<Team, DEPTH> queue;
        window<pair> p[DEPTH] = {};
        pair z[DEPTH] = {}, u[DEPTH] = {};

        const auto request = [&](position next) {
            fetch_inputs(team, job, next);
            if (next.owns(0))
                team.fetch(IN_U, job.u + next.index);
        };
        const auto step = [&](position now, const pair *in) {
            team.show(0, queue.c);
            EACH (k, DEPTH)
                team.show(1 + k, p[k].here);
            team.meet();
            queue.advance(team, 0, job.A, in[IN_C]);

            pair p_ahead = in[IN_P], z_ahead = in[IN_Z], u_ahead = in[IN_U];
            EACH (k, DEPTH) {
                pair w = p[k].here + queue.of[k].outflow(team, 1 + k, p[k], p_ahead);
                if (DIAGONAL)
                    w *= reciprocal(1.0 + queue.of[k].sum());
                const pair u_next = u[k] + alpha[k] * p[k].here, z_next = z[k] - alpha[k] * w;
                const pair p_next = share_of_z[k] * z_next + beta[k] * p[k].here;
                p[k].slide(p_ahead);
                z[k] = z_ahead;
                u[k] = u_ahead;
                p_ahead = p_next;
                z_ahead = z_next;
                u_ahead = u_next;
            }
            work_on<2>({now.index - DEPTH * leap, now.owns(DEPTH) ? t.mask : 0}, [&](spot at) {
                store(job.p_new, at, p_ahead);
                store(job.z_new, at, z_ahead);
                store(job.u, at, u_ahead);
            });
        };
        team.template march<2>(t, plan.axis[Team::ALONG], way, request, step);
    });
}

template <int DEPTH> __global__ void sstep_advance_kernel(hs_sstep_state *state) {
    await_turn();
    hs_sstep_state copy = *state;
    hs_sstep_advance(&copy, DEPTH);
    *state = copy;
}

// Calls work(std::integral_constant) for `depth`, which is at most MOST.
template <int MOST, typename Work> static void with_depth(int depth, Work work) {
    if constexpr (MOST > 1)
        if (depth < MOST)
            return with_depth<MOST - 1>(depth, work);
    work(std::integral_constant<int, MOST>{});
}

template <bool MOMENTS, int DIMS, bool DIAGONAL>
static void launch_pass(const hs_region *at, const sstep_job &job) {
    with_depth<tuned<DIMS>::MAX_BLOCK>(job.depth, [&](auto depth) {
        constexpr int DEPTH = decltype(depth)::value;
        if constexpr (MOMENTS) {
            typedef team<typename tuned<DIMS>::moments, 3, 2 * DEPTH> Team;
            launch_march<Team, moments_kernel<Team, DEPTH, DIAGONAL>>(at, all_around(DEPTH), job);
        } else {
            typedef team<typename tuned<DIMS>::iterate, 4, 1 + DEPTH> Team;
            launch_march<Team, iterate_kernel<Team, DEPTH, DIAGONAL>>(at, all_around(DEPTH), job);
        }
    });
}

template <bool MOMENTS>
static void pass(const hs_region *at, const hs_operator *A, const hs_sstep *block) {
    static void (*const PASSES[2][2])(const hs_region *, const sstep_job &) = {
        {launch_pass<MOMENTS, 2, false>, launch_pass<MOMENTS, 2, true>},
        {launch_pass<MOMENTS, 3, false>, launch_pass<MOMENTS, 3, true>}};
    PASSES[at->tile->dims - 2][block->diagonal](at, {*block, *A});
}

static void advance(hs_sstep_state *state, int depth) {
    with_depth<tuned<2>::MAX_BLOCK>(depth, [&](auto known) {
        launch(sstep_advance_kernel<decltype(known)::value>, 1, 1, 0, state);
    });
}

void add_sstep_kernels(hs_kernels *table) {
    table->sstep_moments = pass<true>;
    table->sstep_iterate = pass<false>;
    table->sstep_advance = advance;
}

} // namespace hs_cuda
