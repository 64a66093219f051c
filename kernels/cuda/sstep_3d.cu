// The two passes of s-step CG in 3D, where a thread holds a quad.
//
// A step first adds the flows within each stage's plane, starting with the last stage, whose faces
// then make room for those of the first. It then goes forward, and finishes each stage with the
// plane that the stage before has just made.
#include "kernels/cuda/quad_march.cuh"
#include "kernels/cuda/sstep.cuh"

namespace hs_cuda {

// The faces of a quad's cells, but for those to the plane behind.
struct quad_faces {
    outside outer;
    pair inner_x, inner_y; // in each row, and in each column
    quad ahead, D = quad::all(1);

    DEVICE void within_plane(const hs_operator &A, quad c, outside beside) {
        outer = {face_between(A, 0, c, beside.x), face_between(A, 1, c, beside.y)};
        EACH (n, 2)
            inner_x.cell[n] = face_between(A, 0, c.cell[2 * n], c.cell[2 * n + 1]);
        inner_y = face_between(A, 1, row_of(c, 0), row_of(c, 1));
    }

    DEVICE void towards(const hs_operator &A, quad c, quad c_ahead, quad behind) {
        ahead = face_between(A, 2, c, c_ahead);
        D = (outer.x + outer.y) + (1.0 + behind + ahead);
        EACH (n, 4)
            D.cell[n] += inner_x.cell[n / 2] + inner_y.cell[n % 2];
    }
};

// One vector in one stage. `flow` gathers Σ face (x_Q - x), on top of what it was started with.
struct stencil {
    quad here, flow;

    // Left to itself, the compiler might share the product, and so take three operations.
    static DEVICE void pass(double face, double difference, double &from, double &to) {
        from = fma(face, -difference, from);
        to = fma(face, difference, to);
    }

    DEVICE void add_sideways(const quad_faces &face, outside beside) {
        EACH (n, 2) {
            const double along_x = here.cell[2 * n + 1] - here.cell[2 * n];
            const double along_y = here.cell[n + 2] - here.cell[n];
            pass(face.inner_x.cell[n], along_x, flow.cell[2 * n + 1], flow.cell[2 * n]);
            pass(face.inner_y.cell[n], along_y, flow.cell[n + 2], flow.cell[n]);
        }
        flow = flow + face.outer.x * (beside.x - here) + face.outer.y * (beside.y - here);
    }

