// A bounded view of bytecode, and the tables of attributes and types that it refers to.
// A failure jumps out of the whole read, whose memory all hangs from arenas.
#ifndef MESHRUN_FORMATS_BYTECODE_STREAM_H
#define MESHRUN_FORMATS_BYTECODE_STREAM_H

#include <setjmp.h>

#include "base/list.h"
#include "ir/attribute.h"
#include "ir/location.h"

typedef struct mr_stream {
  struct mr_bytecode *file;
  const uint8_t *cursor;
  const uint8_t *end;
} mr_stream;

// An attribute, location or type, decoded when it is first used.
typedef struct mr_entry {
  mr_stream bytes;
  const char *dialect;
  bool is_type;
  bool is_binary;  // Or else it is text.
  bool is_decoded;
  bool is_location;
  int height;
  int64_t weight;  // Its size with all that it refers to, each time that it does.
  const mr_attribute *attribute;
  const mr_location *location;
  const mr_type *type;
  const char *short_text;  // How another Shardy attribute spells this one.
} mr_entry;

typedef struct mr_bytecode {
  mr_arena *arena;  // For what the module keeps.
  mr_arena *scratch;
  const uint8_t *begin;
  size_t size;
  uint64_t version;
  const char *producer;
  MR_LIST(mr_bytes) strings;
  MR_LIST(mr_entry) attributes;
  MR_LIST(mr_entry) types;
  void (*decode)(mr_entry *entry);
  mr_entry *decoding;  // The innermost entry being decoded.
  int depth;
  mr_status failure;
  jmp_buf escape;
} mr_bytecode;

_Noreturn void mr_stream_fail(const mr_stream *stream, const char *format, ...) MR_PRINTF(2);

// For a code that may be from a later version.
_Noreturn void mr_stream_unknown(const mr_stream *stream, const char *what, uint64_t code);

// Fails with `status`, unless it is MR_OK.
void mr_stream_check(const mr_stream *stream, mr_status status);

static inline bool mr_stream_has_more(const mr_stream *stream) {
  return stream->cursor < stream->end;
}

uint8_t mr_take_byte(mr_stream *stream);
uint64_t mr_take_unsigned(mr_stream *stream);
int64_t mr_take_signed(mr_stream *stream);
mr_stream mr_take_bytes(mr_stream *stream, uint64_t size);
mr_stream mr_take_section(mr_stream *stream, int *out_id);

// A number whose lowest bit is a flag.
uint64_t mr_take_flagged(mr_stream *stream, bool *out_flag);

// The length of a list, whose items each take a byte or more of what is left.
int mr_take_count(mr_stream *stream);
int mr_checked_count(const mr_stream *stream, uint64_t count);

// `index` if it is below `count`.
int mr_checked_index(const mr_stream *stream, uint64_t index, int count, const char *what);

// In the module's arena.
mr_integers mr_take_integers(mr_stream *stream);
mr_bytes mr_take_string(mr_stream *stream);

const mr_entry *mr_attribute_entry(const mr_stream *stream, uint64_t index);
const mr_attribute *mr_attribute_at(const mr_stream *stream, uint64_t index);
const mr_type *mr_type_at(const mr_stream *stream, uint64_t index);

const mr_attribute *mr_take_attribute(mr_stream *stream);
const mr_attribute *mr_take_optional_attribute(mr_stream *stream);
const char *mr_take_string_attribute(mr_stream *stream);
const mr_location *mr_take_location(mr_stream *stream);
const mr_type *mr_take_type(mr_stream *stream);

#endif
