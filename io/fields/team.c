#include "io/fields/team.h"

#include "comm/job.h"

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
