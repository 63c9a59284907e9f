#include "formats/jax/flatbuffer.h"

enum { OFFSET_SIZE = 4, SLOT_SIZE = 2, VTABLE_HEADER_SIZE = 4 };

static bool contains(mr_flatbuffer *buffer, int64_t position, int64_t size) {
  if (position >= 0 && position + size <= (int64_t)buffer->bytes.size) return true;
  buffer->is_damaged = true;
  return false;
}

static uint32_t load(mr_flatbuffer *buffer, int64_t position, int size) {
  if (!contains(buffer, position, size)) return 0;
  const uint8_t *bytes = (const uint8_t *)buffer->bytes.data + position;
  uint32_t value = 0;
  for (int i = 0; i < size; i++) value |= (uint32_t)bytes[i] << (8 * i);
  return value;
}

static mr_flat follow(mr_flatbuffer *buffer, int64_t position) {
  uint32_t offset = load(buffer, position, OFFSET_SIZE);
  return (mr_flat){buffer, offset ? position + offset : 0};
}

mr_flat mr_flat_root(mr_flatbuffer *buffer) {
  return follow(buffer, 0);
}

// Zero if the field is absent.
static int64_t field_position(mr_flat table, int field) {
  if (!table.position) return 0;
  int64_t vtable = table.position - (int32_t)load(table.buffer, table.position, OFFSET_SIZE);
  int64_t slot = VTABLE_HEADER_SIZE + (int64_t)field * SLOT_SIZE;
  if (slot + SLOT_SIZE > load(table.buffer, vtable, SLOT_SIZE)) return 0;
  uint32_t offset = load(table.buffer, vtable + slot, SLOT_SIZE);
  return offset ? table.position + offset : 0;
}

uint32_t mr_flat_number(mr_flat table, int field, int size) {
  int64_t position = field_position(table, field);
  return position ? load(table.buffer, position, size) : 0;
}

mr_flat mr_flat_field(mr_flat table, int field) {
  int64_t position = field_position(table, field);
  return position ? follow(table.buffer, position) : (mr_flat){table.buffer, 0};
}

int mr_flat_count(mr_flat vector) {
  if (!vector.position) return 0;
  uint32_t count = load(vector.buffer, vector.position, OFFSET_SIZE);
  vector.buffer->is_damaged |= count > INT32_MAX;
  bool fits = count <= INT32_MAX && contains(vector.buffer, vector.position + OFFSET_SIZE, count);
  return fits ? (int)count : 0;
}

uint32_t mr_flat_number_at(mr_flat vector, int index, int size) {
  return load(vector.buffer, vector.position + OFFSET_SIZE + (int64_t)index * size, size);
}

mr_flat mr_flat_at(mr_flat vector, int index) {
  return follow(vector.buffer, vector.position + OFFSET_SIZE + (int64_t)index * OFFSET_SIZE);
}

mr_bytes mr_flat_bytes(mr_flat vector) {
  int size = mr_flat_count(vector);
  if (!size) return (mr_bytes){"", 0};
  return (mr_bytes){(const char *)vector.buffer->bytes.data + vector.position + OFFSET_SIZE,
                    (size_t)size};
}
