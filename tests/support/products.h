// What the tests of matrix products and convolutions share.
#ifndef MESHRUN_TESTS_SUPPORT_PRODUCTS_H
#define MESHRUN_TESTS_SUPPORT_PRODUCTS_H

#include "base/element_type.h"
#include "kernels/products/routines.h"
#include "support/test.h"

// Each build that this CPU runs, counting from 0, and then NULL.
const mr_product_routines *mr_test_product_build(int index, mr_element_type type);

typedef struct mr_test_array {
  void *data;  // A heap block of its exact size, so that a sanitizer sees any overrun.
  double *values;
  int64_t count;
} mr_test_array;

// Integers from -4 to 4.
mr_test_array mr_test_integers(mr_arena *arena, mr_element_type type, int64_t count,
                               uint64_t *seed);

// These go with the arena. The scratch starts full of NaNs.
void *mr_test_scratch(mr_arena *arena, size_t size);
mr_thread_pool *mr_test_pool(mr_arena *arena, int thread_count);

typedef struct mr_test_matrix {
  mr_element_type type;
  void *data;
  int64_t columns;
} mr_test_matrix;

// An epilogue whose first buffer is an mr_test_matrix. It shows whether each element is visited
// once, and leaves a tile with improper bounds as it is.
void mr_test_negate_tile(void *const *buffers, int64_t row_begin, int64_t row_end,
                         int64_t column_begin, int64_t column_end);

#endif
