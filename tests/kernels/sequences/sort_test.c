#include "kernels/sequences/sort.h"

#include <stdlib.h>
#include <string.h>

#include "base/shape.h"
#include "support/sequences.h"

typedef enum pattern {
  RANDOM,
  FEW,
  EQUAL,
  RISING,
  FALLING,
  EXTREME,
  CLUSTERED,
  PATTERN_COUNT
} pattern;

static int64_t make_key(pattern pattern, int64_t size, int64_t index, uint64_t *seed) {
  int64_t random = (int64_t)mr_test_random(seed);
  int64_t greatest = size == 4 ? INT32_MAX : INT64_MAX;
  switch (pattern) {
    case FEW:
      return random % 5;
    case EQUAL:
      return 7;
    case RISING:
      return index;
    case FALLING:
      return -index;
    case EXTREME:
      return random < 0 ? -greatest - 1 : greatest - (random & 1);
    case CLUSTERED:
      return (random % 2) * (greatest / 2) + (random >> 8) % 50;
    default:
      return random;
  }
}

static void *make_keys(mr_arena *arena, pattern pattern, int64_t size, int64_t count) {
  uint64_t seed = (uint64_t)count + (uint64_t)pattern;
  void *keys = mr_test_scratch(arena, (size_t)(count * size));
  for (int64_t i = 0; i < count; i++) {
    mr_store_bits(size == 4 ? MR_I32 : MR_I64, keys, i,
                  (uint64_t)make_key(pattern, size, i, &seed));
  }
  return keys;
}

typedef struct record {
  int64_t keys[2];
  int64_t position;
} record;

static int compare_records(const void *left, const void *right) {
  const record *a = left;
  const record *b = right;
  for (int i = 0; i < 2; i++) {
    if (a->keys[i] != b->keys[i]) return a->keys[i] < b->keys[i] ? -1 : 1;
  }
  return a->position < b->position ? -1 : 1;
}

// Each row in stable order. `second` may be NULL.
static record *sort_plainly(mr_arena *arena, const void *first, const void *second, int64_t size,
                            int64_t row_count, int64_t length) {
  record *records = MR_NEW_ARRAY(arena, record, row_count * length);
  for (int64_t i = 0; i < row_count * length; i++) {
    records[i] = (record){{mr_load_key(first, size, i)}, i % length};
    if (second) records[i].keys[1] = mr_load_key(second, size, i);
  }
  for (int64_t i = 0; i < row_count; i++) {
    qsort(records + i * length, (size_t)length, sizeof *records, compare_records);
  }
  return records;
}

static void expect_keys(const record *expected, const void *keys, int64_t size, int64_t count) {
  for (int64_t i = 0; i < count; i++) {
    if (mr_load_key(keys, size, i) != expected[i].keys[0]) fail_msg("key %ld of %ld", i, count);
  }
}

static void check_builds(mr_arena *parent, pattern pattern, int64_t size, int64_t row_count,
                         int64_t length) {
  mr_arena *arena = mr_arena_create_child(parent);
  int64_t count = row_count * length;
  void *keys = make_keys(arena, pattern, size, count);
  record *expected = sort_plainly(arena, keys, NULL, size, row_count, length);
  const mr_sequence_functions *build = NULL;
  for (int i = 0; (build = mr_test_sequence_build(i, size)); i++) {
    void *result = mr_test_scratch(arena, (size_t)(count * size));
    build->sort_rows(keys, result, mr_test_scratch(arena, (size_t)(length * size)), row_count,
                     length);
    expect_keys(expected, result, size, count);
  }
  mr_arena_destroy(arena);
}

static void test_every_build_sorts_every_length(mr_arena *arena) {
  for (int64_t size = 4; size <= 8; size += 4) {
    for (pattern pattern = 0; pattern < PATTERN_COUNT; pattern++) {
      for (int64_t length = 1; length <= 300; length++) {
        check_builds(arena, pattern, size, length <= 33 ? 40 + length % 7 : 1, length);
      }
      check_builds(arena, pattern, size, 1, 5003);
    }
  }
}

static void test_distrusted_pivots_still_sort(mr_arena *arena) {
  for (pattern pattern = 0; pattern < PATTERN_COUNT; pattern++) {
    void *keys = make_keys(arena, pattern, 8, 3000);
    record *expected = sort_plainly(arena, keys, NULL, 8, 1, 3000);
    mr_key_range range = {
        keys, keys, mr_test_scratch(arena, 8 * 3000), 3000, {INT64_MIN, INT64_MAX}, .depth = 1000};
    mr_sequence_functions_for(mr_detect_isa(), 8)->sort(&range);
    expect_keys(expected, keys, 8, 3000);
  }
}

