// Where an op came from. Locations are immutable and shared, and NULL is the unknown one.
#ifndef MESHRUN_IR_LOCATION_H
#define MESHRUN_IR_LOCATION_H

#include "base/map.h"

typedef enum mr_location_kind {
  MR_LOCATION_FILE,       // `text` is the file.
  MR_LOCATION_NAME,       // `text` is a scope, function or argument; it may have one child.
  MR_LOCATION_CALL_SITE,  // The children are the callee and the caller.
  MR_LOCATION_FUSED,
} mr_location_kind;

typedef struct mr_location {
  mr_location_kind kind;
  const char *text;
  int line;
  int column;
  int end_line;  // Zero unless the location is a range.
  int end_column;
  int child_count;
  const struct mr_location *const *children;
} mr_location;

// The innermost place in a file, or NULL.
const mr_location *mr_location_find_file(const mr_location *location);

// The outermost name, which in a JAX export is the scope, such as "jit(f)/sin". Or NULL.
const char *mr_location_find_name(const mr_location *location);

// For messages: "model.py:12:8", or else the name, or else "unknown location".
const char *mr_location_text(mr_arena *arena, const mr_location *location);

// A deep copy that keeps sharing through `clones`, which lives in `scratch`.
const mr_location *mr_location_clone(mr_arena *arena, mr_arena *scratch, mr_map *clones,
                                     const mr_location *location);

#endif
