#include "base/bytes.h"

#include <stdio.h>
#include <string.h>

// Returns `size` zeroed bytes at the end, with one more zero after them.
static char *extend(mr_writer *writer, size_t size) {
  if (size >= writer->capacity - writer->size) {
    size_t capacity = (size_t)mr_max(64, (int64_t)(writer->size * 2 + size + 1));
    char *data = mr_arena_allocate(writer->arena, capacity, 1);
    if (writer->size) memcpy(data, writer->data, writer->size);
    writer->data = data;
    writer->capacity = capacity;
  }
  char *start = writer->data + writer->size;
  writer->size += size;
  return start;
}

void mr_write(mr_writer *writer, const void *data, size_t size) {
  if (size) memcpy(extend(writer, size), data, size);
}

void mr_write_text(mr_writer *writer, const char *text) {
  mr_write(writer, text, strlen(text));
}

void mr_write_format(mr_writer *writer, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  size_t length = (size_t)mr_max(vsnprintf(NULL, 0, format, arguments), 0);
  va_end(arguments);
  char *start = extend(writer, length);
  va_start(arguments, format);
  vsnprintf(start, length + 1, format, arguments);
  va_end(arguments);
}

void mr_write_padding(mr_writer *writer, size_t alignment) {
  extend(writer, (alignment - writer->size % alignment) % alignment);
}

const char *mr_writer_text(const mr_writer *writer) {
  return writer->data ? writer->data : "";
}