static void test_threads_share_rows_or_a_row(mr_arena *arena) {
  static const int64_t shapes[][2] = {{1, 40001}, {3000, 9}, {12, 2000}};
  mr_thread_pool *pool = mr_test_pool(arena, 3);
  for (int i = 0; i < 3 * PATTERN_COUNT; i++) {
    mr_sort_parameters parameters = {shapes[i % 3][0], shapes[i % 3][1], i % 2 ? 4 : 8};
    int64_t size = parameters.key_size;
    int64_t count = parameters.row_count * parameters.length;
    void *buffers[] = {make_keys(arena, (pattern)(i / 3), size, count),
                       mr_test_scratch(arena, (size_t)(count * size))};
    mr_test_run_kernel(pool, mr_sort_keys, &(mr_kernel_call){&parameters, buffers});
    expect_keys(
        sort_plainly(arena, buffers[0], NULL, size, parameters.row_count, parameters.length),
        buffers[1], size, count);
  }
}

static void test_tied_keys_keep_their_order(mr_arena *arena) {
  (void)arena;
  int32_t keys[] = {12, 1, 5, 0, 10, -3, 1, 11, 0};
  int32_t expected[] = {-3, 1, 0, 1, 0, 5, 12, 10, 11};
  int32_t sorted[9];
  mr_sort_parameters parameters = {1, 9, 4, 2, {{0, 1}, {10, INT32_MAX}}};
  mr_test_run_kernel(NULL, mr_sort_keys, &(mr_kernel_call){&parameters, (void *[]){keys, sorted}});
  assert_memory_equal(sorted, expected, sizeof expected);
}

static void test_shortlists_hold_the_least_keys(mr_arena *arena) {
  for (int i = 0; i < 400; i++) {
    int64_t size = i % 2 ? 4 : 8;
    int64_t count = 33 + i * 3;
    int64_t kept = 1 + i % 11 * count / 80;
    void *keys = make_keys(arena, (pattern)(i % PATTERN_COUNT), size, count);
    record *expected = sort_plainly(arena, keys, NULL, size, 1, count);
    const mr_sequence_functions *build = NULL;
    for (int b = 0; (build = mr_test_sequence_build(b, size)); b++) {
      int64_t *positions = MR_NEW_ARRAY(arena, int64_t, count);
      void *spare = mr_test_scratch(arena, (size_t)(count * size));
      mr_integers listed = {positions,
                            (int)build->shortlist(keys, count, kept, false, spare, positions)};
      for (int64_t k = 0; k < kept; k++)
        assert_true(mr_integers_contain(listed, expected[k].position));
    }
  }
}

static void test_every_build_selects_from_short_rows(mr_arena *arena) {
  enum { ROWS = 19 };
  for (int i = 0; i < 300; i++) {
    int64_t size = i % 2 ? 4 : 8;
    int64_t length = 16 + i / 8;
    int64_t kept = 1 + i / 2 % 8;
    void *keys = make_keys(arena, (pattern)(i % PATTERN_COUNT), size, ROWS * length);
    record *expected = sort_plainly(arena, keys, NULL, size, ROWS, length);
    const mr_sequence_functions *build = NULL;
    for (int b = 0; (build = mr_test_sequence_build(b, size)); b++) {
      int64_t *positions = mr_test_scratch(arena, (size_t)(ROWS * kept * 8));
      void *scratch = mr_test_scratch(arena, (size_t)(length * size * build->lanes));
      int64_t rows = build->select_from_short_rows(keys, ROWS, length, kept, scratch, positions);
      assert_int_equal(rows, ROWS - ROWS % build->lanes);
      for (int64_t j = 0; j < rows * kept; j++) {
        assert_int_equal(positions[j], expected[j / kept * length + j % kept].position);
      }
    }
  }
}

