// Several relaxation steps in one march. Each step is a stage of a pipeline in registers, one plane
// behind the stage before it, so a pass reads and writes memory once however many steps it takes.
// A restriction is one more stage, which computes only the residual.
#pragma once

#include "kernels/cuda/intergrid.cuh"
#include "kernels/cuda/launch_shapes.cuh"
#include "kernels/cuda/operator.cuh"

namespace hs_cuda {

// M is I in a plain pass and D in the others. A restricting one starts from zero.
enum pass_kind { PLAIN, SCALED, PROLONGING, RESTRICTING };

constexpr bool changes_level(pass_kind kind) {
    return kind == PROLONGING || kind == RESTRICTING;
}

template <int DIMS> constexpr int most_steps(pass_kind kind) {
    return changes_level(kind) ? (int)HS_MAX_SMOOTHING : tuned<DIMS>::MAX_STEPS;
}

template <typename T> struct relaxation {
    const T *b, *from, *from_old, *mass, *face[3];
    T *to, *to_old;
    T momentum[HS_MAX_STEPS], weight[HS_MAX_STEPS];
    T kept[HS_MAX_STEPS]; // 1 + momentum - weight
    intergrid coarse;
};

template <typename T_, int DIMS, int STEPS, pass_kind KIND> struct pipeline {
    typedef T_ T;
    static constexpr bool SINGLE = sizeof(T) == sizeof(float), RESTRICTS = KIND == RESTRICTING;
    static constexpr bool CHANGES_LEVEL = changes_level(KIND);
    static constexpr bool HAS_MASS = SINGLE && KIND != PLAIN;
    static constexpr int STAGES = STEPS + RESTRICTS;

    // What is fetched. Inputs that a pass never has take no slot.
    enum { B, WEST, AHEAD, SOUTH, NORTH };
    static constexpr int MASS = DIMS == 3 ? NORTH + 1 : SOUTH, FROM = MASS + HAS_MASS,
                         FROM_OLD = FROM + 1, COARSE = FROM_OLD;

    typedef team<typename tuned<DIMS>::template relax<T, STAGES>, RESTRICTS ? FROM : FROM + 2,
                 STAGES>
        Team;
    typedef typename Team::cells P;

    // The equations of the plane that a stage works on.
    struct equations {
        faces<Team> face;
        P b, inverse_diagonal;
    };

    Team &team;
    const relaxation<T> &job;
    const track t;
    const int64_t row_stride;
    equations stage[STAGES] = {};
    window<P> x[STAGES] = {};
    P last_residual = {};

    // A step takes in a plane of x, and the equations of the one before.
    DEVICE void request(position next) {
        const int64_t ahead = next.index, here = ahead - t.stride;
        if (!RESTRICTS && job.from)
            team.fetch(FROM, job.from + ahead);
        if constexpr (KIND == PROLONGING)
            job.coarse.request(team, COARSE, t, next.plane);
        team.fetch(AHEAD, job.face[Team::ALONG] + ahead);
        if (next.n < FIRST_FULL_STEP)
            return;
        if (!CHANGES_LEVEL && job.from_old)
            team.fetch(FROM_OLD, job.from_old + here);
        team.fetch(B, job.b + here);
        team.fetch(WEST, job.face[0] + here);
        if constexpr (DIMS == 3) {
            team.fetch(SOUTH, job.face[1] + here);
            team.fetch(NORTH, job.face[1] + here + row_stride);
        }
        if (HAS_MASS && job.mass)
            team.fetch(MASS, job.mass + here);
    }

    // Hands each plane's equations on to the next stage.
    DEVICE void take_equations(const P *in) {
        const P face_behind_last = stage[STAGES - 1].face.ahead;
        EACH (k, STAGES - 1)
            stage[STAGES - 1 - k] = stage[STAGES - 2 - k];

        equations &first = stage[0];
        first.b = in[B];
        first.face.west = in[WEST];
        first.face.last_east = next_cell(in[WEST]);
        first.face.ahead = in[AHEAD];
        if constexpr (DIMS == 3) {
            first.face.south = in[SOUTH];
            first.face.north = in[NORTH];
        }
        // Neighbouring planes share a face, and so its registers.
        EACH (s, STAGES - 1)
            stage[s].face.behind = stage[s + 1].face.ahead;
        stage[STAGES - 1].face.behind = face_behind_last;

        // Padding has no mass, and a NaN from there would pass even through a wall.
        P mass = P::all(1);
        if constexpr (HAS_MASS)
            EACH (n, Team::WIDTH)
                mass.cell[n] = fmaxf(job.mass ? in[MASS].cell[n] : 1, 1);
        first.inverse_diagonal = reciprocal(mass + first.face.sum());
    }

    DEVICE P inflow(int s, P x_ahead) const {
        return stage[s].face.inflow(team, s, stage[s].b, x[s], x_ahead);
    }

    // With M = D, x + M⁻¹(b - A x) is D⁻¹(b + Σ face x_Q).
    DEVICE P relaxed(int s, P x_old, P x_ahead) const {
        const equations &of = stage[s];
        if (KIND == PLAIN) {
            const P r = (of.b - x[s].here) - of.face.outflow(team, s, x[s], x_ahead);
            return HS_RELAXED(x[s].here, x_old, r, job.momentum[s], job.weight[s]);
        }
        if (RESTRICTS && s == 0)
            return job.weight[s] * (of.inverse_diagonal * of.b);
        return (job.kept[s] * x[s].here - job.momentum[s] * x_old) +
               job.weight[s] * of.inverse_diagonal * inflow(s, x_ahead);
    }

    DEVICE void finish(position now, P last, P before, double &sum) const {
        const unsigned mask = now.owns(STEPS) ? t.mask : 0;
        work_on<Team::WIDTH>({now.index - STEPS * t.stride, mask}, [&](spot at) {
            store(job.to, at, last);
            if (!CHANGES_LEVEL && job.to_old)
                store(job.to_old, at, before);
            T dot = 0;
            add_dot(dot, at, stage[STEPS - 1].b, last);
            sum += dot;
        });
    }

    DEVICE void step(position now, const P *in, double &sum) {
        EACH (s, STAGES)
            if (!RESTRICTS || s > 0)
                team.show(s, x[s].here);
        take_equations(in);
        P ahead = {}, old = {};
        if constexpr (!RESTRICTS)
            ahead = job.from ? in[FROM] : P{};
        if constexpr (!CHANGES_LEVEL)
            old = job.from_old ? in[FROM_OLD] : P{};
        if constexpr (KIND == PROLONGING)
            ahead = ahead + job.coarse.prolong(in[COARSE]);
        team.meet();

        EACH (s, STEPS) {
            const P next = relaxed(s, old, ahead);
            old = x[s].behind;
            x[s].slide(ahead);
            ahead = next;
        }
        finish(now, ahead, x[STEPS - 1].behind, sum);

        // After a few steps from zero D x is of the size of b, so this loses no digits.
        if constexpr (RESTRICTS) {
            const P Dx = reciprocal(stage[STEPS].inverse_diagonal) * x[STEPS].here;
            const P r = inflow(STEPS, ahead) - Dx;
            job.coarse.restrict_to_coarse(team, t, now, STAGES, last_residual, r);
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
        // Unrolling saves moves between the stages; any more is slower.
        team.template march<2>(
            t, along, 1, [&](position next) { stages.request(next); },
            [&](position now, const typename Pipeline::P *in) { stages.step(now, in, sum); });
    });
    add_to_sums<1>(plan.target, &sum);
}

// Each stage needs one more layer of margin, but a first step from zero needs only the face above
// it along x. A coarse cell may overhang a piece, except along x where it lies within a pack.
inline margins relax_margins(int dims, int stages, bool from_zero, const intergrid &coarse) {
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

// Finds the kernel for `steps` among those for STEPS or fewer.
template <int DIMS, pass_kind KIND, int STEPS, typename T>
void launch_steps(const hs_region *at, int steps, const relaxation<T> &job) {
    if constexpr (STEPS > 1)
        if (steps < STEPS)
            return launch_steps<DIMS, KIND, STEPS - 1>(at, steps, job);
    typedef pipeline<T, DIMS, STEPS, KIND> Pipeline;
    const margins reach =
        relax_margins(DIMS, Pipeline::STAGES, !job.from && !job.coarse.x, job.coarse);
    launch_march<typename Pipeline::Team, relax_kernel<Pipeline>>(at, reach, job);
}

template <typename T, pass_kind KIND>
void relax_as(const hs_region *at, const hs_stencil *A, const hs_relaxation *given) {
    relaxation<T> job = {};
    job.b = (const T *)given->b;
    job.from = (const T *)given->from;
    job.from_old = (const T *)given->from_old;
    job.to = (T *)given->to;
    job.to_old = (T *)given->to_old;
    job.mass = (const T *)A->mass;
    for (int d = 0; d < 3; d++)
        job.face[d] = (const T *)A->face[d];
    for (int k = 0; k < given->steps; k++) {
        job.momentum[k] = k > 0 || given->from_old ? (T)given->momentum[k] : 0;
        job.weight[k] = (T)given->weight[k];
        job.kept[k] = (T)(1.0 + job.momentum[k] - job.weight[k]);
    }
    if (changes_level(KIND))
        job.coarse = intergrid(at->tile, given);
    if (at->tile->dims == 2)
        launch_steps<2, KIND, most_steps<2>(KIND)>(at, given->steps, job);
    else
        launch_steps<3, KIND, most_steps<3>(KIND)>(at, given->steps, job);
}

// The two precisions have a file each, so that they compile side by side.
void relax_single(const hs_region *at, const hs_stencil *A, const hs_relaxation *given);

} // namespace hs_cuda
