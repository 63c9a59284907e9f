// What a client takes from its process: threads and memory.
#include <malloc.h>
#include <stdio.h>

#include "support/api.h"
#include "support/ledger.h"

static long read_status(const char *format) {
  FILE *file = fopen("/proc/self/status", "r");
  char line[256];
  long value = -1;
  while (fgets(line, sizeof line, file) && sscanf(line, format, &value) != 1) continue;
  fclose(file);
  return value;
}

// A product that threads share, and eigenvalues from OpenBLAS.
static const char heavy_program[] =
    "!M = tensor<200x200xf32>\n"
    "func.func @main(%x: !M) -> tensor<200xf32> {\n"
    "  %0 = stablehlo.dot_general %x, %x, contracting_dims = [1] x [0] : (!M, !M) -> !M\n"
    "  %1:3 = stablehlo.custom_call @lapack_ssyevd_ffi(%0)\n"
    "      {mhlo.backend_config = {mode = 86 : ui8, uplo = 76 : ui8},\n"
    "       operand_layouts = [dense<[0, 1]> : tensor<2xindex>],\n"
    "       result_layouts = [dense<[0, 1]> : tensor<2xindex>, dense<0> : tensor<1xindex>,\n"
    "                         dense<> : tensor<0xindex>]}\n"
    "      : (!M) -> (!M, tensor<200xf32>, tensor<i32>)\n"
    "  return %1#1 : tensor<200xf32>\n"
    "}";

// Threads last as long as their client, so counting them at the end misses none.
static void test_the_thread_limit_covers_compiling_and_openblas(void) {
  static float matrix[200][200] = {{3}};
  float eigenvalues[200];
  long before = read_status("Threads: %ld");
  for (int limit = 1; limit <= 3; limit += 2) {
    mr_client *client = api_client((mr_client_options){.backend = "cpu", .thread_count = limit});
    mr_executable *large = NULL;
    assert_ok(mr_compile_file(client, "examples/pipeline/train_step.jaxexport", NULL, &large));
    api_keep_executable(large);
    mr_executable *heavy = api_compile(client, heavy_program, (mr_compile_options){0});
    assert_ok(mr_execute_on_host(heavy, (const void *[]){matrix}, (void *[]){eigenvalues}));
    assert_true(eigenvalues[199] == 9);
    assert_int_equal(read_status("Threads: %ld"), before + limit - 1);
  }
}

static void call_many_times(mr_executable *add, mr_array *x, int count,
                            const mr_execute_options *options) {
  for (int i = 0; i < count; i++) {
    mr_array *sum = NULL;
    assert_ok(mr_execute(add, (mr_array *[]){x, x}, 2, &sum, 1, options));
    assert_ok(mr_array_await(sum));
    mr_array_destroy(sum);
  }
}

static void test_a_million_calls_leave_memory_flat(void) {
  enum { CALLS = 1000000, FEW_BLOCKS = 16, FEW_BYTES = 64 << 10 };
  static mr_ledger book;
  static mr_allocator allocator;
  allocator = mr_ledger_allocator(&book);
  mr_client *client = api_client((mr_client_options){.backend = "cpu", .allocator = &allocator});
  mr_executable *add = api_compile(client, api_add_program, (mr_compile_options){0});
  mr_array *x = api_vector(client, 0, FLOATS(1, 2, 3, 4));
  const mr_execute_options *queued =
      EXECUTE_OPTIONS(.stream = api_stream(client), .timeout_seconds = 600, .label = "queued");
  call_many_times(add, x, 10, queued);
  int blocks = book.live;
  size_t bytes = mallinfo2().uordblks;
  call_many_times(add, x, CALLS, NULL);
  call_many_times(add, x, CALLS / 500, queued);
  assert_in_range(book.live, 1, blocks + FEW_BLOCKS);
  assert_in_range(mallinfo2().uordblks, 0, bytes + FEW_BYTES);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      api_test(test_the_thread_limit_covers_compiling_and_openblas),
      api_test(test_a_million_calls_leave_memory_flat),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