static void check_order(mr_arena *arena, mr_thread_pool *pool, pattern pattern,
                        mr_order_parameters parameters) {
  int64_t size = parameters.key_size;
  int64_t count = parameters.row_count * parameters.length;
  int64_t *positions = mr_test_scratch(arena, (size_t)(parameters.row_count * parameters.kept * 8));
  void *first = make_keys(arena, pattern, size, count);
  void *second = parameters.operand_count == 2 ? make_keys(arena, CLUSTERED, size, count) : NULL;
  void *buffers[] = {first, second ? second : positions, positions};
  mr_test_run_kernel(pool, mr_order_by_keys, &(mr_kernel_call){&parameters, buffers});
  record *expected =
      sort_plainly(arena, first, second, size, parameters.row_count, parameters.length);
  for (int64_t i = 0; i < parameters.row_count * parameters.kept; i++) {
    int64_t index = i / parameters.kept * parameters.length + i % parameters.kept;
    assert_int_equal(positions[i], expected[index].position);
  }
}

static void test_orders_are_stable(mr_arena *arena) {
  static const int64_t shapes[][3] = {{1, 1, 1},    {200, 7, 7},   {40, 300, 1},
                                      {9, 999, 40}, {2, 700, 700}, {1, 17000, 17000}};
  mr_thread_pool *pool = mr_test_pool(arena, 2);
  for (size_t i = 0; i < MR_COUNT_OF(shapes); i++) {
    for (int variant = 0; variant < 3 * PATTERN_COUNT; variant++) {
      mr_order_parameters parameters = {shapes[i][0], shapes[i][1], shapes[i][2],
                                        variant % 3 == 2 ? 2 : 1, variant % 3 ? 8 : 4};
      check_order(arena, pool, (pattern)(variant / 3), parameters);
    }
  }
}

static int32_t is_less(void *const *buffers, int64_t left, int64_t right) {
  return mr_load_key(buffers[0], 4, left) < mr_load_key(buffers[0], 4, right);
}

static int32_t is_whimsical(void *const *buffers, int64_t left, int64_t right) {
  return (int32_t)((mr_load_key(buffers[0], 4, left) + 3 * left + right / 2) & 1);
}

static int64_t *order_by(mr_arena *arena, mr_thread_pool *pool, mr_comparator comparator,
                         void *keys, int64_t row_count, int64_t length) {
  mr_order_parameters parameters = {row_count, length, length, 1, 4};
  void *buffers[] = {keys, mr_test_scratch(arena, (size_t)(row_count * length * 8))};
  mr_kernel_call call = {&parameters, buffers, .comparator = comparator,
                         .callback_buffers = buffers};
  mr_test_run_kernel(pool, mr_order_by_comparator, &call);
  return buffers[1];
}

static void test_comparators_order_stably(mr_arena *arena) {
  static const int64_t shapes[][2] = {{3, 1}, {5, 2}, {90, 33}, {1, 2048}, {1, 2049}, {1, 9001}};
  mr_thread_pool *pool = mr_test_pool(arena, 3);
  for (size_t i = 0; i < MR_COUNT_OF(shapes); i++) {
    int64_t count = shapes[i][0] * shapes[i][1];
    void *keys = make_keys(arena, CLUSTERED, 4, count);
    int64_t *positions = order_by(arena, pool, is_less, keys, shapes[i][0], shapes[i][1]);
    record *expected = sort_plainly(arena, keys, NULL, 4, shapes[i][0], shapes[i][1]);
    for (int64_t j = 0; j < count; j++) assert_int_equal(positions[j], expected[j].position);
  }
}

static void test_inconsistent_comparators_give_one_permutation(mr_arena *arena) {
  enum { LENGTH = 9001 };
  void *keys = make_keys(arena, RANDOM, 4, LENGTH);
  int64_t *alone = order_by(arena, NULL, is_whimsical, keys, 1, LENGTH);
  int64_t *shared = order_by(arena, mr_test_pool(arena, 3), is_whimsical, keys, 1, LENGTH);
  assert_memory_equal(alone, shared, LENGTH * sizeof *alone);
  record *sorted = sort_plainly(arena, alone, NULL, 8, 1, LENGTH);
  for (int64_t i = 0; i < LENGTH; i++) assert_int_equal(sorted[i].keys[0], i);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      arena_test(test_every_build_sorts_every_length),
      arena_test(test_distrusted_pivots_still_sort),
      arena_test(test_threads_share_rows_or_a_row),
      arena_test(test_tied_keys_keep_their_order),
      arena_test(test_shortlists_hold_the_least_keys),
      arena_test(test_every_build_selects_from_short_rows),
      arena_test(test_orders_are_stable),
      arena_test(test_comparators_order_stably),
      arena_test(test_inconsistent_comparators_give_one_permutation),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
