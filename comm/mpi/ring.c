// An all-gather of boxes, straight into each holder's dense mesh. MPI_Allgatherv would need a
// second copy of the mesh, since boxes interleave. Like it for large data, this passes them round
// a ring.
#include "comm/mpi/session.h"

#include <limits.h>
#include <stdlib.h>

typedef struct {
    const int64_t *cells;
    const hs_box *boxes;
    const int *holder_of;
    int ranks;
} shares;

static MPI_Datatype box_type(const int64_t cells[3], hs_box box) {
    const MPI_Aint row = cells[0] * (MPI_Aint)sizeof(double);
    MPI_Datatype plane, planes;
    MPI_Type_create_hvector((int)hs_box_extent(box, 1), (int)hs_box_extent(box, 0), row, MPI_DOUBLE,
                            &plane);
    MPI_Type_create_hvector((int)hs_box_extent(box, 2), 1, row * cells[1], plane, &planes);
    MPI_Type_free(&plane);
    return planes;
}

// The boxes of all the ranks that a holder holds for. A holder is the lowest of them.
static MPI_Datatype share_type(const shares *all, int holder) {
    const int candidates = all->holder_of ? all->ranks - holder : 1;
    MPI_Datatype *types = hs_calloc((size_t)candidates, sizeof(MPI_Datatype)), share;
    MPI_Aint *offsets = hs_calloc((size_t)candidates, sizeof *offsets);
    int *ones = hs_calloc((size_t)candidates, sizeof *ones), count = 0;
    for (int rank = holder; rank < holder + candidates; rank++) {
        const hs_box box = all->boxes[rank];
        if (hs_box_empty(box) || (all->holder_of && all->holder_of[rank] != holder))
            continue;
        const int64_t first = (box.lo[2] * all->cells[1] + box.lo[1]) * all->cells[0] + box.lo[0];
        types[count] = box_type(all->cells, box);
        offsets[count] = first * (MPI_Aint)sizeof(double);
        ones[count++] = 1;
    }
    MPI_Type_create_struct(count, ones, offsets, types, &share);
    MPI_Type_commit(&share);
    for (int n = 0; n < count; n++)
        MPI_Type_free(&types[n]);
    free(types);
    free(offsets);
    free(ones);
    return share;
}

// The holder after or before this one, in a circle.
static int next_holder(const shares *all, int holder, int step) {
    do
        holder = (holder + step + all->ranks) % all->ranks;
    while (all->holder_of && all->holder_of[holder] != holder);
    return holder;
}

void hs_ring_complete_mesh(double *mesh, const int64_t cells[3], const hs_box *boxes,
                           const int *holder_of) {
    if (hs_max(cells[0], hs_max(cells[1], cells[2])) > INT_MAX)
        hs_die("the long-range exchange takes at most %d cells along an axis", INT_MAX);
    MPI_Comm comm = hs_mpi_comm(HS_JOB);
    shares all = {.cells = cells, .boxes = boxes, .holder_of = holder_of};
    int me;
    MPI_Comm_size(comm, &all.ranks);
    MPI_Comm_rank(comm, &me);
    const int left = next_holder(&all, me, -1), right = next_holder(&all, me, 1);

    MPI_Datatype outgoing = share_type(&all, me);
    for (int holder = left; holder != me; holder = next_holder(&all, holder, -1)) {
        MPI_Datatype incoming = share_type(&all, holder);
        MPI_Request requests[2];
        MPI_Irecv(mesh, 1, incoming, left, HS_TAG_MESH, comm, &requests[0]);
        MPI_Isend(mesh, 1, outgoing, right, HS_TAG_MESH, comm, &requests[1]);
        hs_mpi_wait(2, requests);
        MPI_Type_free(&outgoing); // NOLINT(clang-analyzer-optin.mpi.MPI-Checker): just waited
        outgoing = incoming;
    }
    MPI_Type_free(&outgoing);
}
