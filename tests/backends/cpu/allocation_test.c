#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "support/api.h"

typedef struct ledger {
  atomic_int attempts;
  atomic_int live;
  int first_failure;  // Counts attempts from 1. Zero for none.
  int last_failure;
} ledger;

static void *allocate(void *state, size_t size, size_t alignment) {
  ledger *book = state;
  int attempt = ++book->attempts;
  void *pointer = NULL;
  if (attempt >= book->first_failure && attempt <= book->last_failure) return NULL;
  if (posix_memalign(&pointer, alignment < 8 ? 8 : alignment, size) != 0) return NULL;
  book->live++;
  return pointer;
}

static void deallocate(void *state, void *pointer) {
  ((ledger *)state)->live--;
  free(pointer);
}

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
  static ledger book;
  static const mr_allocator allocator = {&book, allocate, deallocate};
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

typedef struct handles {
  mr_client *client;
  mr_program *program;
  mr_executable *compiled;
  mr_blob bytes;
  mr_executable *loaded;
  mr_array *arrays[5];
  mr_execution *execution;
} handles;

static mr_status use_everything(const mr_allocator *allocator, handles *all) {
  mr_client_options options = {sizeof options, .device_count = 2, .is_asynchronous = true,
                               .allocator = allocator};
  MR_TRY(mr_client_create(&options, &all->client));
  mr_program_options reading = {sizeof reading, allocator};
  MR_TRY(mr_program_read(api_update_program, strlen(api_update_program), &reading, &all->program));
  MR_TRY(mr_compile(all->client, all->program, NULL, &all->compiled));
  MR_TRY(mr_executable_serialize(all->compiled, &all->bytes));
  MR_TRY(
      mr_executable_deserialize(all->client, all->bytes.data, all->bytes.size, NULL, &all->loaded));
  mr_array **arrays = all->arrays;
  mr_memory *memory = mr_client_default_memory(all->client);
  MR_TRY(mr_array_from_host(memory, VECTOR_TYPE(4), (float[]){1, 2, 3, 4}, &arrays[0]));
  MR_TRY(mr_array_copy(arrays[0], memory, MR_COPY_ALWAYS, &arrays[1]));
  MR_TRY(mr_execute(all->loaded, arrays, 2, &arrays[2], 1, EXECUTE_OPTIONS(.label = "first")));
  MR_TRY(mr_execute_per_device(all->loaded, arrays + 1, 1, 2, NULL, &all->execution));
  MR_TRY(mr_execution_take_results(all->execution, 1, &arrays[3]));
  MR_TRY(mr_execute_into(all->loaded, arrays + 2, 2, &arrays[2], 1, EXECUTE_OPTIONS(.label = "")));
  mr_memory *far = mr_device_default_memory(mr_client_device(all->client, 1));
  MR_TRY(mr_array_copy(arrays[2], far, MR_COPY_DONATE, &arrays[4]));
  float values[4];
  MR_TRY(mr_array_to_host(arrays[4], values, sizeof values));
  assert_memory_equal(values, ((float[]){26, 27, 28, 29}), sizeof values);
  return MR_OK;
}

static const char sharded_program[] =
    "module attributes {mhlo.num_partitions = 2 : i32} {\n"
    "  sdy.mesh @mesh = <[\"x\"=2]>\n"
    "  func.func @main(%x: tensor<4xf32> {sdy.sharding = #sdy.sharding<@mesh, [{\"x\"}]>})\n"
    "      -> tensor<4xf32> {\n"
    "    %0 = stablehlo.reverse %x, dims = [0] : tensor<4xf32>\n"
    "    return %0 : tensor<4xf32>\n"
    "  }\n"
    "}";

static mr_status use_shardings(const mr_allocator *allocator, handles *all) {
  mr_client_options options = {sizeof options, .device_count = 2, .thread_count = 4,
                               .is_asynchronous = true, .allocator = allocator};
  MR_TRY(mr_client_create(&options, &all->client));
  mr_program_options reading = {sizeof reading, allocator};
  MR_TRY(mr_program_read(sharded_program, strlen(sharded_program), &reading, &all->program));
  MR_TRY(mr_compile(all->client, all->program, NULL, &all->compiled));
  const mr_sharding *sharding = mr_executable_argument_sharding(all->compiled, 0);
  mr_array **arrays = all->arrays;
  float values[] = {1, 2, 3, 4};
  MR_TRY(mr_array_from_host_sharded(all->client, sharding, VECTOR_TYPE(4), values, &arrays[0]));
  MR_TRY(mr_execute(all->compiled, arrays, 1, &arrays[1], 1, NULL));
  MR_TRY(mr_array_reshard(arrays[1], sharding, MR_COPY_ALWAYS, &arrays[2]));
  MR_TRY(
      mr_array_copy(arrays[2], mr_client_default_memory(all->client), MR_COPY_DONATE, &arrays[3]));
  MR_TRY(mr_array_to_host(arrays[3], values, sizeof values));
  assert_memory_equal(values, ((float[]){4, 3, 2, 1}), sizeof values);
  return MR_OK;
}

typedef mr_status (*scenario)(const mr_allocator *allocator, handles *all);

// Says whether the run met a failing allocation.
static bool run_with_failures(scenario use, int first, int last) {
  ledger book = {.first_failure = first, .last_failure = last};
  mr_allocator allocator = {&book, allocate, deallocate};
  handles all = {0};
  mr_status status = use(&allocator, &all);
  if (status) api_error(status, MR_RESOURCE_EXHAUSTED, "out of memory");
  mr_execution_destroy(all.execution);
  for (size_t i = 0; i < MR_COUNT_OF(all.arrays); i++) mr_array_destroy(all.arrays[i]);
  mr_executable_destroy(all.loaded);
  mr_blob_destroy(&all.bytes);
  mr_executable_destroy(all.compiled);
  mr_program_destroy(all.program);
  mr_client_destroy(all.client);
  assert_int_equal(book.live, 0);
  return book.attempts >= first;
}

static void test_any_allocation_may_fail(void) {
  const scenario scenarios[] = {use_everything, use_shardings};
  for (size_t i = 0; i < MR_COUNT_OF(scenarios); i++) {
    int first = 1;
    while (run_with_failures(scenarios[i], first, first) &&
           run_with_failures(scenarios[i], first, INT32_MAX)) {
      first++;
    }
    assert_true(first > 20);
  }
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
      api_test(test_any_allocation_may_fail),
      api_test(test_the_heap_pools_and_trims),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
