// The evaluator's values, and their elements as numbers.
#ifndef MESHRUN_EVAL_TENSOR_H
#define MESHRUN_EVAL_TENSOR_H

#include <complex.h>

#include "ir/type.h"

// A view of dense row-major storage, or a tuple of such views.
typedef struct mr_tensor {
  const mr_type *type;
  char *data;
  int64_t count;
  size_t element_size;
  struct mr_tensor *members;
} mr_tensor;

// An integer or boolean uses `integer`, extended by its own signedness. The rest use the doubles.
typedef struct mr_number {
  int64_t integer;
  double real;
  double imaginary;
} mr_number;

// Wide enough that a result can be rounded once to any element type.
typedef long double complex mr_wide;

// Zeroed storage for a static type.
mr_tensor mr_tensor_create(mr_arena *arena, const mr_type *type);
mr_tensor mr_tensor_view(const mr_type *type, const void *data);

// Between tensors of one type, which may be the same tensor.
void mr_tensor_copy(const mr_tensor *target, const mr_tensor *source);

// These see a quantized element as its stored integer. Storing wraps or rounds.
mr_number mr_tensor_get(const mr_tensor *tensor, int64_t index);
void mr_tensor_set(const mr_tensor *tensor, int64_t index, mr_number value);

// For floats and complex numbers.
mr_wide mr_tensor_get_wide(const mr_tensor *tensor, int64_t index);
void mr_tensor_set_wide(const mr_tensor *tensor, int64_t index, mr_wide value);

// An integer element, saturated well inside int64_t so that sizes can be added to it.
int64_t mr_tensor_get_index(const mr_tensor *tensor, int64_t index);

// Stores an element of one tensor in another: converted, quantized or dequantized if they differ.
void mr_tensor_move(const mr_tensor *target, int64_t target_index, const mr_tensor *source,
                    int64_t source_index);

// As stablehlo.convert, but for the final wrapping or rounding, which mr_tensor_set does.
mr_number mr_number_convert(mr_number value, mr_element_type from, mr_element_type to);

// The row-major position of `index`.
int64_t mr_flat_index(mr_integers shape, const int64_t *index);

#endif
