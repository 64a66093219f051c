#include "io/fields/team.h"

#include "comm/job.h"

// Pieces are as long as can be in x, then in y, since that is the order of the file.
static void piece_extents(hs_box box, int64_t extents[3]) {
    int64_t room = HS_PIECE_CELLS;
    for (int d = 0; d < 3; d++) {
        extents[d] = hs_max(hs_min(hs_box_extent(box, d), room), 1);
        room /= extents[d];
    }
}

int64_t hs_piece_count(hs_box box) {
    int64_t extents[3], count = 1;
    piece_extents(box, extents);
    for (int d = 0; d < 3; d++)
        count *= hs_ceil_div(hs_box_extent(box, d), extents[d]);
    return count;
}

hs_box hs_piece(hs_box box, int64_t index) {
    int64_t extents[3];
    piece_extents(box, extents);
    for (int d = 0; d < 3; d++) {
        const int64_t count = hs_max(hs_ceil_div(hs_box_extent(box, d), extents[d]), 1);
        const int64_t lo = box.lo[d] + index % count * extents[d];
        box = hs_box_slice(box, d, lo, lo + extents[d]);
        index /= count;
    }
    return box;
}

typedef struct {
    bool ok;
    hs_error error;
} verdict;

bool hs_fields_delegate(hs_comm *comm, const hs_simulation *simulation, hs_team_task *task,
                        void *context, hs_error *error) {
    const hs_fields_team team = {hs_team_size(comm), hs_team_share(comm, (void *)simulation)};
    verdict mine = {0};
    if (hs_team_member(comm) == 0)
        mine.ok = hs_job_agree(task(team, context, &mine.error), &mine.error);
    hs_team_barrier(comm);
    const verdict first = *(verdict *)hs_team_share(comm, &mine)[0];
    hs_team_barrier(comm);
    if (!first.ok)
        *error = first.error;
    return first.ok;
}
