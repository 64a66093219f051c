// CG in TeaLeaf's pattern: three sweeps, one halo exchange and two reductions an iteration, and a
// fourth sweep for a preconditioner.
#include "solvers/methods/pcg.h"
#include "solvers/solver.h"

static hs_cost cost(const hs_method *method, int dims, bool on_device) {
    (void)dims, (void)on_device;
    const double z = method->preconditioner == HS_NO_PRECONDITIONER ? 0 : 8;
    return (hs_cost){1, .fields = 16 + z, .working_set = 40 + z, .traffic = HS_PCG_TRAFFIC + 3 * z,
                     .applications = 1};
}

static void *precondition(hs_worker *worker, void *z, hs_region region, void *r) {
    worker->kernels->precondition(&region, &worker->A, worker->method.preconditioner, r, z);
    return z;
}

static void *create(hs_worker *worker) {
    if (worker->method.preconditioner == HS_NO_PRECONDITIONER)
        return hs_pcg_create(worker, NULL, NULL, false);
    return hs_pcg_create(worker, precondition, hs_new_vector(worker), false);
}

const hs_solver hs_cg_classic = {true, false, cost, create, hs_pcg_solve};
