#include "support/products.h"

#include <string.h>

#include "base/allocator.h"

const mr_product_routines *mr_test_product_build(int index, mr_element_type type) {
  if (index == 0)
    return type == MR_F32 ? &mr_product_routines_f32_wide : &mr_product_routines_f64_wide;
  mr_isa best = mr_detect_isa();
  if (best == MR_ISA_NEON) return index == 1 ? mr_product_routines_for(best, type) : NULL;
  return index - 1 <= (int)best ? mr_product_routines_for((mr_isa)(index - 1), type) : NULL;
}

static void release_memory(void *memory) {
  mr_deallocate(NULL, memory);
}

void *mr_test_scratch(mr_arena *arena, size_t size) {
  void *memory = mr_allocate_buffer(NULL, size);
  if (!memory) mr_guard_out_of_memory();
  mr_arena_defer(arena, release_memory, memory);
  return memset(memory, 0xFF, size);
}

mr_test_array mr_test_integers(mr_arena *arena, mr_element_type type, int64_t count,
                               uint64_t *seed) {
  uint64_t encodings[9];
  for (int i = 0; i < 9; i++)
    encodings[i] = mr_is_float(type) ? mr_float_encode(type, i - 4) : (uint64_t)(i - 4);
  mr_test_array array = {mr_test_scratch(arena, count * mr_element_type_size(type)),
                         MR_NEW_ARRAY(arena, double, count), count};
  for (int64_t i = 0; i < count; i++) {
    int choice = (int)(mr_test_random(seed) % 9);
    array.values[i] = choice - 4;
    mr_store_bits(type, array.data, i, encodings[choice]);
  }
  return array;
}

static void release_pool(void *pool) {
  mr_thread_pool_destroy(pool);
}

mr_thread_pool *mr_test_pool(mr_arena *arena, int thread_count) {
  mr_thread_pool *pool = NULL;
  assert_ok(mr_thread_pool_create(NULL, thread_count, &pool));
  mr_arena_defer(arena, release_pool, pool);
  return pool;
}

void mr_test_negate_tile(void *const *buffers, int64_t row_begin, int64_t row_end,
                         int64_t column_begin, int64_t column_end) {
  const mr_test_matrix *matrix = buffers[0];
  if (column_begin % MR_EPILOGUE_COLUMNS != 0) return;
  if (column_end % MR_EPILOGUE_COLUMNS != 0 && column_end != matrix->columns) return;
  for (int64_t row = row_begin; row < row_end; row++) {
    for (int64_t column = column_begin; column < column_end; column++) {
      int64_t index = row * matrix->columns + column;
      if (matrix->type == MR_F32) {
        ((float *)matrix->data)[index] *= -1;
      } else {
        ((double *)matrix->data)[index] *= -1;
      }
    }
  }
}
