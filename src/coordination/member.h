// A connection, as the coordination service sees it. What is posted to it goes out on a thread of
// its own, so that a process that has frozen holds up no other.
#ifndef MESHRUN_COORDINATION_MEMBER_H
#define MESHRUN_COORDINATION_MEMBER_H

#include "network/link.h"
#include "runtime/queue.h"

typedef struct mr_member {
  const mr_allocator *allocator;
  mr_link *link;
  mr_queue *outbox;
  int process_id;  // -1 until it has joined.
} mr_member;

// Copies the message. Without memory for that, it closes the connection.
void mr_member_post(mr_member *member, const mr_outgoing *message);

// Answers with `status`, which is borrowed.
void mr_member_answer(mr_member *member, uint64_t id, mr_status status);

#endif
