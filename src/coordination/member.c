#include "coordination/member.h"

#include "base/allocator.h"

typedef struct letter {
  mr_job job;
  mr_member *member;
  mr_outgoing message;
  char record[];
} letter;

static void deliver(mr_job *job) {
  letter *posted = (letter *)job;
  mr_status_destroy(mr_link_send(posted->member->link, &posted->message));
  mr_deallocate(posted->member->allocator, posted);
}

void mr_member_post(mr_member *member, const mr_outgoing *message) {
  size_t size = mr_outgoing_write_record(message, NULL);
  letter *posted = mr_allocate(member->allocator, sizeof *posted + size);
  if (!posted) {
    mr_link_close(member->link, mr_status_out_of_memory());
    return;
  }
  mr_outgoing_write_record(message, posted->record);
  posted->job.run = deliver;
  posted->member = member;
  posted->message = (mr_outgoing){message->kind, message->id, .record = {posted->record, size}};
  mr_queue_submit(member->outbox, &posted->job);
}

void mr_member_answer(mr_member *member, uint64_t id, mr_status status) {
  mr_wire_error error = mr_wire_error_of(status);
  mr_outgoing failure = {MR_FRAME_ERROR, id, mr_archive_wire_error, &error};
  mr_member_post(member, status ? &failure : &(mr_outgoing){MR_FRAME_ANSWER, id});
}
