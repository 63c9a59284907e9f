// Just enough of FlatBuffers to read a JAX export, with every access checked. What lies outside the
// buffer reads as absent, and marks the buffer as damaged.
#ifndef MESHRUN_FORMATS_JAX_FLATBUFFER_H
#define MESHRUN_FORMATS_JAX_FLATBUFFER_H

#include <stdbool.h>

#include "base/bytes.h"

typedef struct mr_flatbuffer {
  mr_bytes bytes;
  bool is_damaged;
} mr_flatbuffer;

// A table, vector or string. An absent one is at position zero, and is empty.
typedef struct mr_flat {
  mr_flatbuffer *buffer;
  int64_t position;
} mr_flat;

mr_flat mr_flat_root(mr_flatbuffer *buffer);

// Fields of a table, by their place in the schema. An absent number is zero.
uint32_t mr_flat_number(mr_flat table, int field, int size);
mr_flat mr_flat_field(mr_flat table, int field);

// For vectors. The indices must be below the count.
int mr_flat_count(mr_flat vector);
uint32_t mr_flat_number_at(mr_flat vector, int index, int size);
mr_flat mr_flat_at(mr_flat vector, int index);

// A string, or a vector of bytes.
mr_bytes mr_flat_bytes(mr_flat vector);

#endif
