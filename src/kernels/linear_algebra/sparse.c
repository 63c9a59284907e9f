#include "kernels/linear_algebra/sparse.h"

#include <complex.h>

#include "base/element_type.h"
#include "base/macros.h"

// The columns whose sums stay in registers while a row's entries go by.
#define BLOCK_COLUMNS 16

// The products that make a task worth another thread's while.
#define TASK_PRODUCTS 16384

typedef struct product_loop {
  const mr_kernel_call *call;
  int64_t task_rows;
  void (*multiply_row)(const mr_kernel_call *call, int64_t row, int64_t begin, int64_t end);
} product_loop;

static inline int64_t load_index(bool is_wide, const void *indices, int64_t position) {
  return is_wide ? ((const int64_t *)indices)[position] : ((const int32_t *)indices)[position];
}

// Defines a function that computes one row of the result from entries `begin` to `end`.
#define DEFINE_ROW_PRODUCT(name, type)                                                     \
  __attribute__((always_inline)) static inline void name##_block(                          \
      const mr_kernel_call *call, int64_t row, int64_t begin, int64_t end, int64_t column, \
      int width) {                                                                         \
    const mr_sparse_product *product = call->parameters;                                   \
    const type *entries = call->buffers[0];                                                \
    const type *dense = call->buffers[3];                                                  \
    type sums[BLOCK_COLUMNS] = {0};                                                        \
    for (int64_t entry = begin; entry < end; entry++) {                                    \
      int64_t source = load_index(product->index_type == MR_I64, call->buffers[2], entry); \
      if (source < 0 || source >= product->k) continue;                                    \
      const type *factors = dense + source * product->n + column;                          \
      for (int i = 0; i < width; i++) sums[i] += entries[entry] * factors[i];              \
    }                                                                                      \
    type *result = (type *)call->buffers[4] + row * product->n + column;                   \
    for (int i = 0; i < width; i++) result[i] = sums[i];                                   \
  }                                                                                        \
  static void name(const mr_kernel_call *call, int64_t row, int64_t begin, int64_t end) {  \
    int64_t n = ((const mr_sparse_product *)call->parameters)->n;                          \
    int64_t column = 0;                                                                    \
    for (; column + BLOCK_COLUMNS <= n; column += BLOCK_COLUMNS) {                         \
      name##_block(call, row, begin, end, column, BLOCK_COLUMNS);                          \
    }                                                                                      \
    for (; column + 4 <= n; column += 4) name##_block(call, row, begin, end, column, 4);   \
    for (; column < n; column++) name##_block(call, row, begin, end, column, 1);           \
  }

// Integers are unsigned here so that they wrap.
DEFINE_ROW_PRODUCT(multiply_row_i32, uint32_t)
DEFINE_ROW_PRODUCT(multiply_row_i64, uint64_t)
DEFINE_ROW_PRODUCT(multiply_row_f32, float)
DEFINE_ROW_PRODUCT(multiply_row_f64, double)
DEFINE_ROW_PRODUCT(multiply_row_c64, float complex)
DEFINE_ROW_PRODUCT(multiply_row_c128, double complex)

static void multiply_rows(void *state, int64_t task, int thread) {
  (void)thread;
  const product_loop *loop = state;
  const mr_sparse_product *product = loop->call->parameters;
  const void *starts = loop->call->buffers[1];
  bool is_wide = product->index_type == MR_I64;
  int64_t last_row = mr_min(product->m, (task + 1) * loop->task_rows);
  for (int64_t row = task * loop->task_rows; row < last_row; row++) {
    int64_t begin = mr_max(load_index(is_wide, starts, row), 0);
    int64_t end = mr_min(load_index(is_wide, starts, row + 1), product->entry_count);
    loop->multiply_row(loop->call, row, begin, end);
  }
}

mr_status mr_sparse_product_kernel(mr_context *context, const mr_kernel_call *call) {
  static void (*const row_products[])(const mr_kernel_call *, int64_t, int64_t, int64_t) = {
      [MR_I32] = multiply_row_i32, [MR_I64] = multiply_row_i64, [MR_F32] = multiply_row_f32,
      [MR_F64] = multiply_row_f64, [MR_C64] = multiply_row_c64, [MR_C128] = multiply_row_c128,
  };
  const mr_sparse_product *product = call->parameters;
  if (product->m == 0 || product->n == 0) return MR_OK;
  int64_t row_entries = product->entry_count / product->m + 1;
  int64_t task_rows = TASK_PRODUCTS / row_entries / mr_divide_up(product->n, 4) + 1;
  product_loop loop = {call, task_rows, row_products[product->element]};
  mr_parallel_for(context->pool, mr_divide_up(product->m, task_rows), multiply_rows, &loop);
  return MR_OK;
}
