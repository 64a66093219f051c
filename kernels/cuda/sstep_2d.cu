// The two passes of s-step CG in 2D, where a team is a warp and needs no barrier.
#include "kernels/cuda/sstep.cuh"

namespace hs_cuda {

enum { NO_SLOT = 0 }; // nothing is shown in 2D

// The faces of each stage's plane.
template <typename Team, int DEPTH> struct face_queue {
    faces<Team> of[DEPTH] = {};
    pair c = {};

    DEVICE void advance(const Team &team, const hs_operator &A, pair c_ahead) {
        const pair behind_last = of[DEPTH - 1].ahead;
        EACH (k, DEPTH - 1)
            of[DEPTH - 1 - k] = of[DEPTH - 2 - k];
        of[0].advance(team, NO_SLOT, A, c, c_ahead);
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

template <typename Team, int DEPTH, bool DIAGONAL> struct moments_pipeline {
    Team &team;
    const hs_operator A; // with M = I, scaled by 2 / radius
    const unsigned mask;
    face_queue<Team, DEPTH> queue = {};
    window<pair> p[DEPTH] = {}, z[DEPTH] = {};

    // T_j+1 = 2 Y T_j - T_j-1, or T_1 = Y T_0. With M = I, 2 Y x = (2 - Σ face) x + Σ face x_Q, and
    // with M = D, Y x = D⁻¹ Σ face x_Q. `own` is that bracket or D⁻¹.
    DEVICE pair chebyshev(int j, pair own, window<pair> x, pair ahead, pair old) const {
        if (DIAGONAL) {
            const pair flow = queue.of[j].inflow(team, NO_SLOT, pair{}, x, ahead);
            return j == 0 ? own * flow : (own + own) * flow - old;
        }
        const pair start = j == 0 ? own * x.here : own * x.here - old;
        const pair flow = queue.of[j].inflow(team, NO_SLOT, start, x, ahead);
        return j == 0 ? 0.5 * flow : flow;
    }

    DEVICE void step(position now, const pair *in, double *sums) {
        queue.advance(team, A, in[IN_C]);

        pair p_ahead = in[IN_P], z_ahead = in[IN_Z], p_old = {}, z_old = {};
        EACH (j, DEPTH) {
            const bool last = j == DEPTH - 1;
            const pair D = 1.0 + queue.of[j].sum();
            const pair own = DIAGONAL ? reciprocal(D) : 2.0 - queue.of[j].sum();
            const pair p_next = chebyshev(j, own, p[j], p_ahead, p_old);
            const pair z_next = last ? p_next : chebyshev(j, own, z[j], z_ahead, z_old);
            add_layer<DEPTH, DIAGONAL>(sums, j, now.owns(j + 1) ? mask : 0, D, p[j].here, p_next,
                                       z[j].here, z_next);

            p_old = p[j].behind;
            z_old = z[j].behind;
            p[j].slide(p_ahead);
            z[j].slide(z_ahead);
            p_ahead = p_next;
            z_ahead = z_next;
        }
    }
};

template <typename Team, int DEPTH, bool DIAGONAL>
__global__ void __launch_bounds__(Team::THREADS, Team::BLOCKS)
    moments_kernel(const march_plan plan, const sstep_job job) {
    constexpr int SUMS = HS_LAYER_SUMS * DEPTH + DIAGONAL;
    Team team;
    double sums[SUMS + 1] = {};
    await_turn();
    if (job.state->stopped)
        return;
    const hs_operator A = chebyshev_operator<DIAGONAL>(job);

    team.share(plan, [&](track t) {
        moments_pipeline<Team, DEPTH, DIAGONAL> stages = {team, A, t.mask};
        team.template march<2>(
            t, plan.axis[Team::ALONG], way_of(t, false),
            [&](position next) { fetch_inputs(team, job, next); },
            [&](position now, const pair *in) { stages.step(now, in, sums); });
    });
    add_to_sums<SUMS, Team::THREADS / WARP>(plan.target, sums);
}

template <typename Team, int DEPTH, bool DIAGONAL>
__global__ void __launch_bounds__(Team::THREADS, Team::BLOCKS)
    iterate_kernel(const march_plan plan, const sstep_job job) {
    __shared__ coefficients<DEPTH> cg;
    Team team;
    await_turn();
    if (job.state->stopped)
        return;
    cg.read(job.state);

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
            queue.advance(team, job.A, in[IN_C]);

            pair p_ahead = in[IN_P], z_ahead = in[IN_Z], u_ahead = in[IN_U];
            EACH (k, DEPTH) {
                pair w = p[k].here + queue.of[k].outflow(team, NO_SLOT, p[k], p_ahead);
                if (DIAGONAL)
                    w *= reciprocal(1.0 + queue.of[k].sum());
                const pair u_next = u[k] + cg.alpha[k] * p[k].here, z_next = z[k] - cg.alpha[k] * w;
                const pair p_next = cg.share_of_z[k] * z_next + cg.beta[k] * p[k].here;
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

void moments_2d(const hs_region *at, const sstep_job &job) {
    typedef team<tuned<2>::moments, 3, 0> Team;
    with_constants<2>(job, [&](auto depth, auto diagonal) {
        constexpr int DEPTH = decltype(depth)::value;
        launch_march<Team, moments_kernel<Team, DEPTH, decltype(diagonal)::value>>(
            at, all_around(DEPTH), job);
    });
}

void iterate_2d(const hs_region *at, const sstep_job &job) {
    typedef team<tuned<2>::iterate, 4, 0> Team;
    with_constants<2>(job, [&](auto depth, auto diagonal) {
        constexpr int DEPTH = decltype(depth)::value;
        launch_march<Team, iterate_kernel<Team, DEPTH, decltype(diagonal)::value>>(
            at, all_around(DEPTH), job);
    });
}

} // namespace hs_cuda
