// The one-sweep CG. A whole sweep computes the new direction one layer beyond each piece, so that
// its dots need no other team; that is why it cannot overwrite p_old.
#include "kernels/cuda/product.cuh"

namespace hs_cuda {

// The arithmetic of a sweep, with the coefficients that the state holds at its start.
template <bool DIAGONAL> struct recurrence {
    double alpha, beta, alpha_old, beta_old;

    DEVICE bool read(const hs_cg_state *state) {
        *this = {state->alpha, state->beta, state->alpha_old, state->beta_old};
        return !state->stopped;
    }

    DEVICE pair direction(pair p_old, product p) const {
        return (p.x - beta_old * p_old - alpha * (DIAGONAL ? p.Ax * reciprocal(p.D) : p.Ax)) +
               beta * p.x;
    }

    DEVICE pair solution(pair u, pair p_old, pair p) const {
        return u + (alpha_old * p_old + alpha * p);
    }

    DEVICE void add_dots(double *sums, spot at, pair p, product p_new) const {
        const pair z = p_new.x - beta * p, w = p_new.Ax, r = DIAGONAL ? p_new.D * z : z;
        add_dot(sums[HS_CG_RZ], at, r, z);
        add_dot(sums[HS_CG_PW], at, p_new.x, w);
        add_dot(sums[HS_CG_ZW], at, z, w);
        add_dot(sums[HS_CG_WW], at, w, DIAGONAL ? w * reciprocal(p_new.D) : w);
        add_dot(sums[HS_CG_RR], at, r, r);
    }
};

// ---- Half a sweep, for the rim of a tile

template <bool DIAGONAL, int EXTRAS, int SUMS> struct half_sweep : product_op<EXTRAS, SUMS> {
    hs_cg_sweep sweep;
    recurrence<DIAGONAL> cg;

    DEVICE bool start(void) {
        return cg.read(sweep.state);
    }
};

template <bool DIAGONAL> struct update_op : half_sweep<DIAGONAL, 2, 0> {
    enum { P_OLD, U };

    DEVICE void operator()(spot at, product p, const pair *in, double *) const {
        store(this->sweep.p_new, at, this->cg.direction(in[P_OLD], p));
        if (this->sweep.u)
            store(this->sweep.u, at, this->cg.solution(in[U], in[P_OLD], p.x));
    }
};

template <bool DIAGONAL> struct dots_op : half_sweep<DIAGONAL, 1, HS_CG_SUMS> {
    DEVICE void operator()(spot at, product p_new, const pair *p, double *sums) const {
        this->cg.add_dots(sums, at, *p, p_new);
    }
};

// ---- A whole sweep

struct whole_sweep : hs_cg_sweep {
    hs_operator A;
    hs_cg_state *advanced; // by the last block, unless NULL
};

template <typename Team, bool DIAGONAL>
__global__ void __launch_bounds__(Team::THREADS, Team::BLOCKS)
    sweep_kernel(const march_plan plan, const whole_sweep sweep) {
    enum { P, C, P_OLD, U, P_NEW = P_OLD }; // fetched, but P_NEW is only shown
    Team team;
    recurrence<DIAGONAL> cg;
    double sums[HS_CG_SUMS] = {};
    await_turn();
    if (!cg.read(sweep.state))
        return;

    team.share(plan, [&](track t) {
        // Every other sweep has a u and marches back, to start on what the L2 cache still holds.
        // Neighbouring pieces march opposite ways, and so read their margins at the same time.
        const int way = (t.piece + (sweep.u != NULL)) % 2 ? -1 : 1;
        const int64_t leap = way * t.stride;

        // The tile may hold just one layer beyond a wall, and there the new direction is zero.
        const cut &x = plan.axis[0], &y = plan.axis[1], &along = plan.axis[Team::ALONG];
        const bool row_stored = Team::DIMS == 2 || y.within_mesh(t.y, 1);
        const unsigned in_mesh = Team::DIMS == 2 || y.within_mesh(t.y, 0)
                                     ? mask_within<2>(t.x, x.mesh_lo, x.mesh_hi)
                                     : 0;
        window<pair> p = {}, p_new = {};
        pair c = {};
        faces<Team> face = {};

        // A step takes in a plane of p, updates the one before and sums the one before that.
        const auto request = [&](position next) {
            if (row_stored && along.within_mesh(next.plane, 1)) {
                team.fetch(P, sweep.p + next.index);
                team.fetch(C, sweep.A.c + next.index);
            }
            if (row_stored && next.n >= FIRST_FULL_STEP)
                team.fetch(P_OLD, sweep.p_old + (next.index - leap));
            if (sweep.u && t.mask && t.owns(next.plane - way))
                team.fetch(U, sweep.u + (next.index - leap));
        };
        team.march(t, along, way, request, [&](position now, const pair *in) {
            team.show(P, p.here);
            team.show(C, c);
            team.show(P_NEW, p_new.here);
            team.meet();

            const faces<Team> last = face;
            face.advance(team, C, sweep.A, c, in[C]);
            const pair Ap = p.here + face.outflow(team, P, p, in[P]);
            const pair updated = only(along.within_mesh(now.plane - way, 0) ? in_mesh : 0,
                                      cg.direction(in[P_OLD], {p.here, Ap, 1.0 + face.sum()}));
            const pair w = p_new.here + last.outflow(team, P_NEW, p_new, updated);
            work_on<2>({now.index - leap, t.mask}, [&](spot at) {
                if (t.owns(now.plane - way)) {
                    store(sweep.p_new, at, updated);
                    if (sweep.u)
                        store(sweep.u, at, cg.solution(in[U], in[P_OLD], p.here));
                }
                if (t.owns(now.plane - 2 * way))
                    cg.add_dots(sums, at, p.behind, {p_new.here, w, 1.0 + last.sum()});
            });
            p.slide(in[P]);
            p_new.slide(updated);
            c = in[C];
        });
    });

    if (add_to_sums<HS_CG_SUMS>(plan.target, sums) && sweep.advanced) {
        __syncthreads();
        if (threadIdx.x == 0) {
            hs_cg_state state = *sweep.advanced;
            hs_cg_advance(&state);
            *sweep.advanced = state;
        }
    }
}

// The latest whole sweep. While recording it is held back, so that a cg_advance right after it can
// ride along instead of costing a launch.
static struct {
    hs_tile tile;
    hs_region at;
    whole_sweep sweep;
} latest;

template <int DIMS, bool DIAGONAL> static void launch_latest(void) {
    typedef team<typename tuned<DIMS>::cg, 4, 3> sweep_team;
    launch_march<sweep_team, sweep_kernel<sweep_team, DIAGONAL>>(&latest.at, all_around(2),
                                                                 latest.sweep);
}

template <bool DIAGONAL>
static void start_sweep(const hs_region *at, const hs_operator *A, const hs_cg_sweep *sweep) {
    if (sweep->update && sweep->dots) {
        launch_held_back();
        latest = {*at->tile, {&latest.tile, at->box, at->sums}, {*sweep, *A, NULL}};
        context.held_back =
            at->tile->dims == 2 ? launch_latest<2, DIAGONAL> : launch_latest<3, DIAGONAL>;
        if (!context.recording)
            launch_held_back();
    } else if (sweep->update) {
        multiply(at, update_op<DIAGONAL>{{{*A, sweep->p, {sweep->p_old, sweep->u}}, *sweep, {}}});
    } else if (sweep->dots) {
        multiply(at, dots_op<DIAGONAL>{{{*A, sweep->p_new, {sweep->p}}, *sweep, {}}});
    }
}

static void cg_sweep(const hs_region *at, const hs_operator *A, const hs_cg_sweep *sweep) {
    if (!hs_box_empty(at->box))
        (sweep->diagonal ? start_sweep<true> : start_sweep<false>)(at, A, sweep);
}

static __global__ void advance_kernel(hs_cg_state *state) {
    await_turn();
    hs_cg_advance(state);
}

static void cg_advance(hs_cg_state *state) {
    if (context.held_back && latest.at.sums && latest.sweep.state == state) {
        latest.sweep.advanced = state;
        launch_held_back();
    } else {
        launch(advance_kernel, 1, 1, 0, state);
    }
}

void add_cg_kernels(hs_kernels *table) {
    table->cg_in_place = false;
    table->cg_sweep = cg_sweep;
    table->cg_advance = cg_advance;
}

} // namespace hs_cuda
