#include "comm/halo/mailbox.h"

#include "comm/halo/shared.h"

#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

// A worker's part of the shared memory. Rounds alternate between two buffers that follow the
// directory. A receiver that has sent round n - 1 has finished reading n - 2, whose buffer round n
// reuses.
typedef struct {
    alignas(HS_LINE) hs_counter sent;
    alignas(HS_LINE) size_t buffers[2]; // offsets from the outbox
    struct {
        int receiver;
        size_t offset;
    } directory[];
} outbox;

struct hs_mailbox {
    hs_comm *comm;
    hs_links out, in;
    hs_shared *shared;
    outbox *own;
    outbox **senders; // by link
    outbox **silent;  // the receivers that send nothing back; receiving tells enough of the others
    int silent_count;
    outbox **team;
};

static size_t whole_lines(size_t bytes) {
    return (size_t)hs_round_up((int64_t)bytes, HS_LINE);
}

static void open_outbox(hs_mailbox *mailbox) {
    const hs_links out = mailbox->out;
    const size_t header =
        whole_lines(sizeof(outbox) + (size_t)out.count * sizeof *mailbox->own->directory);
    size_t bytes = 0;
    for (int n = 0; n < out.count; n++) {
        out.at[n].offset = bytes;
        bytes += whole_lines(out.at[n].bytes);
    }
    mailbox->shared = hs_shared_create(mailbox->comm, header + 2 * bytes);
    outbox *own = hs_shared_part(mailbox->comm, mailbox->shared, mailbox->comm->worker);
    memset(own, 0, header + 2 * bytes);
    own->buffers[0] = header;
    own->buffers[1] = header + bytes;
    for (int n = 0; n < out.count; n++) {
        own->directory[n].receiver = out.at[n].receiver;
        own->directory[n].offset = out.at[n].offset;
    }
    mailbox->own = own;
}

static bool hears_from(hs_links in, int worker) {
    for (int n = 0; n < in.count; n++)
        if (in.at[n].sender == worker)
            return true;
    return false;
}

static void find_peers(hs_mailbox *mailbox) {
    const hs_comm *comm = mailbox->comm;
    const hs_links out = mailbox->out, in = mailbox->in;
    mailbox->senders = hs_calloc((size_t)in.count, sizeof(outbox *));
    for (int n = 0; n < in.count; n++) {
        outbox *theirs = hs_shared_part(comm, mailbox->shared, in.at[n].sender);
        int entry = 0;
        while (theirs->directory[entry].receiver != comm->worker)
            entry++;
        in.at[n].offset = theirs->directory[entry].offset;
        mailbox->senders[n] = theirs;
    }
    mailbox->silent = hs_calloc((size_t)out.count, sizeof(outbox *));
    for (int n = 0; n < out.count; n++)
        if (!hears_from(in, out.at[n].receiver))
            mailbox->silent[mailbox->silent_count++] =
                hs_shared_part(comm, mailbox->shared, out.at[n].receiver);
    mailbox->team = hs_calloc((size_t)comm->team_size, sizeof(outbox *));
    for (int n = 0; n < comm->team_size; n++)
        mailbox->team[n] = hs_shared_part(comm, mailbox->shared, comm->worker - comm->member + n);
}

hs_mailbox *hs_mailbox_create(hs_comm *comm, hs_links out, hs_links in) {
    hs_mailbox *mailbox = hs_calloc(1, sizeof *mailbox);
    *mailbox = (hs_mailbox){.comm = comm, .out = out, .in = in};
    open_outbox(mailbox);
    hs_near_sync(comm);
    find_peers(mailbox);
    return mailbox;
}

void hs_mailbox_destroy(hs_mailbox *mailbox) {
    hs_shared_destroy(mailbox->comm, mailbox->shared);
    free(mailbox->senders);
    free(mailbox->silent);
    free(mailbox->team);
    free(mailbox);
}

static void await(hs_comm *comm, outbox *theirs, uint32_t round, hs_phase phase) {
    if (hs_counter_reached(&theirs->sent, round))
        return;
    hs_phase_enter(comm, phase);
    hs_counter_await(&theirs->sent, round, comm->idle);
}

void hs_mailbox_send(hs_mailbox *mailbox, const hs_round *round) {
    hs_comm *comm = mailbox->comm;
    for (int n = 0; n < mailbox->silent_count; n++)
        await(comm, mailbox->silent[n], round->number - 1, HS_PHASE_HALO_WAIT);
    char *buffer = (char *)mailbox->own + mailbox->own->buffers[round->number % 2];
    for (int n = 0; n < mailbox->out.count; n++) {
        hs_phase_enter(comm, HS_PHASE_PACK);
        hs_link_pack(&mailbox->out.at[n], round, buffer);
    }
    hs_counter_raise(&mailbox->own->sent, round->number);
}

void hs_mailbox_receive(hs_mailbox *mailbox, const hs_round *round) {
    hs_comm *comm = mailbox->comm;
    for (int n = 0; n < mailbox->in.count; n++) {
        outbox *theirs = mailbox->senders[n];
        await(comm, theirs, round->number, HS_PHASE_HALO_WAIT);
        hs_phase_enter(comm, HS_PHASE_PACK);
        hs_link_receive(comm, &mailbox->in.at[n], round,
                        (char *)theirs + theirs->buffers[round->number % 2]);
    }
}

void hs_mailbox_await_team(hs_mailbox *mailbox, uint32_t round) {
    for (int n = 0; n < mailbox->comm->team_size; n++)
        await(mailbox->comm, mailbox->team[n], round, HS_PHASE_THREAD_SYNC);
}
