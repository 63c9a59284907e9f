#include "formats/bytecode/stream.h"

#include <inttypes.h>

#include "formats/common/limits.h"

void mr_stream_check(const mr_stream *stream, mr_status status) {
  if (!status) return;
  stream->file->failure = status;
  longjmp(stream->file->escape, 1);
}

void mr_stream_fail(const mr_stream *stream, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  mr_status status = mr_status_create_v(MR_INVALID_ARGUMENT, format, arguments);
  va_end(arguments);
  mr_bytecode *file = stream->file;
  file->failure =
      mr_status_add_context(status, "at byte %td of the bytecode", stream->cursor - file->begin);
  longjmp(file->escape, 1);
}

void mr_stream_unknown(const mr_stream *stream, const char *what, uint64_t code) {
  mr_stream_fail(stream,
                 "unknown %s %" PRIu64
                 "; the file is damaged, or its writer (%.40s) is newer than this meshrun",
                 what, code, stream->file->producer);
}

mr_stream mr_take_bytes(mr_stream *stream, uint64_t size) {
  if (size > (uint64_t)(stream->end - stream->cursor)) {
    mr_stream_fail(stream, "expected %" PRIu64 " more bytes; the file is cut short or damaged",
                   size);
  }
  mr_stream taken = {stream->file, stream->cursor, stream->cursor + size};
  stream->cursor = taken.end;
  return taken;
}

uint8_t mr_take_byte(mr_stream *stream) {
  return *mr_take_bytes(stream, 1).cursor;
}

// The trailing zeros of the first byte count the bytes that follow it.
uint64_t mr_take_unsigned(mr_stream *stream) {
  unsigned first = mr_take_byte(stream);
  if (first & 1) return first >> 1;
  int extra = first ? __builtin_ctz(first) : 8;
  const uint8_t *bytes = mr_take_bytes(stream, (uint64_t)extra).cursor;
  uint64_t rest = 0;
  for (int i = 0; i < extra; i++) rest |= (uint64_t)bytes[i] << (8 * i);
  return first ? (rest << 8 | first) >> (extra + 1) : rest;
}

int64_t mr_take_signed(mr_stream *stream) {
  uint64_t zigzag = mr_take_unsigned(stream);
  return (int64_t)((zigzag >> 1) ^ (0 - (zigzag & 1)));
}

uint64_t mr_take_flagged(mr_stream *stream, bool *out_flag) {
  uint64_t value = mr_take_unsigned(stream);
  *out_flag = value & 1;
  return value >> 1;
}

mr_stream mr_take_section(mr_stream *stream, int *out_id) {
  enum { IS_ALIGNED = 0x80 };
  uint8_t header = mr_take_byte(stream);
  uint64_t size = mr_take_unsigned(stream);
  if (header & IS_ALIGNED) {
    uint64_t alignment = mr_take_unsigned(stream);
    if (!alignment || alignment & (alignment - 1)) mr_stream_fail(stream, "expected an alignment");
    mr_take_bytes(stream, (0 - (uint64_t)(stream->cursor - stream->file->begin)) & (alignment - 1));
  }
  *out_id = header & ~IS_ALIGNED;
  return mr_take_bytes(stream, size);
}

int mr_checked_count(const mr_stream *stream, uint64_t count) {
  if (count > (uint64_t)(stream->end - stream->cursor) || count > INT32_MAX / 2) {
    mr_stream_fail(stream, "a list of %" PRIu64 " items is longer than its data", count);
  }
  return (int)count;
}

int mr_take_count(mr_stream *stream) {
  return mr_checked_count(stream, mr_take_unsigned(stream));
}

int mr_checked_index(const mr_stream *stream, uint64_t index, int count, const char *what) {
  if (index >= (uint64_t)count) mr_stream_fail(stream, "there is no %s %" PRIu64, what, index);
  return (int)index;
}

mr_integers mr_take_integers(mr_stream *stream) {
  int count = mr_take_count(stream);
  int64_t *items = MR_NEW_ARRAY(stream->file->arena, int64_t, count);
  for (int i = 0; i < count; i++) items[i] = mr_take_signed(stream);
  return (mr_integers){items, count};
}

// An entry may stand for far more than its bytes, by naming the same others over and over.
static void add_weight(const mr_stream *stream, int64_t weight, int height) {
  enum { GROWTH = 64, ALLOWANCE = 1 << 20 };
  mr_entry *owner = stream->file->decoding;
  if (!owner) return;
  owner->weight += weight;
  if (height >= owner->height) owner->height = height + 1;
  if (owner->weight > ALLOWANCE + GROWTH * (int64_t)stream->file->size) {
    mr_stream_fail(stream, "an attribute or type expands to far more than the file's size");
  }
  if (owner->height > MR_MAX_NESTING) {
    mr_stream_fail(stream, "the program nests more than %d levels deep", MR_MAX_NESTING);
  }
}

mr_bytes mr_take_string(mr_stream *stream) {
  const mr_bytecode *file = stream->file;
  int index = mr_checked_index(stream, mr_take_unsigned(stream), file->strings.count, "string");
  add_weight(stream, (int64_t)file->strings.items[index].size, 0);
  return file->strings.items[index];
}

static const mr_entry *decoded(const mr_stream *stream, mr_entry *entry) {
  mr_bytecode *file = stream->file;
  if (!entry->is_decoded) {
    // This also ends an entry that contains itself.
    if (++file->depth > MR_MAX_LOCATION_DEPTH + MR_MAX_NESTING) {
      mr_stream_fail(stream, "an attribute or location nests too deeply");
    }
    mr_entry *owner = file->decoding;
    file->decoding = entry;
    entry->weight = entry->bytes.end - entry->bytes.cursor;
    file->decode(entry);
    entry->is_decoded = true;
    file->decoding = owner;
    file->depth--;
  }
  if (!entry->is_location) add_weight(stream, entry->weight, entry->height);
  return entry;
}

const mr_entry *mr_attribute_entry(const mr_stream *stream, uint64_t index) {
  mr_bytecode *file = stream->file;
  int checked = mr_checked_index(stream, index, file->attributes.count, "attribute");
  return decoded(stream, &file->attributes.items[checked]);
}

const mr_attribute *mr_attribute_at(const mr_stream *stream, uint64_t index) {
  const mr_entry *entry = mr_attribute_entry(stream, index);
  if (!entry->attribute) mr_stream_fail(stream, "expected an attribute, but found a location");
  return entry->attribute;
}

const mr_type *mr_type_at(const mr_stream *stream, uint64_t index) {
  mr_bytecode *file = stream->file;
  int checked = mr_checked_index(stream, index, file->types.count, "type");
  return decoded(stream, &file->types.items[checked])->type;
}

const mr_attribute *mr_take_attribute(mr_stream *stream) {
  return mr_attribute_at(stream, mr_take_unsigned(stream));
}

const mr_attribute *mr_take_optional_attribute(mr_stream *stream) {
  bool is_present = false;
  uint64_t index = mr_take_flagged(stream, &is_present);
  return is_present ? mr_attribute_at(stream, index) : NULL;
}

const char *mr_take_string_attribute(mr_stream *stream) {
  const mr_attribute *string = mr_take_attribute(stream);
  if (string->kind != MR_ATTRIBUTE_STRING) mr_stream_fail(stream, "expected a string");
  return string->text;
}

const mr_location *mr_take_location(mr_stream *stream) {
  return mr_attribute_entry(stream, mr_take_unsigned(stream))->location;
}

const mr_type *mr_take_type(mr_stream *stream) {
  return mr_type_at(stream, mr_take_unsigned(stream));
}