    // Returns the whole flow, and moves on to the plane `ahead`, whose flow begins at `start`.
    DEVICE quad finish(const quad_faces &face, quad ahead, quad start) {
        const quad rise = ahead - here;
        quad whole = flow;
        flow = start;
        EACH (n, 4)
            pass(face.ahead.cell[n], rise.cell[n], flow.cell[n], whole.cell[n]);
        here = ahead;
        return whole;
    }
};

// Each stencil but a vector's first needs its input shown.
constexpr int shown_quads(int depth, int vectors) {
    return depth - 1 + (vectors > 1 && depth > 2 ? depth - 2 : 0);
}

// The stages of VECTORS recurrences, each DEPTH deep but for the last stage of a second one. Vector
// v starts from input v.
template <typename Team, int DEPTH, int VECTORS> struct stages {
    Team &team;
    const hs_operator A;
    quad_faces face[DEPTH] = {};
    stencil of[VECTORS][DEPTH] = {};

    static DEVICE bool applies(int v, int k) {
        return k < DEPTH - v;
    }

    static DEVICE int slot(int v, int k) {
        return v * (DEPTH - 1) + k - 1;
    }

    DEVICE void begin_step(void) {
        const quad behind = face[0].ahead;
        EACH (n, DEPTH - 1) {
            const int k = DEPTH - 1 - n;
            face[k] = face[k - 1];
            EACH (v, VECTORS)
                if (applies(v, k))
                    of[v][k].add_sideways(face[k], team.around_shown(slot(v, k), of[v][k].here));
        }
        const quad c = team.here(IN_C);
        face[0].within_plane(A, c, team.around_input(IN_C));
        face[0].towards(A, c, team.ahead(IN_C), behind);
        EACH (v, VECTORS) {
            of[v][0].here = team.here(v);
            if (applies(v, 0))
                of[v][0].add_sideways(face[0], team.around_input(v));
        }
    }

    DEVICE quad finish(int v, int k, quad ahead, quad start) {
        if (k > 0 && applies(v, k))
            team.show(slot(v, k), ahead);
        return of[v][k].finish(face[k], ahead, start);
    }
};

// T_j+1 = 2 Y T_j - T_j-1, or T_1 = Y T_0, for vector v. With M = I that is 2 T_j - T_j-1 + flow.
// With M = D it is 2 D⁻¹((D - 1) T_j - D T_j-1 / 2 + flow). `old` is T_j-1 in the plane ahead.
template <bool DIAGONAL, typename Stages>
DEVICE quad chebyshev(Stages &pipeline, int v, int j, quad ahead, quad old) {
    if (!DIAGONAL)
        return j == 0 ? 0.5 * pipeline.finish(v, j, ahead, ahead + ahead)
                      : pipeline.finish(v, j, ahead, 2.0 * ahead - old);
    const quad D = pipeline.face[j].D, here = pipeline.of[v][j].here;
    const quad start = j == 0 ? quad{} : -0.5 * (pipeline.face[j - 1].D * old);
    const quad sum = pipeline.finish(v, j, ahead, start) + (D * here - here);
    return (j == 0 ? reciprocal(D) : 2.0 * reciprocal(D)) * sum;
}

template <typename Team, int DEPTH, bool DIAGONAL>
__global__ void __launch_bounds__(Team::THREADS, Team::BLOCKS)
    moments_kernel_3d(const __grid_constant__ quad_plan plan, const sstep_job job) {
    constexpr int SUMS = HS_LAYER_SUMS * DEPTH + DIAGONAL;
    Team team(plan);
    double sums[SUMS + 1] = {};
    await_turn();
    if (job.state->stopped)
        return;
    const hs_operator A = chebyshev_operator<DIAGONAL>(job);

    for (unsigned task = blockIdx.x; task < plan.tasks; task += gridDim.x) {
        const track t = team.locate(task);
        stages<Team, DEPTH, 2> pipeline = {team, A};
        team.template march<false>(t, way_of(t, false), [&](position now) {
            pipeline.begin_step();
            quad p_ahead = team.ahead(IN_P), z_ahead = team.ahead(IN_Z), p_old = {}, z_old = {};
            EACH (j, DEPTH) {
                const quad p = pipeline.of[IN_P][j].here, z = pipeline.of[IN_Z][j].here;
                p_ahead = chebyshev<DIAGONAL>(pipeline, IN_P, j, p_ahead, p_old);
                z_ahead = chebyshev<DIAGONAL>(pipeline, IN_Z, j, z_ahead, z_old);
                add_layer<DEPTH, DIAGONAL>(sums, j, now.owns(j + 1) ? t.mask : 0,
                                           pipeline.face[j].D, p, p_ahead, z, z_ahead);
                p_old = p;
                z_old = z;
            }
        });
    }
    add_to_sums<SUMS, Team::THREADS / WARP>(plan.target, sums);
}

// Memory binds this pass. It does best when it fetches little ahead, since L2 keeps a margin for
// only a few steps. The tasks come in reverse, so that each pass starts where the other has ended.
template <typename Team, int DEPTH, bool DIAGONAL>
__global__ void __launch_bounds__(Team::THREADS, Team::BLOCKS)
    iterate_kernel_3d(const __grid_constant__ quad_plan plan, const sstep_job job) {
    __shared__ coefficients<DEPTH> cg;
    Team team(plan);
    await_turn();
    if (job.state->stopped)
        return;
    cg.read(job.state);

    for (int task = plan.tasks - 1 - blockIdx.x; task >= 0; task -= gridDim.x) {
        const track t = team.locate(task);
        const int way = way_of(t, true);
        stages<Team, DEPTH, 1> pipeline = {team, job.A};
        quad z[DEPTH] = {}, gain[DEPTH] = {}; // what u has gained before each stage
        team.template march<true>(t, way, [&](position now) {
            const auto finished_in = [&](int steps) {
                const int lag = DEPTH - steps;
                return spot{now.index - lag * way * t.stride, now.owns(lag) ? t.mask : 0};
            };
            const quad u = load_quad(job.u, finished_in(0), plan.stride[1]);
            prefetch_quad(job.u, finished_in(2), plan.stride[1]);
            pipeline.begin_step();
            quad p_ahead = team.ahead(IN_P), z_ahead = {}, gain_ahead = {};
            z[0] = team.here(IN_Z);
            EACH (k, DEPTH) {
                const quad p = pipeline.of[IN_P][k].here;
                quad w = p - pipeline.finish(IN_P, k, p_ahead, quad{});
                if (DIAGONAL)
                    w *= reciprocal(pipeline.face[k].D);
                const quad gained = gain[k] + cg.alpha[k] * p, z_next = z[k] - cg.alpha[k] * w;
                p_ahead = cg.share_of_z[k] * z_next + cg.beta[k] * p;
                z[k] = z_ahead;
                gain[k] = gain_ahead;
                z_ahead = z_next;
                gain_ahead = gained;
            }
            work_on<4>(finished_in(0), [&](spot owned) {
                store_quad(job.p_new, owned, plan.stride[1], p_ahead);
                store_quad(job.z_new, owned, plan.stride[1], z_ahead);
                store_quad(job.u, owned, plan.stride[1], u + gain_ahead);
            });
        });
    }
}

void moments_3d(const hs_region *at, const sstep_job &job) {
    with_constants<3>(job, [&](auto depth, auto diagonal) {
        constexpr int DEPTH = decltype(depth)::value;
        typedef quad_team<tuned<3>::moments, DEPTH, shown_quads(DEPTH, 2)> Team;
        launch_quads<Team, moments_kernel_3d<Team, DEPTH, decltype(diagonal)::value>>(
            at, {job.p, job.z, job.A.c}, job);
    });
}

void iterate_3d(const hs_region *at, const sstep_job &job) {
    with_constants<3>(job, [&](auto depth, auto diagonal) {
        constexpr int DEPTH = decltype(depth)::value;
        typedef quad_team<tuned<3>::iterate, DEPTH, shown_quads(DEPTH, 1)> Team;
        launch_quads<Team, iterate_kernel_3d<Team, DEPTH, decltype(diagonal)::value>>(
            at, {job.p, job.z, job.A.c}, job);
    });
}

} // namespace hs_cuda
