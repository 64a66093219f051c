// The operations that solvers are written in. A back end fills a table with a runtime, the required
// operations, any fused ones that pay, and its tuning figures (docs/backends.md).
//
// An operation works on any box of a tile, even an empty one, and writes no cell outside it.
// Operations run in the order of the calls but may return before they finish. Fields, sums and the
// CG state lie in memory from `allocate`, which the host must not touch itself.
//
// Ghost cells beyond a wall hold zero in every vector, and HS_WALL in c. Every other element of a
// field is finite, whether it is up to date or not.
#pragma once

#include "base/error.h"
#include "kernels/arithmetic.h"
#include "kernels/cg_state.h"
#include "kernels/sstep_state.h"
#include "kernels/tile.h"
#include "kernels/tuning.h"

#include <stddef.h>

enum { HS_MAX_SUMS = HS_LAYER_SUMS * HS_MAX_BLOCK + 1, HS_MAX_STEPS = 16 };

// Where an operation works. It adds its dot products to `sums`, in an order that does not change
// from run to run; with NULL it drops them.
typedef struct {
    const hs_tile *tile;
    hs_box box;
    double *sums;
} hs_region;

// The matrix in its compact form: (Ax)_P = x_P + Σ face (x_P - x_Q) over the neighbours Q, where a
// face along axis d is scale[d] max(c_P + c_Q, 0). Its diagonal is D = 1 + Σ face.
typedef struct {
    const double *c;
    double scale[3];
} hs_operator;

// The matrix with its faces stored, for many steps a pass and for coarse levels:
// (Ax)_P = mass_P x_P + Σ face (x_P - x_Q). Beyond the walls faces are 0 and the mass is 1.
typedef struct {
    bool single;   // floats, which only preconditioners use; otherwise doubles
    void *face[3]; // face[d] at P joins P to its lower neighbour along axis d
    float *mass;   // NULL for 1; only coarse levels have one, and they relax with M = D
} hs_stencil;

// M is I, D, or D with the faces inside runs of HS_RUN cells along y. Runs start at the tile's
// lowest row, and a box must not cut one.
typedef enum { HS_NO_PRECONDITIONER, HS_JAC_DIAG, HS_JAC_BLOCK } hs_preconditioner;

// One iteration of CG in one pass. With the coefficients in `state`, and unless it has stopped:
//   update: p_new = (p - beta_old p_old - alpha M⁻¹Ap) + beta p;  u += alpha_old p_old + alpha p
//   dots:   the HS_CG_SUMS sums, for the direction p_new and z = p_new - beta p
// `update` reads one layer of p around the box and `dots` one of p_new. When both are asked for,
// that layer of p_new is already up to date, and a backend may instead compute it again: p is then
// valid two layers out and p_old one.
typedef struct {
    bool update, dots;
    bool diagonal; // M = D, not I
    const hs_cg_state *state;
    const double *p_old, *p;
    double *p_new; // is p_old where the tuning says `cg_in_place`
    double *u;     // NULL leaves u alone
    // For a tile in cache, where arithmetic costs more than bytes. If `kept` is given, `dots`
    // leaves M⁻¹A p_new there for the next `update`.
    double *kept;
} hs_cg_pass;

// A block of s-step CG, whose scalars are in `state`. Both of its passes read `depth` layers of p,
// z and c around the box, corners included, and do nothing once the state has stopped.
typedef struct {
    int depth;     // 1 to the tuning's `max_block`
    bool diagonal; // as in the state
    const hs_sstep_state *state;
    double *p, *z; // are only read
    double *p_new, *z_new, *u;
} hs_sstep;

// The vector work of CG around a single-precision preconditioner, in two phases:
//   turn:    p = a z + b p_old, in place;  u += alpha_old p_old + alpha p
//   descend: r -= alpha A p;  narrow = scale r. Sums r·r.
// `descend` reads one layer of p around the box, which is up to date beforehand. The box of a lone
// `turn` may lie in the halo.
typedef struct {
    bool turn, descend;
    double a, b, alpha_old, alpha, scale;
    const float *z;
    double *p, *u, *r; // a NULL u is left alone
    float *narrow;
} hs_pcg_step;

