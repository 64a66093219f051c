// The one-pass CG. A whole pass computes the new direction one layer beyond each piece, so that
// its dots need no other team; that is why it cannot overwrite p_old. Beyond a wall that layer is
// meaningless, but finite, and the wall's face is zero.
#include "kernels/cuda/product.cuh"

namespace hs_cuda {

// The arithmetic of a pass, with the coefficients that the state holds at its start.
template <bool DIAGONAL> struct recurrence {
    double alpha, beta, alpha_old, beta_old;

    DEVICE bool read(const hs_cg_state *state) {
        *this = {state->alpha, state->beta, state->alpha_old, state->beta_old};
        return !state->stopped;
    }

    DEVICE pair direction(pair p_old, product p) const {
        return (p.x - beta_old * p_old - alpha * (DIAGONAL ? p.Ax * p.inverse_D : p.Ax)) +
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
        add_dot(sums[HS_CG_WW], at, w, DIAGONAL ? w * p_new.inverse_D : w);
        add_dot(sums[HS_CG_RR], at, r, r);
    }
};

// ---- Half a pass, for the rim of a tile

template <bool DIAGONAL, int EXTRAS, int SUMS> struct half_pass : product_op<EXTRAS, SUMS> {
    hs_cg_pass pass;
    recurrence<DIAGONAL> cg;

    DEVICE bool start(void) {
        return cg.read(pass.state);
    }
};

template <bool DIAGONAL> struct update_op : half_pass<DIAGONAL, 2, 0> {
    enum { P_OLD, U };

    DEVICE void operator()(spot at, product p, const pair *in, double *) const {
        store(this->pass.p_new, at, this->cg.direction(in[P_OLD], p));
        if (this->pass.u)
            store(this->pass.u, at, this->cg.solution(in[U], in[P_OLD], p.x));
    }
};

template <bool DIAGONAL> struct dots_op : half_pass<DIAGONAL, 1, HS_CG_SUMS> {
    DEVICE void operator()(spot at, product p_new, const pair *p, double *sums) const {
        this->cg.add_dots(sums, at, *p, p_new);
    }
};

// ---- A whole pass

struct whole_pass : hs_cg_pass {
    hs_operator A;
    hs_cg_state *advanced; // by the last block, unless NULL
};

template <typename Team, bool DIAGONAL>
__global__ void __launch_bounds__(Team::THREADS, Team::BLOCKS)
    pass_kernel(const march_plan plan, const whole_pass pass) {
    enum { P, C, P_OLD, U, P_NEW = P_OLD }; // fetched, but P_NEW is only shown
    const cut &along = plan.axis[Team::ALONG];
    Team team;
    recurrence<DIAGONAL> cg;
    double sums[HS_CG_SUMS] = {};
    await_turn();
    if (!cg.read(pass.state))
        return;

    team.share(plan, [&](track t) {
        // Every other pass has a u and marches back, to start on what the L2 cache still holds.
        // Neighbouring pieces march opposite ways, and so read their margins at the same time.
        const int way = (t.piece + (pass.u != NULL)) % 2 ? -1 : 1;
        const int64_t leap = way * t.stride;

        window<pair> p = {};
        pair c = {};
        product last = {}; // of p_new, but for the flow to the plane that comes after it
        faces<Team> face = {};

        // A step takes in a plane of p, updates the one before and sums the one before that.
        const auto request = [&](position next) {
            const int64_t ahead = t.origin + along.stored(next.plane) * t.stride;
            team.fetch(P, pass.p + ahead);
            team.fetch(C, pass.A.c + ahead);
            if (next.n >= FIRST_FULL_STEP)
                team.fetch(P_OLD, pass.p_old + (next.index - leap));
            if (pass.u && next.owns(1))
                team.fetch(U, pass.u + (next.index - leap));
        };
        team.march(t, along, way, request, [&](position now, const pair *in) {
            face.advance(team, C, pass.A, c, in[C]);
            const pair D = 1.0 + face.sum();
            const product old = {p.here, p.here + face.outflow(team, P, p, in[P]), D,
                                 reciprocal(D)};
            const pair p_new = cg.direction(in[P_OLD], old);
            const pair back_flow = face.behind * (p_new - last.x);
            last.Ax -= back_flow;
            work_on<2>({now.index - leap, t.mask}, [&](spot at) {
                if (now.owns(1)) {
                    store(pass.p_new, at, p_new);
                    if (pass.u)
                        store(pass.u, at, cg.solution(in[U], in[P_OLD], p.here));
                }
                if (now.owns(2))
                    cg.add_dots(sums, at, p.behind, last);
            });
            p.slide(in[P]);
            c = in[C];

            team.show(P, p.here);
            team.show(C, c);
            team.show(P_NEW, p_new);
            team.meet();
            last = {p_new, p_new + (back_flow + face.sideways(team, P_NEW, p_new)), D,
                    old.inverse_D};
        });
    });

    if (add_to_sums<HS_CG_SUMS>(plan.target, sums) && pass.advanced) {
        __syncthreads();
        if (threadIdx.x == 0) {
            hs_cg_state state = *pass.advanced;
            hs_cg_advance(&state);
            *pass.advanced = state;
        }
    }
}

// The latest whole pass. While recording it is held back, so that a cg_advance right after it can
// ride along instead of costing a launch.
static thread_local struct {
    hs_tile tile;
    hs_region at;
    whole_pass pass;
} latest;

template <int DIMS, bool DIAGONAL> static void launch_latest(void) {
    typedef team<typename tuned<DIMS>::cg, 4, 3> pass_team;
    launch_march<pass_team, pass_kernel<pass_team, DIAGONAL>>(&latest.at, all_around(2),
                                                              latest.pass);
}

template <bool DIAGONAL>
static void start_pass(const hs_region *at, const hs_operator *A, const hs_cg_pass *pass) {
    if (pass->update && pass->dots) {
        launch_held_back();
        latest = {*at->tile, {&latest.tile, at->box, at->sums}, {*pass, *A, NULL}};
        context.held_back =
            at->tile->dims == 2 ? launch_latest<2, DIAGONAL> : launch_latest<3, DIAGONAL>;
        if (!context.recording)
            launch_held_back();
    } else if (pass->update) {
        multiply(at, update_op<DIAGONAL>{{{*A, pass->p, {pass->p_old, pass->u}}, *pass, {}}});
    } else if (pass->dots) {
        multiply(at, dots_op<DIAGONAL>{{{*A, pass->p_new, {pass->p}}, *pass, {}}});
    }
}

static void cg_pass(const hs_region *at, const hs_operator *A, const hs_cg_pass *pass) {
    if (!hs_box_empty(at->box))
        (pass->diagonal ? start_pass<true> : start_pass<false>)(at, A, pass);
}

static __global__ void advance_kernel(hs_cg_state *state) {
    await_turn();
    hs_cg_advance(state);
}

static void cg_advance(hs_cg_state *state) {
    if (context.held_back && latest.at.sums && latest.pass.state == state) {
        latest.pass.advanced = state;
        launch_held_back();
    } else {
        launch(advance_kernel, 1, 1, 0, state);
    }
}

void add_cg_kernels(hs_kernels *table) {
    table->cg_pass = cg_pass;
    table->cg_advance = cg_advance;
}

} // namespace hs_cuda
