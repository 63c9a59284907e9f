// Types of values and attributes. They are immutable and compared by structure.
#ifndef MESHRUN_IR_TYPE_H
#define MESHRUN_IR_TYPE_H

#include "base/bytes.h"
#include "base/element_type.h"
#include "base/shape.h"

#define MR_DYNAMIC INT64_MIN  // A dimension whose size is not known yet.

typedef enum mr_type_kind {
  MR_TYPE_TENSOR,
  MR_TYPE_TOKEN,  // Its element is MR_TOKEN and its rank 0, so it passes for an empty scalar.
  MR_TYPE_TUPLE,
  MR_TYPE_FUNCTION,
  MR_TYPE_SCALAR,  // A bare element type, as attributes have.
  MR_TYPE_OPAQUE,  // Any other type, kept as its spelling.
} mr_type_kind;

typedef struct mr_quantization {
  mr_element_type expressed;
  int64_t storage_min;
  int64_t storage_max;
  int dimension;  // The quantized axis, or -1 where one scale serves the whole tensor.
  int count;
  const double *scales;
  const int64_t *zero_points;
} mr_quantization;

typedef struct mr_type {
  mr_type_kind kind;
  mr_element_type element;  // For a quantized type, the storage type.
  mr_integers shape;
  const mr_quantization *quantization;
  // The text of an opaque type. On a tensor or scalar, another name for its element: "index" for
  // MR_I64, "tf32" for MR_F32, "si32" for MR_I32.
  const char *spelling;
  const char *encoding;  // The text of a tensor's encoding, such as its bounds, or NULL.
  // A tuple's members, or a function's arguments followed by its results.
  const struct mr_type *const *members;
  int member_count;
  int argument_count;
} mr_type;

// These copy their lists. The types in a list must live as long as the arena.
const mr_type *mr_tensor_type(mr_arena *arena, mr_element_type element, mr_integers shape);
const mr_type *mr_scalar_type(mr_arena *arena, mr_element_type element);
const mr_type *mr_token_type(void);
const mr_type *mr_tuple_type(mr_arena *arena, int count, const mr_type *const *members);

// The first keeps the quantization; the second drops it.
const mr_type *mr_type_with_shape(mr_arena *arena, const mr_type *type, mr_integers shape);
const mr_type *mr_type_with_element(mr_arena *arena, const mr_type *type, mr_element_type element);

// A deep copy, for moving a type to another module.
const mr_type *mr_type_clone(mr_arena *arena, const mr_type *type);

bool mr_type_equal(const mr_type *a, const mr_type *b);
uint64_t mr_type_hash(const mr_type *type);
bool mr_type_is_static(const mr_type *type);

// For static tensors and tokens.
int64_t mr_type_element_count(const mr_type *type);
int64_t mr_type_byte_size(const mr_type *type);

// As StableHLO spells it.
void mr_type_print(mr_writer *writer, const mr_type *type);
const char *mr_type_text(mr_arena *arena, const mr_type *type);

#endif
