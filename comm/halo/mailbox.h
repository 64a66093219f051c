// Carries a halo's links between near workers. The sender packs into its own outbox and raises its
// counter; the receiver unpacks straight from there. Nobody waits for more than its own peers.
#pragma once

#include "comm/halo/packing.h"
#include "comm/worker.h"

typedef struct hs_mailbox hs_mailbox;

// Collective over the near workers. The links outlive the mailbox.
hs_mailbox *hs_mailbox_create(hs_comm *comm, hs_links out, hs_links in);
void hs_mailbox_destroy(hs_mailbox *mailbox);

void hs_mailbox_send(hs_mailbox *mailbox, const hs_round *round);
void hs_mailbox_receive(hs_mailbox *mailbox, const hs_round *round);

// Until every worker of this rank has sent.
void hs_mailbox_await_team(hs_mailbox *mailbox, uint32_t round);
