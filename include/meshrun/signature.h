// The arguments and results of a program or an executable.
#ifndef MESHRUN_SIGNATURE_H
#define MESHRUN_SIGNATURE_H

#include "meshrun/types.h"

// One argument or result. No text is NULL; what the program does not state is empty.
typedef struct mr_parameter {
  size_t size;
  const char *name;
  mr_array_type type;     // Of the whole array, however it is sharded.
  const char *type_text;  // Such as "f32[2*b,3]", with the names of symbolic dimensions.
  const int64_t *layout;  // The axes from minor to major.
  const char *sharding;   // In Shardy's or XLA's spelling.
  const char *memory_kind;
  // For a result, the argument whose memory it may take over. For an argument, that result: a call
  // consumes such an argument. Otherwise -1.
  int alias;
  bool is_used;  // False for an argument that is never read. It must be passed all the same.
} mr_parameter;

// MR_OK if an array of `type` fits, and otherwise an error that says what was expected.
MR_API mr_status mr_parameter_check_type(const mr_parameter *parameter, mr_array_type type);

typedef struct mr_signature {
  size_t size;
  const char *name;
  int argument_count;
  int result_count;
  const mr_parameter *const *arguments;
  const mr_parameter *const *results;
  int replica_count;
  int partition_count;
  bool is_symbolic;  // Some dimension is MR_SYMBOLIC_DIMENSION.
} mr_signature;

#endif
