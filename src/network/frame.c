#include "network/frame.h"

#include <inttypes.h>
#include <string.h>

_Static_assert(sizeof(mr_frame_header) == 24, "the header is sent as it is");

size_t mr_outgoing_write_record(const mr_outgoing *message, char *out_data) {
  if (message->fields) return mr_archive_write(message->fields, message->object, 0, out_data);
  if (out_data && message->record.size)
    memcpy(out_data, message->record.data, message->record.size);
  return message->record.size;
}

void mr_archive_greeting(mr_archive *archive, void *greeting) {
  mr_greeting *fields = greeting;
  mr_archive_text(archive, &fields->protocol);
  mr_archive_text(archive, &fields->token);
}

void mr_archive_terms(mr_archive *archive, void *terms) {
  mr_terms *fields = terms;
  mr_archive_real(archive, &fields->heartbeat_seconds);
  mr_archive_int(archive, &fields->heartbeat_tolerance);
  mr_archive_integer(archive, &fields->message_limit);
}

void mr_archive_wire_error(mr_archive *archive, void *error) {
  mr_wire_error *fields = error;
  mr_archive_int(archive, &fields->code);
  mr_archive_text(archive, &fields->message);
}

mr_wire_error mr_wire_error_of(mr_status status) {
  return (mr_wire_error){(int)mr_status_get_code(status), status ? mr_status_message(status) : ""};
}

mr_status mr_wire_error_status(mr_wire_error error) {
  bool is_known = error.code > MR_STATUS_OK && error.code <= MR_UNAUTHENTICATED;
  return mr_status_create(is_known ? (mr_status_code)error.code : MR_UNKNOWN, "%s", error.message);
}

mr_status mr_terms_complete(mr_terms *terms) {
  if (terms->heartbeat_seconds == 0) terms->heartbeat_seconds = 1;
  if (terms->heartbeat_tolerance == 0) terms->heartbeat_tolerance = 10;
  if (!(terms->heartbeat_seconds >= 1e-3)) {
    return mr_status_create(MR_INVALID_ARGUMENT, "heartbeats must be 0.001 s apart or more, not %g",
                            terms->heartbeat_seconds);
  }
  if (terms->heartbeat_tolerance < 2) {
    return mr_status_create(MR_INVALID_ARGUMENT,
                            "the tolerance must be 2 heartbeats or more, not %d",
                            terms->heartbeat_tolerance);
  }
  if (terms->message_limit < MR_LARGEST_GREETING) {
    return mr_status_create(MR_INVALID_ARGUMENT, "the limit on messages must be %d bytes or more",
                            MR_LARGEST_GREETING);
  }
  return MR_OK;
}

mr_status mr_frame_malformed(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  mr_status status = mr_status_create_v(MR_DATA_LOSS, format, arguments);
  va_end(arguments);
  return mr_status_add_context(status, "a malformed frame");
}

mr_status mr_frame_check_header(const mr_frame_header *header, uint64_t message_limit) {
  if (header->magic != MR_FRAME_MAGIC) return mr_frame_malformed("it is not one of meshrun's");
  if (header->record_size > message_limit ||
      header->payload_size > message_limit - header->record_size) {
    return mr_frame_malformed("it is over the limit of %" PRIu64 " bytes", message_limit);
  }
  return MR_OK;
}

typedef struct decoding {
  const mr_frame *frame;
  mr_arena *arena;
  mr_archive_function fields;
  void *object;
} decoding;

static mr_status decode_guarded(void *state) {
  decoding *job = state;
  if (mr_archive_read(job->arena, job->frame->record, 0, false, job->fields, job->object)) {
    return MR_OK;
  }
  return mr_frame_malformed("its record is not one of kind %d", job->frame->header.kind);
}

mr_status mr_frame_decode(const mr_frame *frame, mr_arena *arena, mr_archive_function fields,
                          void *out_object) {
  if (!arena) return mr_status_out_of_memory();
  return mr_guard(decode_guarded, &(decoding){frame, arena, fields, out_object});
}