// The vector updates of pipelined CG, where z = M⁻¹r and t = M⁻¹s may be r and s themselves:
//   u += alpha p;  p = (z - alpha t) + beta p;  r -= alpha s;  s = (az - alpha at) + beta s
// Adds the HS_CG_SUMS sums of the new vectors as if M were I: r·r, p·s, r·s, s·s, r·r.
typedef struct {
    double alpha, beta;
    const double *z, *t, *az, *at;
    double *u, *p, *r, *s;
} hs_pipe_update;

// Several steps on A x = b in one pass, in the stencil's precision:
//   x = from (0 if NULL) + the value in coarse_x of the coarse cell that holds it, if given
//   x = x + momentum[k] (x - x_old) + weight[k] M⁻¹(b - A x)    for k = 0 .. steps - 1
// The first x_old is from_old; if that is NULL, momentum[0] is 0. The last x goes to `to` and the
// one before to `to_old`, if given; neither is an input. Adds b·x to sums[0]. If coarse_b is given,
// each coarse cell of hs_box_coarsen(box) receives the sum of b - A x over its fine cells.
// Inputs are valid hs_relax_reach layers around the box, corners included, the stencil one more,
// and coarse_x above all of those cells that lie in the mesh. coarse_x and coarse_b come in single
// precision, with M = D and without from_old or to_old: coarse_b without `from`, or coarse_x with
// it. The coarse tile has at least `steps` ghost layers.
typedef struct {
    int steps;     // 1 to the tuning's `max_steps`; at most HS_MAX_SMOOTHING with a coarse tile
    bool diagonal; // M = D, not I
    double momentum[HS_MAX_STEPS], weight[HS_MAX_STEPS];
    const void *b, *from, *from_old;
    void *to, *to_old;
    const hs_tile *coarse;
    int shift[3]; // 1 where the coarse mesh is halved, else 0
    const float *coarse_x;
    float *coarse_b;
} hs_relaxation;

enum { HS_MAX_SMOOTHING = 4 };

// A step from zero needs no neighbours. A restriction needs one more layer for the residual, and
// one for coarse cells that overhang the box.
HS_INLINE int hs_relax_reach(int steps, bool from_zero, bool restricts) {
    return steps - (from_zero ? 1 : 0) + (restricts ? 2 : 0);
}

// Weighted transfers between a level and one with only its even cells along `axis`, in single
// precision. The prolongation P copies an even cell. It gives an odd one the mean of its two
// neighbours, weighted by the faces to them, which carries a steady flow through it unchanged.
typedef struct {
    const hs_tile *fine, *coarse;
    const hs_stencil *A; // the fine one
    int axis;
} hs_halving;

typedef struct hs_recording hs_recording;
typedef struct hs_launch hs_launch;
typedef struct hs_streams hs_streams;

