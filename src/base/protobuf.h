// The wire format of protocol buffers, for the few messages that XLA's interfaces exchange.
#ifndef MESHRUN_BASE_PROTOBUF_H
#define MESHRUN_BASE_PROTOBUF_H

#include <stdbool.h>

#include "base/bytes.h"

void mr_proto_write_varint(mr_writer *message, uint64_t value);
void mr_proto_write_number(mr_writer *message, unsigned field, int64_t value);
void mr_proto_write_double(mr_writer *message, unsigned field, double value);
void mr_proto_write_bytes(mr_writer *message, unsigned field, const void *data, size_t size);
void mr_proto_write_message(mr_writer *message, unsigned field, const mr_writer *inner);

typedef struct mr_proto_field {
  uint64_t number;
  bool has_length;  // A string, a message or a packed list, which is in `bytes`.
  uint64_t value;   // Otherwise a number, or the bits of a fixed-width field.
  mr_bytes bytes;   // For a varint, its encoding, so that it reads as a packed list of one.
} mr_proto_field;

// Both take from the front of `*rest`. They return false, taking nothing, at its end or where it is
// malformed; so it was whole if nothing is left of it.
bool mr_proto_read_varint(mr_bytes *rest, uint64_t *out_value);
bool mr_proto_read_field(mr_bytes *rest, mr_proto_field *out_field);

#endif
