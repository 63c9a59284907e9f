// What goes over a connection. A frame is a header, a record (runtime/archive.h) and a payload of
// raw bytes. A lone zero byte between frames is a heartbeat.
//
// A client begins with a greeting. Each frame of its own that has an id gets one answer with that
// id, in any order. The functions here work on plain bytes, whoever wrote them.
#ifndef MESHRUN_NETWORK_FRAME_H
#define MESHRUN_NETWORK_FRAME_H

#include "runtime/archive.h"

#define MR_FRAME_MAGIC 0x4d52  // "RM". Its first byte is not a heartbeat.

enum { MR_HEARTBEAT = 0, MR_LARGEST_GREETING = 1024 };

typedef enum mr_frame_kind {
  MR_FRAME_GREETING = 1,
  MR_FRAME_ANSWER,
  MR_FRAME_ERROR,      // An answer. With the id 0, the reason why the connection ends.
  MR_FRAME_FIRST_OWN,  // Each protocol numbers its own kinds from here.
} mr_frame_kind;

typedef struct mr_frame_header {
  uint16_t magic;
  uint16_t kind;
  uint32_t record_size;
  uint64_t id;
  uint64_t payload_size;
} mr_frame_header;

typedef struct mr_frame {
  mr_frame_header header;
  mr_bytes record;
} mr_frame;

// A frame to be sent.
typedef struct mr_outgoing {
  int kind;
  uint64_t id;
  mr_archive_function fields;
  const void *object;
  mr_bytes payload;
  mr_bytes record;  // Without `fields`: one that has been written already, or none.
} mr_outgoing;

// Returns the size of the message's record, and writes it unless `out_data` is NULL.
size_t mr_outgoing_write_record(const mr_outgoing *message, char *out_data);

typedef struct mr_greeting {
  const char *protocol;  // With its version.
  const char *token;
} mr_greeting;

// The answer to a greeting.
typedef struct mr_terms {
  double heartbeat_seconds;
  int heartbeat_tolerance;
  int64_t message_limit;  // For the record and the payload of a client's frame together.
} mr_terms;

typedef struct mr_wire_error {
  int code;
  const char *message;
} mr_wire_error;

void mr_archive_greeting(mr_archive *archive, void *greeting);
void mr_archive_terms(mr_archive *archive, void *terms);
void mr_archive_wire_error(mr_archive *archive, void *error);

// The first borrows from `status`. The second never gives MR_OK.
mr_wire_error mr_wire_error_of(mr_status status);
mr_status mr_wire_error_status(mr_wire_error error);

// Fills in the defaults, and refuses what cannot work.
mr_status mr_terms_complete(mr_terms *terms);

mr_status mr_frame_check_header(const mr_frame_header *header, uint64_t message_limit);

// Reads the record into a zeroed object, whose parts are put in `arena`. Needs no guard, and takes
// a NULL arena to be one that could not be made.
mr_status mr_frame_decode(const mr_frame *frame, mr_arena *arena, mr_archive_function fields,
                          void *out_object);

// The error for a frame that breaks the protocol, after which its connection is closed.
mr_status mr_frame_malformed(const char *format, ...) MR_PRINTF(1);

#endif
