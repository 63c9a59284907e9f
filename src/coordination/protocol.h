// What the coordination service and its clients say to each other.
#ifndef MESHRUN_COORDINATION_PROTOCOL_H
#define MESHRUN_COORDINATION_PROTOCOL_H

#include "network/frame.h"

#define MR_COORDINATION_PROTOCOL "meshrun coordination 1"
#define MR_COORDINATION_END "the processes have shut down"

// Each request has an mr_coordination_request, of which it uses the fields named here.
typedef enum mr_coordination_kind {
  MR_COORDINATION_JOIN = MR_FRAME_FIRST_OWN,  // process_id, process_count. It comes first.
  MR_COORDINATION_SHUT_DOWN,
  MR_COORDINATION_BARRIER,  // text, process_ids
  MR_COORDINATION_SET,      // text, value, overwrites
  MR_COORDINATION_GET,      // text, waits. Answered with mr_entries.
  MR_COORDINATION_DELETE,   // text
  MR_COORDINATION_LIST,     // text. Answered with mr_entries.
  MR_COORDINATION_REPORT,   // error
  // expired_id. Has that request answered with its time-out, which only the service can explain.
  MR_COORDINATION_EXPIRE,

  // Notices from the service, in the same record.
  MR_COORDINATION_LOST,   // process_id, error
  MR_COORDINATION_ENDED,  // All have shut down.
} mr_coordination_kind;

typedef struct mr_coordination_request {
  const char *text;
  mr_bytes value;
  int process_id;
  int process_count;
  const int *process_ids;
  int listed_count;
  bool overwrites;
  bool waits;
  int64_t expired_id;
  mr_wire_error error;
} mr_coordination_request;

typedef struct mr_entry {
  const char *key;
  mr_bytes value;
} mr_entry;

typedef struct mr_entries {
  mr_entry *items;
  int count;
} mr_entries;

void mr_archive_coordination_request(mr_archive *archive, void *request);
void mr_archive_entries(mr_archive *archive, void *entries);

#endif
