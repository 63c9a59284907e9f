// Runs of bytes: a borrowed view, and a growing buffer in an arena for text or binary output.
#ifndef MESHRUN_BASE_BYTES_H
#define MESHRUN_BASE_BYTES_H

#include "base/arena.h"

typedef struct mr_bytes {
  const void *data;
  size_t size;
} mr_bytes;

// Start one as `mr_writer writer = {.arena = arena}`. A zero always follows the data.
typedef struct mr_writer {
  mr_arena *arena;
  char *data;
  size_t size;
  size_t capacity;
} mr_writer;

void mr_write(mr_writer *writer, const void *data, size_t size);
void mr_write_text(mr_writer *writer, const char *text);
void mr_write_format(mr_writer *writer, const char *format, ...) MR_PRINTF(2);

// Adds zeros up to a multiple of `alignment`.
void mr_write_padding(mr_writer *writer, size_t alignment);

// What has been written, as a string. Never NULL.
const char *mr_writer_text(const mr_writer *writer);

#endif
