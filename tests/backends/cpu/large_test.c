// Sizes far past the usual. Tensors of more than 2^31 elements take little memory here, because
// few of their pages are written.
#include <string.h>
#include <sys/mman.h>

#include "base/bytes.h"
#include "support/api.h"

enum { ROWS = 66000, COLUMNS = 32771 };

#define COUNT ((int64_t)ROWS * COLUMNS)
#define MIDDLE (((int64_t)1 << 31) + 7)

#define TYPES                                                 \
  "!V = tensor<2162886000xi8>\n!M = tensor<66000x32771xi8>\n" \
  "!Place = tensor<2x1xi64>\n!Pair = tensor<2xi8>\n!S = tensor<i8>\n"

static void unmap(void *data) {
  munmap(data, COUNT);
}

// Zeros, but for 1 at the start, 2 just past 2^31, and 4 at the end.
static int8_t *make_large(void) {
  int8_t *data =
      mmap(NULL, COUNT, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  assert_true(data != MAP_FAILED);
  mr_arena_defer(api_arena(), unmap, data);
  madvise(data, COUNT, MADV_HUGEPAGE);
  data[0] = 1;
  data[MIDDLE] = 2;
  data[COUNT - 1] = 4;
  return data;
}

static mr_executable *run(const char *text, const void *const *arguments, void *const *results) {
  mr_client *client = api_client((mr_client_options){.backend = "cpu"});
  mr_executable *executable = api_compile(client, text, (mr_compile_options){0});
  assert_ok(mr_execute_on_host(executable, arguments, results));
  return executable;
}

static void test_reductions_see_every_element(void) {
  static int8_t sums[ROWS];
  int8_t total = 0;
  run(TYPES
      "func.func @main(%m: !M) -> (tensor<66000xi8>, !S) {\n"
      "  %zero = stablehlo.constant dense<0> : !S\n"
      "  %0 = stablehlo.reduce(%m init: %zero) applies stablehlo.add across dimensions = [1]\n"
      "      : (!M, !S) -> tensor<66000xi8>\n"
      "  %v = stablehlo.reshape %m : (!M) -> !V\n"
      "  %1 = stablehlo.reduce(%v init: %zero) applies stablehlo.add across dimensions = [0]\n"
      "      : (!V, !S) -> !S\n"
      "  return %0, %1 : tensor<66000xi8>, !S }",
      (const void *[]){make_large()}, (void *[]){sums, &total});
  assert_int_equal(total, 7);
  assert_int_equal(sums[MIDDLE / COLUMNS], 2);
  assert_int_equal(sums[ROWS - 1], 4);
}

static void test_narrow_indices_reach_the_far_end_of_a_transpose(void) {
  int8_t value = 0;
  run(TYPES
      "func.func @main(%m: !M, %column: tensor<i32>, %row: tensor<i32>) -> tensor<1x1xi8> {\n"
      "  %t = stablehlo.transpose %m, dims = [1, 0] : (!M) -> tensor<32771x66000xi8>\n"
      "  %0 = stablehlo.dynamic_slice %t, %column, %row, sizes = [1, 1]\n"
      "      : (tensor<32771x66000xi8>, tensor<i32>, tensor<i32>) -> tensor<1x1xi8>\n"
      "  return %0 : tensor<1x1xi8> }",
      (const void *[]){make_large(), &(int32_t){COLUMNS - 1}, &(int32_t){ROWS - 1}},
      (void *[]){&value});
  assert_int_equal(value, 4);
}

static void test_gathers_and_scatters_reach_past_two_billion(void) {
  int8_t *data = make_large();
  run(TYPES
      "func.func @main(%v: !V {tf.aliasing_output = 0 : i32}, %from: !Place, %to: !Place) -> !V {\n"
      "  %0 = \"stablehlo.gather\"(%v, %from) {slice_sizes = array<i64: 1>, dimension_numbers =\n"
      "      #stablehlo.gather<collapsed_slice_dims = [0], start_index_map = [0],\n"
      "                        index_vector_dim = 1>} : (!V, !Place) -> !Pair\n"
      "  %1 = \"stablehlo.scatter\"(%v, %to, %0) ({ ^bb0(%old: !S, %new: !S):\n"
      "    stablehlo.return %new : !S }) {scatter_dimension_numbers =\n"
      "      #stablehlo.scatter<inserted_window_dims = [0], scatter_dims_to_operand_dims = [0],\n"
      "                         index_vector_dim = 1>} : (!V, !Place, !Pair) -> !V\n"
      "  return %1 : !V }",
      (const void *[]){data, (int64_t[]){MIDDLE, COUNT - 1}, (int64_t[]){COUNT - 2, MIDDLE + 1}},
      (void *[]){data});
  assert_int_equal(data[COUNT - 2], 2);
  assert_int_equal(data[MIDDLE + 1], 4);
}

static void test_hundreds_of_pieces_are_joined_in_groups(void) {
  enum { PIECES = 300, LENGTH = 2 };
  static float pieces[PIECES][LENGTH];
  static float joined[PIECES][LENGTH];
  const void *arguments[PIECES];
  mr_writer text = {.arena = api_arena()};
  mr_write_text(&text, "!P = tensor<2xf32>\n!J = tensor<600xf32>\nfunc.func @main(%a0: !P");
  for (int i = 1; i < PIECES; i++) mr_write_format(&text, ", %%a%d: !P", i);
  mr_write_text(&text, ") -> !J { %0 = stablehlo.concatenate ");
  for (int i = 0; i < PIECES; i++) mr_write_format(&text, "%%a%d, ", i);
  mr_write_text(&text, "dim = 0 : (!P");
  for (int i = 1; i < PIECES; i++) mr_write_text(&text, ", !P");
  mr_write_text(&text, ") -> !J\nreturn %0 : !J }");
  for (int i = 0; i < PIECES; i++) {
    pieces[i][1] = (float)i;
    arguments[i] = pieces[i];
  }
  mr_executable *executable = run(text.data, arguments, (void *[]){joined});
  assert_memory_equal(joined, pieces, sizeof pieces);
  assert_non_null(strstr(mr_executable_text(executable), "-> tensor<64xf32>"));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      api_test(test_reductions_see_every_element),
      api_test(test_narrow_indices_reach_the_far_end_of_a_transpose),
      api_test(test_gathers_and_scatters_reach_past_two_billion),
      api_test(test_hundreds_of_pieces_are_joined_in_groups),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
