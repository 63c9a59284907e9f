#include "base/protobuf.h"

#include <string.h>

enum { WIRE_VARINT = 0, WIRE_FIXED_64 = 1, WIRE_BYTES = 2, WIRE_FIXED_32 = 5, LONGEST_VARINT = 10 };

void mr_proto_write_varint(mr_writer *message, uint64_t value) {
  for (; value >= 0x80; value >>= 7) mr_write(message, &(uint8_t){(uint8_t)(value | 0x80)}, 1);
  mr_write(message, &(uint8_t){(uint8_t)value}, 1);
}

void mr_proto_write_number(mr_writer *message, unsigned field, int64_t value) {
  mr_proto_write_varint(message, field << 3 | WIRE_VARINT);
  mr_proto_write_varint(message, (uint64_t)value);
}

void mr_proto_write_double(mr_writer *message, unsigned field, double value) {
  mr_proto_write_varint(message, field << 3 | WIRE_FIXED_64);
  mr_write(message, &value, sizeof value);
}

void mr_proto_write_bytes(mr_writer *message, unsigned field, const void *data, size_t size) {
  mr_proto_write_varint(message, field << 3 | WIRE_BYTES);
  mr_proto_write_varint(message, size);
  mr_write(message, data, size);
}

void mr_proto_write_message(mr_writer *message, unsigned field, const mr_writer *inner) {
  mr_proto_write_bytes(message, field, inner->data, inner->size);
}

static mr_bytes take(mr_bytes *rest, size_t size) {
  mr_bytes taken = {rest->data, size};
  *rest = (mr_bytes){(const char *)rest->data + size, rest->size - size};
  return taken;
}

bool mr_proto_read_varint(mr_bytes *rest, uint64_t *out_value) {
  const uint8_t *bytes = rest->data;
  *out_value = 0;
  for (size_t i = 0; i < rest->size && i < LONGEST_VARINT; i++) {
    *out_value |= (uint64_t)(bytes[i] & 0x7f) << (7 * i);
    if (bytes[i] & 0x80) continue;
    take(rest, i + 1);
    return true;
  }
  return false;
}

// How many bytes the value at the front of `*rest` takes, after any length. UINT64_MAX if bad.
static uint64_t measure_value(mr_bytes *rest, uint64_t wire_type, uint64_t *out_value) {
  mr_bytes after = *rest;
  uint64_t size = 0;
  switch (wire_type) {
    case WIRE_VARINT:
      return mr_proto_read_varint(&after, out_value) ? rest->size - after.size : UINT64_MAX;
    case WIRE_BYTES:
      return mr_proto_read_varint(rest, &size) ? size : UINT64_MAX;
    case WIRE_FIXED_64:
    case WIRE_FIXED_32:
      size = wire_type == WIRE_FIXED_64 ? 8 : 4;
      if (size <= rest->size) memcpy(out_value, rest->data, size);
      return size;
    default:
      return UINT64_MAX;
  }
}

bool mr_proto_read_field(mr_bytes *rest, mr_proto_field *out_field) {
  mr_bytes cursor = *rest;
  uint64_t key = 0;
  if (!mr_proto_read_varint(&cursor, &key)) return false;
  *out_field = (mr_proto_field){key >> 3, (key & 7) == WIRE_BYTES};
  uint64_t size = measure_value(&cursor, key & 7, &out_field->value);
  if (size > cursor.size) return false;
  out_field->bytes = take(&cursor, size);
  *rest = cursor;
  return true;
}
