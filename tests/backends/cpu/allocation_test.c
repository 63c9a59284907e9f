#include "support/api.h"
#include "support/ledger.h"

// Its temporaries are too large for registers.
static const char cube_program[] =
    "func.func @main(%x: tensor<96x96xf32>) -> tensor<96x96xf32> {\n"
    "  %0 = stablehlo.dot_general %x, %x, contracting_dims = [1] x [0]\n"
    "      : (tensor<96x96xf32>, tensor<96x96xf32>) -> tensor<96x96xf32>\n"
    "  %1 = stablehlo.dot_general %0, %x, contracting_dims = [1] x [0]\n"
    "      : (tensor<96x96xf32>, tensor<96x96xf32>) -> tensor<96x96xf32>\n"
    "  return %1 : tensor<96x96xf32>\n"
    "}";

static void test_a_repeated_call_allocates_nothing(void) {
  static mr_ledger book;
  static mr_allocator allocator;
  allocator = mr_ledger_allocator(&book);
  mr_client *client = api_client((mr_client_options){.backend = "cpu", .allocator = &allocator});
  mr_executable *cube = api_compile(client, cube_program, (mr_compile_options){0});
  assert_true(mr_executable_memory(cube)->temporary_bytes > 0);
  static float values[96][96] = {{2}};
  static float cubed[96][96];
  mr_array_type type = mr_executable_signature(cube)->arguments[0]->type;
  mr_array *x = NULL;
  mr_array *out = NULL;
  assert_ok(mr_array_from_host(mr_client_default_memory(client), type, values, &x));
  assert_ok(mr_array_borrow(mr_client_default_memory(client), type, cubed, NULL, NULL, &out));
  api_keep_array(x);
  api_keep_array(out);
  assert_ok(mr_execute_into(cube, &x, 1, &out, 1, NULL));
  assert_true(cubed[0][0] == 8);
  int attempts = book.attempts;
  for (int i = 0; i < 10; i++) {
    assert_ok(mr_execute_into(cube, &x, 1, &out, 1, NULL));
    assert_ok(mr_execute_on_host(cube, (const void *[]){values}, (void *[]){cubed}));
  }
  assert_int_equal(book.attempts, attempts);
}

static void test_the_heap_pools_and_trims(void) {
  mr_memory *memory = mr_client_default_memory(api_client((mr_client_options){.backend = "cpu"}));
  for (int64_t length = 1; length < 4000000; length = length * 5 + 2) {
    void *addresses[2];
    for (int i = 0; i < 2; i++) {
      mr_array *array = NULL;
      assert_ok(mr_array_create(memory, VECTOR_TYPE(length), &array));
      assert_ok(mr_array_data(array, &addresses[i]));
      mr_array_destroy(array);
    }
    assert_ptr_equal(addresses[0], addresses[1]);
    assert_int_equal((uintptr_t)addresses[0] % 64, 0);
  }
  mr_allocator_statistics statistics = {.size = sizeof statistics};
  assert_ok(mr_memory_get_statistics(memory, &statistics));
  assert_int_equal(statistics.bytes_limit, MR_ABSENT);
  assert_int_equal(statistics.pool_bytes, statistics.bytes_reserved);
  assert_in_range(statistics.largest_free_block, statistics.largest_allocation,
                  statistics.largest_allocation * 9 / 8);
  mr_memory_trim(memory);
  assert_ok(mr_memory_get_statistics(memory, &statistics));
  assert_int_equal(statistics.bytes_reserved, 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      api_test(test_a_repeated_call_allocates_nothing),
      api_test(test_the_heap_pools_and_trims),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
