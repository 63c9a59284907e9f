// The sections of a bytecode file, and the tables that its ops refer to.
#ifndef MESHRUN_FORMATS_BYTECODE_CONTAINER_H
#define MESHRUN_FORMATS_BYTECODE_CONTAINER_H

#include "formats/bytecode/stream.h"

typedef struct mr_stored_op_name {
  const char *dialect;
  const char *name;
  bool is_registered;  // Whether the writer knew the op, and so stored its properties unnamed.
} mr_stored_op_name;

typedef struct mr_container {
  MR_LIST(const char *) dialects;
  MR_LIST(mr_stored_op_name) op_names;
  MR_LIST(mr_stream) properties;
  mr_stream ops;
} mr_container;

// Fills in the rest of `file`, which has its arenas and bytes.
mr_container mr_read_container(mr_bytecode *file);

#endif
