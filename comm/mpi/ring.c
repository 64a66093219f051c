// An all-gather of boxes, straight into each holder's dense mesh. MPI_Allgatherv would need a
// second copy of the mesh, since boxes interleave. Like it for large data, this passes them round
// a ring.
#include "comm/mpi/session.h"

#include <limits.h>
#include <stdlib.h>

// The ranks in order of their holders, so that each holder's are together, itself first.
typedef struct {
    const hs_mesh_shares *shares;
    int ranks;
    int *order; // NULL if each rank is its own holder
} circle;

static int rank_at(const circle *all, int place) {
    return all->order ? all->order[place] : place;
}

static bool holder_at(const circle *all, int place) {
    return !all->order || all->shares->holder_of[all->order[place]] == all->order[place];
}

// A counting sort. Returns the place of the holder `me`.
static int sort_by_holder(circle *all, int me) {
    const int *holder_of = all->shares->holder_of;
    int *next = hs_calloc((size_t)all->ranks + 1, sizeof *next);
    for (int rank = 0; rank < all->ranks; rank++)
        next[holder_of[rank] + 1]++;
    for (int rank = 1; rank < all->ranks; rank++)
        next[rank] += next[rank - 1];
    const int own_place = next[me];
    all->order = hs_calloc((size_t)all->ranks, sizeof *all->order);
    for (int rank = 0; rank < all->ranks; rank++)
        all->order[next[holder_of[rank]]++] = rank;
    free(next);
    return own_place;
}

// The place of the holder after or before this one.
static int next_holder(const circle *all, int place, int step) {
    do
        place = (place + step + all->ranks) % all->ranks;
    while (!holder_at(all, place));
    return place;
}

static MPI_Datatype box_type(const int64_t cells[3], hs_box box) {
    const MPI_Aint row = cells[0] * (MPI_Aint)sizeof(double);
    MPI_Datatype plane, planes;
    MPI_Type_create_hvector((int)hs_box_extent(box, 1), (int)hs_box_extent(box, 0), row, MPI_DOUBLE,
                            &plane);
    MPI_Type_create_hvector((int)hs_box_extent(box, 2), 1, row * cells[1], plane, &planes);
    MPI_Type_free(&plane);
    return planes;
}

// The boxes of all the ranks that the holder at `place` holds for.
static MPI_Datatype share_type(const circle *all, int place) {
    const int64_t *cells = all->shares->partition->cells;
    const int next = next_holder(all, place, 1), end = next > place ? next : all->ranks;
    MPI_Datatype *types = hs_calloc((size_t)(end - place), sizeof(MPI_Datatype)), share;
    MPI_Aint *offsets = hs_calloc((size_t)(end - place), sizeof *offsets);
    int *ones = hs_calloc((size_t)(end - place), sizeof *ones), count = 0;
    for (; place < end; place++) {
        const hs_box box =
            hs_layout_rank_box(all->shares->layout, all->shares->partition, rank_at(all, place));
        if (hs_box_empty(box))
            continue;
        const int64_t first = (box.lo[2] * cells[1] + box.lo[1]) * cells[0] + box.lo[0];
        types[count] = box_type(cells, box);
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

void hs_ring_complete_mesh(double *mesh, const hs_mesh_shares *shares) {
    const int64_t *cells = shares->partition->cells;
    if (hs_max(cells[0], hs_max(cells[1], cells[2])) > INT_MAX)
        hs_die("the long-range exchange takes at most %d cells along an axis", INT_MAX);
    MPI_Comm comm = hs_mpi_comm(HS_JOB);
    circle all = {.shares = shares};
    int me;
    MPI_Comm_size(comm, &all.ranks);
    MPI_Comm_rank(comm, &me);
    const int own = shares->holder_of ? sort_by_holder(&all, me) : me;
    const int left = rank_at(&all, next_holder(&all, own, -1));
    const int right = rank_at(&all, next_holder(&all, own, 1));

    MPI_Datatype outgoing = share_type(&all, own);
    for (int place = next_holder(&all, own, -1); place != own;
         place = next_holder(&all, place, -1)) {
        MPI_Datatype incoming = share_type(&all, place);
        MPI_Request requests[2];
        MPI_Irecv(mesh, 1, incoming, left, HS_TAG_MESH, comm, &requests[0]);
        MPI_Isend(mesh, 1, outgoing, right, HS_TAG_MESH, comm, &requests[1]);
        hs_mpi_wait(2, requests);
        MPI_Type_free(&outgoing); // NOLINT(clang-analyzer-optin.mpi.MPI-Checker): just waited
        outgoing = incoming;
    }
    MPI_Type_free(&outgoing);
    free(all.order);
}
