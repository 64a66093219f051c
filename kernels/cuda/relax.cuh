// Several relaxation steps in one march. Each step is a stage of a pipeline in registers, one plane
// behind the stage before it, so a pass reads and writes memory once however many steps it takes.
// A restriction is one more stage, which computes only the residual.
#pragma once

#include "kernels/cuda/formations.cuh"
#include "kernels/cuda/operator.cuh"
#include "kernels/cuda/transfer.cuh"

namespace hs_cuda {

template <typename T> struct relaxation {
    const T *b, *from, *from_old, *mass, *face[3];
    T *to, *to_old;
    T momentum[HS_MAX_STEPS], weight[HS_MAX_STEPS];
    bool diagonal;
    transfer coarse;
};

template <typename F, int STEPS_, bool DIAGONAL_, bool RESTRICTS_> struct pipeline {
    static constexpr int STEPS = STEPS_, STAGES = STEPS + RESTRICTS_;
    static constexpr bool DIAGONAL = DIAGONAL_, RESTRICTS = RESTRICTS_;
    static constexpr bool SINGLE = sizeof(typename F::real) == sizeof(float);
    static constexpr bool PROLONGS = SINGLE && !RESTRICTS && STEPS <= HS_MAX_SMOOTHING;
    // Unrolling saves moves between the stages, where there are registers to spare.
    static constexpr int UNROLL = SINGLE && DIAGONAL && STEPS >= 7 ? 1 : 2;

    // What is fetched. The last four take a slot only where they are used.
    enum { FROM, FROM_OLD, B, WEST, AHEAD, SOUTH, NORTH };
    static constexpr int MASS = F::DIMS == 3 ? NORTH + 1 : SOUTH, COARSE = MASS + SINGLE;

    typedef hs_cuda::team<F, COARSE + PROLONGS, STAGES + RESTRICTS> Team;
    typedef typename F::real T;
    typedef typename F::cells P;

    // The equations of the plane that a stage works on.
    struct equations {
        faces<Team> face;
        P b, mass, inverse_diagonal;
    };

    Team &team;
    const relaxation<T> &job;
    const track t;
    const int64_t row_stride;
    equations stage[STAGES] = {};
    window<P> x[STAGES] = {};
    P face_behind_last = {}, last_residual = {};

    // A step takes in a plane of x, and the equations of the one before.
    DEVICE void request(position next) {
        const int64_t ahead = next.index, here = ahead - t.stride;
        if (job.from)
            team.fetch(FROM, job.from + ahead);
        if constexpr (PROLONGS)
            if (job.coarse.x)
                job.coarse.request(team, COARSE, t, next.plane);
        if (next.n >= 1)
            team.fetch(AHEAD, job.face[F::ALONG] + ahead);
        if (next.n < 2)
            return;
        if (job.from_old)
            team.fetch(FROM_OLD, job.from_old + here);
        team.fetch(B, job.b + here);
        team.fetch(WEST, job.face[0] + here);
        if constexpr (F::DIMS == 3) {
            team.fetch(SOUTH, job.face[1] + here);
            team.fetch(NORTH, job.face[1] + here + row_stride);
        }
        if (SINGLE && job.mass)
            team.fetch(MASS, job.mass + here);
    }

    // Hands each plane's equations on to the next stage.
    DEVICE void take_equations(const P *in) {
        face_behind_last = stage[STAGES - 1].face.ahead;
        EACH (k, STAGES - 1)
            stage[STAGES - 1 - k] = stage[STAGES - 2 - k];

        equations &first = stage[0];
        first.b = in[B];
        first.face.west = in[WEST];
        first.face.last_east = next_cell_in_mesh(in[WEST], t);
        first.face.ahead = in[AHEAD];
        if constexpr (F::DIMS == 3) {
            first.face.south = in[SOUTH];
            first.face.north = in[NORTH];
        }
        // Neighbouring planes share a face, and so its registers.
        EACH (s, STAGES - 1)
            stage[s].face.behind = stage[s + 1].face.ahead;
        stage[STAGES - 1].face.behind = face_behind_last;

        first.mass = P::all(1);
        if constexpr (SINGLE)
            if (job.mass)
                first.mass = in[MASS];
        if constexpr (DIAGONAL)
            first.inverse_diagonal =
                RESTRICTS && !job.diagonal ? P::all(1) : reciprocal(first.mass + first.face.sum());
    }

    DEVICE P residual(int s, P x_ahead) const {
        const P own = SINGLE ? stage[s].mass * x[s].here : x[s].here;
        return (stage[s].b - own) - stage[s].face.outflow(team, s, x[s], x_ahead);
    }

    DEVICE void finish(position now, P last, P before, double &sum) const {
        const unsigned mask = t.owns(now.plane - STEPS) ? t.mask : 0;
        work_on<F::WIDTH>({now.index - STEPS * t.stride, mask}, [&](spot at) {
            store(job.to, at, last);
            if (job.to_old)
                store(job.to_old, at, before);
            T dot = 0;
            add_dot(dot, at, stage[STEPS - 1].b, last);
            sum += dot;
        });
    }

    DEVICE void step(position now, const P *in, double &sum) {
        EACH (s, STAGES)
            team.show(s, x[s].here);
        take_equations(in);
        P ahead = job.from ? in[FROM] : P{}, old = job.from_old ? in[FROM_OLD] : P{};
        if constexpr (PROLONGS)
            if (job.coarse.x)
                ahead = job.coarse.template prolong<Team>(ahead, in[COARSE], t, now.plane);
        team.meet();

        EACH (s, STEPS) {
            const P r = residual(s, ahead), z = DIAGONAL ? stage[s].inverse_diagonal * r : r;
            const P relaxed = HS_RELAXED(x[s].here, old, z, job.momentum[s], job.weight[s]);
            old = x[s].behind;
            x[s].slide(ahead);
            ahead = relaxed;
        }
        finish(now, ahead, x[STEPS - 1].behind, sum);

        if constexpr (RESTRICTS) {
            const P r = residual(STEPS, ahead);
            job.coarse.restrict_to_coarse(team, STAGES, t, now.plane - STAGES, last_residual, r);
            x[STEPS].slide(ahead);
            last_residual = r;
        }
    }
};

template <typename Pipeline>
__global__ void __launch_bounds__(Pipeline::Team::THREADS, Pipeline::Team::BLOCKS)
    relax_kernel(const march_plan plan, const relaxation<typename Pipeline::T> job) {
    typename Pipeline::Team team;
    const cut &along = plan.axis[Pipeline::Team::ALONG];
    double sum = 0;
    await_turn();
    team.share(plan, [&](track t) {
        Pipeline stages = {team, job, t, plan.stride[1]};
        team.template march<Pipeline::UNROLL>(
            t, along, 1, [&](position next) { stages.request(next); },
            [&](position now, const typename Pipeline::P *in) { stages.step(now, in, sum); });
    });
    add_to_sums<1>(plan.target, &sum);
}

// Each stage spoils a layer, but a first one from zero needs only the face above it along x. A
// coarse cell may overhang a piece, except along x where it lies within a pack.
inline margins relax_margins(int dims, int stages, bool from_zero, const transfer &coarse) {
    margins reach = all_around(stages);
    for (int d = 0; d < dims; d++) {
        if (from_zero && d < dims - 1) {
            reach.below[d]--;
            reach.above[d] -= d > 0;
        }
        if (coarse.b)
            reach.above[d] += d == 0 ? coarse.odd[0] : coarse.shift[d];
    }
    return reach;
}

template <typename Pipeline>
void launch_pipeline(const hs_region *at, const relaxation<typename Pipeline::T> &job) {
    typedef typename Pipeline::Team Team;
    const margins reach =
        relax_margins(Team::DIMS, Pipeline::STAGES, !job.from && !job.coarse.x, job.coarse);
    launch_march<Team, relax_kernel<Pipeline>>(at, reach, job);
}

// Finds the kernel for `steps` among those for STEPS or fewer.
template <typename F, int STEPS>
void launch_steps(const hs_region *at, int steps, const relaxation<typename F::real> &job) {
    typedef pipeline<F, STEPS, true, false> scaled;
    if constexpr (STEPS > 1)
        if (steps < STEPS)
            return launch_steps<F, STEPS - 1>(at, steps, job);
    if constexpr (scaled::PROLONGS)
        if (job.coarse.b)
            return launch_pipeline<pipeline<F, STEPS, true, true>>(at, job);
    if (job.diagonal)
        launch_pipeline<scaled>(at, job);
    else
        launch_pipeline<pipeline<F, STEPS, false, false>>(at, job);
}

template <typename F>
void relax_as(const hs_region *at, const hs_stencil *A, const hs_relaxation *given) {
    typedef typename F::real T;
    relaxation<T> job = {};
    job.b = (const T *)given->b;
    job.from = (const T *)given->from;
    job.from_old = (const T *)given->from_old;
    job.to = (T *)given->to;
    job.to_old = (T *)given->to_old;
    job.mass = (const T *)A->mass;
    for (int d = 0; d < F::DIMS; d++)
        job.face[d] = (const T *)A->face[d];
    for (int k = 0; k < given->steps; k++) {
        job.momentum[k] = k > 0 || given->from_old ? (T)given->momentum[k] : 0;
        job.weight[k] = (T)given->weight[k];
    }
    job.diagonal = given->diagonal;
    if (given->coarse_x || given->coarse_b)
        job.coarse = transfer(at, given);
    launch_steps<F, tuned<F::DIMS>::MAX_STEPS>(at, given->steps, job);
}

// The two precisions have a file each, so that they compile side by side.
void relax_single(const hs_region *at, const hs_stencil *A, const hs_relaxation *given);

} // namespace hs_cuda
