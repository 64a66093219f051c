// Carries a halo's links between near workers. The sender packs into its own outbox and raises its
// counter; the receiver unpacks straight from there. Nobody waits for more than its own peers.
#pragma once

#include "comm/halo/plan.h"
#include "comm/worker.h"

typedef struct hs_mailbox hs_mailbox;

// Collective over the near workers. The shape and links outlive the mailbox.
hs_mailbox *hs_mailbox_create(hs_comm *comm, const hs_halo_shape *shape, hs_links out, hs_links in);
void hs_mailbox_destroy(hs_mailbox *mailbox);

// Rounds count from 1.
void hs_mailbox_send(hs_mailbox *mailbox, uint32_t round, void *const from[]);
void hs_mailbox_receive(hs_mailbox *mailbox, uint32_t round, void *const to[]);

// Until every worker of this rank has sent.
void hs_mailbox_await_team(hs_mailbox *mailbox, uint32_t round);