typedef struct {
    const char *name; // the instruction set, "reference", or the device's programming model
    hs_tuning tuning;

    // ---- The runtime

    bool on_device;              // fields are out of the host's reach
    size_t (*cache_bytes)(void); // that one call can use; NULL if cg_pass takes no `kept`

    // Memory, released with the size that it was asked for. Allocations return NULL without any.
    void *(*allocate)(size_t bytes, bool huge_pages); // `touch` it before use
    void (*touch)(void *memory, size_t bytes);        // leaves new memory zero, and near the caller
    void (*release)(void *memory, size_t bytes);
    void *(*allocate_staging)(size_t bytes); // for the host, and for pack and unpack
    void (*release_staging)(void *memory);
    void (*clear)(void *memory, size_t bytes);
    void (*upload)(void *memory, const void *host, size_t bytes);   // `host` is free on return
    void (*download)(void *host, const void *memory, size_t bytes); // waits

    // Order.
    void (*enter)(void); // optional: prepares a thread, for hs_kernels_enter
    void (*wait)(void);  // until every operation has finished
    bool (*busy)(void);  // whether `wait` would wait

    // Optional. Operations between record and finish do not run, but can be replayed without the
    // host in between. They include none that waits, and no upload. `allocate` and `touch` are
    // not recorded: a table that lacks `relax` must let them act at once.
    void (*record)(void);
    hs_recording *(*finish)(void);
    void (*replay)(hs_recording *recording);
    void (*discard)(hs_recording *recording);

    const hs_streams *streams; // optional: see streams.h

    // Runs a portable kernel, in a back end that takes its operations from kernels/reference/.
    void (*launch)(const hs_launch *launch);

    // ---- Required operations

    // The box, x fastest, to and from a dense buffer in staging or field memory. A cell has 4 or 8
    // bytes. The box may lie in the halo, as it may for fill, convert and assemble.
    void (*pack)(const hs_region *at, size_t cell_bytes, const void *field, void *buffer);
    void (*unpack)(const hs_region *at, size_t cell_bytes, const void *buffer, void *field);
    void (*fill)(const hs_region *at, float value, float *x);

    // y = a x + b y. With b = 0, y is not read.
    void (*axpby)(const hs_region *at, double a, const double *x, double b, double *y);
    // Sums x·y, or x alone if y is NULL, with an error that does not grow with the cell count.
    void (*dot)(const hs_region *at, const double *x, const double *y);
    // u = (1 - fraction) u + fraction whole[partner], where `whole` is the dense mesh, x fastest.
    void (*mix)(const hs_region *at, double fraction, hs_pairing pairing, const double *whole,
                double *u);

    // An operation that applies A reads one layer around the box, without corners.
    // y = A x. Sums x·Ax.
    void (*apply)(const hs_region *at, const hs_operator *A, const double *x, double *y);
    // r = b - A u, unless r is NULL. Sums r·r and Du·Du.
    void (*residual)(const hs_region *at, const hs_operator *A, const double *b, const double *u,
                     double *r);
    // z = M⁻¹r, for M other than I. Sums r·z.
    void (*precondition)(const hs_region *at, const hs_operator *A, hs_preconditioner M,
                         const double *r, double *z);

    // Writes the faces of A. Reads one layer of c below the box.
    void (*assemble)(const hs_region *at, const hs_operator *A, const hs_stencil *stencil);
    // `at` is on the coarse tile; single precision. A coarse mass is the sum of the fine ones in
    // the mesh. A coarse face is the sum of the fine faces that it covers, halved along a halved
    // axis.
    void (*coarsen)(const hs_region *at, const hs_tile *fine_tile, const hs_stencil *fine,
                    const int shift[3], const hs_stencil *coarse);

    // These five are in single precision, and read two layers of the fine stencil around their fine
    // cells. Sums the number of gaps (HS_GAP_RATIO) among the cells' lower faces.
    void (*count_gaps)(const hs_region *at, const hs_stencil *A);
    // Sums s³ and s⁴ over the cells that are odd along the axis. With the even cells held at 0, two
    // Jacobi steps take an odd one from 1 to 1 - 2/s.
    void (*stiffness)(const hs_region *at, const hs_stencil *A, int axis);
    // `at` is on the coarse tile. Its mass is Pᵀ mass, and its face along the axis is two fine ones
    // in series. Any other face between two odd cells goes to the even faces on either side, in
    // proportion to the product of the two cells' weights.
    void (*coarsen_along)(const hs_region *at, const hs_halving *halving, const hs_stencil *coarse);
    // coarse_b = Pᵀ(b - A x), or Pᵀb if x is NULL. `at` is on the coarse tile, and may lie in its
    // halo.
    void (*restrict_along)(const hs_region *at, const hs_halving *halving, const float *b,
                           const float *x, float *coarse_b);
    // x += P coarse_x if it `adds`, else x = P coarse_x. The box may lie in the halo.
    void (*prolong_along)(const hs_region *at, const hs_halving *halving, const float *coarse_x,
                          bool adds, float *x);

    // ---- Required only to stand in for a fused operation that the table lacks

    // y = a x, from doubles to floats if `narrows` and otherwise from floats to doubles.
    void (*convert)(const hs_region *at, bool narrows, double a, const void *x, void *y);
    // y = D x.
    void (*apply_diagonal)(const hs_region *at, const hs_operator *A, const double *x, double *y);
    // The three parts of `relax`. One step, without coarse_x and coarse_b:
    void (*relax_step)(const hs_region *at, const hs_stencil *A, const hs_relaxation *how);
    // to = from + the value in coarse_x of the coarse cell that holds it:
    void (*prolong)(const hs_region *at, const hs_relaxation *how);
    // coarse_b = the sum of b - A from over each coarse cell; `at` is on the coarse tile:
    void (*restrict_residual)(const hs_region *at, const hs_tile *fine_tile, const hs_stencil *A,
                              const hs_relaxation *how);

    // ---- Fused operations. Each is optional, and saves passes over memory or waits for the host.

    // u += alpha p;  r -= alpha w. Sums r·r.
    void (*descend)(const hs_region *at, double alpha, const double *p, const double *w, double *u,
                    double *r);
    void (*pipe_update)(const hs_region *at, const hs_pipe_update *update);
    void (*cg_pass)(const hs_region *at, const hs_operator *A, const hs_cg_pass *pass);
    // x_old = x + momentum (x - x_old) + weight M⁻¹(b - A x), for jac_block.
    void (*relax_runs)(const hs_region *at, const hs_operator *A, double momentum, double weight,
                       const double *b, const double *x, double *x_old);
    // Sums z·Az, and unless p is NULL z·Ap and p·Ap. Only their totals over the mesh are defined:
    // a back end may count a face's term in either of its cells.
    void (*operator_dots)(const hs_region *at, const hs_operator *A, const float *z,
                          const double *p);
    void (*pcg_step)(const hs_region *at, const hs_operator *A, const hs_pcg_step *step);
    void (*relax)(const hs_region *at, const hs_stencil *A, const hs_relaxation *how);
    // Adds the hs_sstep_sums sums of kernels/sstep_state.h.
    void (*sstep_moments)(const hs_region *at, const hs_operator *A, const hs_sstep *block);
    // Takes the state's steps, from p and z to p_new and z_new.
    void (*sstep_iterate)(const hs_region *at, const hs_operator *A, const hs_sstep *block);

    // These act where the state lives, and on no region. They stay last.
    void (*cg_advance)(hs_cg_state *state);
    void (*sstep_advance)(hs_sstep_state *state, int depth);
} hs_kernels;

// Every operation on a region is in one of these lists, or table.c does not compile.
// clang-format off
#define HS_WEIGHTED_OPERATIONS(X)                                                                  \
    X(count_gaps) X(stiffness) X(coarsen_along) X(restrict_along) X(prolong_along)
#define HS_REQUIRED_OPERATIONS(X)                                                                  \
    X(pack) X(unpack) X(fill) X(axpby) X(dot) X(mix) X(apply) X(residual) X(precondition)          \
    X(assemble) X(coarsen) HS_WEIGHTED_OPERATIONS(X)
#define HS_PART_OPERATIONS(X)                                                                      \
    X(convert) X(apply_diagonal) X(relax_step) X(prolong) X(restrict_residual)
#define HS_FUSED_OPERATIONS(X)                                                                     \
    X(descend) X(pipe_update) X(cg_pass) X(relax_runs) X(operator_dots) X(pcg_step) X(relax)       \
    X(sstep_moments) X(sstep_iterate)
// clang-format on

// The last step of filling a table: puts required operations together in place of each fused one
// that it lacks. Returns the table, or NULL with the name of an entry that it cannot do without.
const hs_kernels *hs_kernels_complete(hs_kernels *table, hs_error *error);

// A thread enters a table before it calls the operations, much as it would pick a GPU. That is how
// an operation finds the others. Leaving releases the scratch fields that they have taken.
void hs_kernels_enter(const hs_kernels *table);
void hs_kernels_leave(void);
const hs_kernels *hs_kernels_entered(void);

// The CPU table for an instruction set ("baseline", "avx2", "avx512"), or for the best one that
// this CPU has if `isa` is NULL. Returns NULL, with the reason, if there is none.
const hs_kernels *hs_cpu_kernels(const char *isa, hs_error *error);

// The portable kernels as plain loops on the host.
const hs_kernels *hs_reference_kernels(hs_error *error);

// Tells the CPU kernels a thread's share of the cache, from which they size their blocks.
void hs_cpu_set_cache(size_t bytes);

// Tells them the size of the system's huge pages, on which they start the fields that can fill one.
void hs_cpu_set_huge_page(size_t bytes);
