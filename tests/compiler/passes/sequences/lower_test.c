// Each program runs as native code after lowering, and on the evaluator before it.
#include <float.h>
#include <math.h>
#include <string.h>

#include "backends/cpu/loader.h"
#include "compiler/codegen/codegen.h"
#include "compiler/passes/passes.h"
#include "eval/eval.h"
#include "formats/text.h"
#include "ir/verify.h"
#include "support/products.h"

enum { MOST_VALUES = 4 };

typedef enum fill { ORDINARY, SPECIAL } fill;

// Special values have many ties, and among floats both zeros, both infinities and varied NaNs.
static const mr_attribute *random_tensor(mr_arena *arena, const mr_type *type, fill fill,
                                         uint64_t *seed) {
  static const double specials[] = {0.0, -0.0, INFINITY, -INFINITY, NAN, -NAN};
  mr_element_type element = mr_real_type(type->element);
  char *data = MR_NEW_ARRAY(arena, char, mr_type_byte_size(type));
  for (int64_t i = 0; i < mr_type_byte_size(type) / mr_traits(element)->size; i++) {
    uint64_t bits = mr_test_random(seed);
    int64_t small = mr_test_random_between(seed, -40, 40);
    if (mr_is_float(element)) {
      double value = fill == SPECIAL && bits % 8 == 0 ? specials[bits / 8 % 6] : (double)small / 4;
      uint64_t payload = isnan(value) && mr_traits(element)->bits >= 32 ? bits >> 60 : 0;
      bits = mr_float_encode(element, value) | payload;
    } else if (bits % 3) {
      bits = (uint64_t)small;
    }
    mr_store_bits(element, data, i, bits);
  }
  return mr_dense_attribute(arena, type, data);
}

static void *expand(mr_arena *arena, const mr_attribute *dense) {
  void *data = mr_test_scratch(arena, (size_t)mr_type_byte_size(dense->type));
  mr_dense_expand(dense, data);
  return data;
}

static void run_natively(mr_arena *arena, mr_module *module, void *const *buffers) {
  mr_native_program program;
  assert_ok(mr_codegen(arena, module, mr_module_entry(module), &(mr_codegen_options){0}, &program));
  mr_loaded_code code;
  assert_ok(mr_load_code(NULL, program.objects, program.object_count, &code));
  char *constants = mr_test_scratch(arena, program.constants.size);
  if (program.constants.size) memcpy(constants, program.constants.data, program.constants.size);
  mr_context context;
  mr_context_initialize(&context, NULL, NULL);
  char *memory = mr_test_scratch(arena, (size_t)program.arena_size);
  mr_status status = code.entry(&context, buffers, memory, constants);
  mr_context_finalize(&context);
  mr_unload_code(&code);
  assert_ok(status);
}

// `ulps` count from the largest magnitude, and let any NaN match. A negative number asks for bits.
static void expect_result(const char *text, const mr_type *type, const void *expected,
                          const void *found, double ulps) {
  mr_element_type element = mr_real_type(type->element);
  int64_t count = mr_type_byte_size(type) / mr_traits(element)->size;
  double largest = 0;
  for (int64_t i = 0; i < count && ulps > 0; i++) {
    largest = fmax(largest, fabs(mr_load_real(element, expected, i)));
  }
  double tolerance = ulps * ldexp(largest, -mr_traits(element)->mantissa_bits);
  for (int64_t i = 0; i < count; i++) {
    if (mr_load_bits(element, expected, i) == mr_load_bits(element, found, i)) continue;
    double a = mr_load_real(element, expected, i);
    double b = mr_load_real(element, found, i);
    if ((ulps > 0 && fabs(a - b) <= tolerance) || (ulps >= 0 && isnan(a) && isnan(b))) continue;
    fail_msg("element %ld is %.17g, not %.17g, in\n%s", i, b, a, text);
  }
}

// The lowered program must mention `kernel`, if that is not NULL.
static void check(mr_arena *parent, const char *text, const char *kernel, fill fill, double ulps) {
  mr_arena *arena = mr_arena_create_child(parent);
  mr_module *module = NULL;
  assert_ok(mr_parse_text(arena, (mr_bytes){text, strlen(text)}, "test", &module));
  assert_ok(mr_verify_module(module));
  const mr_function *function = mr_module_entry(module);
  int argument_count = function->body->arguments.count;
  const mr_attribute *arguments[MOST_VALUES];
  const mr_attribute *expected[MOST_VALUES];
  void *buffers[2 * MOST_VALUES];
  uint64_t seed = strlen(text);
  for (int i = 0; i < argument_count; i++) {
    arguments[i] = random_tensor(arena, function->body->arguments.items[i]->type, fill, &seed);
    buffers[i] = expand(arena, arguments[i]);
  }
  assert_ok(mr_evaluate_function(arena, module, function, arguments, expected));
  int result_count = function->results.count;
  for (int i = 0; i < result_count; i++) {
    buffers[argument_count + i] =
        mr_test_scratch(arena, (size_t)mr_type_byte_size(expected[i]->type));
  }
  assert_ok(mr_canonicalize(module));
  assert_ok(mr_lower_for_cpu(module));
  assert_ok(mr_verify_module(module));
  mr_writer lowered = {.arena = arena};
  mr_print_module(&lowered, module, (mr_print_options){0});
  if (kernel && !strstr(lowered.data, kernel)) fail_msg("no call of %s for\n%s", kernel, text);
  run_natively(arena, module, buffers);
  for (int i = 0; i < result_count; i++) {
    expect_result(text, expected[i]->type, expand(arena, expected[i]), buffers[argument_count + i],
                  ulps);
  }
  mr_arena_destroy(arena);
}

// Replaces $0, $1, ... in `pattern`.
static const char *fill_in(mr_arena *arena, const char *pattern, const char *const *words) {
  mr_writer writer = {.arena = arena};
  for (; *pattern; pattern++) {
    if (*pattern == '$') {
      mr_write_text(&writer, words[*++pattern - '0']);
    } else {
      mr_write(&writer, pattern, 1);
    }
  }
  return mr_writer_text(&writer);
}
#define FILL_IN(arena, pattern, ...) fill_in(arena, pattern, (const char *[]){__VA_ARGS__})

// Comparators see the keys %a and %b of type $0, and the integers %i and %j.
#define COMPARE(result, how, x, y, order)                      \
  "%" result " = stablehlo.compare " how ", %" x ", %" y order \
  " : (tensor<$0>, tensor<$0>) -> tensor<i1>\n"
#define CANONICAL(x)                                                                            \
  COMPARE(x "0", "EQ", x, "zero", "")                                                           \
  "%" x "1 = stablehlo.select %" x "0, %zero, %" x                                              \
  " : tensor<i1>, tensor<$0>\n" COMPARE(x "2", "NE", x, x, "") "%" x "3 = stablehlo.select %" x \
                                                               "2, %nan, %" x                   \
                                                               "1 : tensor<i1>, tensor<$0>\n"
#define AS_JAX_DOES                                              \
  "%zero = stablehlo.constant dense<0.0> : tensor<$0>\n"         \
  "%wide = stablehlo.constant dense<0x7FC00000> : tensor<f32>\n" \
  "%nan = stablehlo.convert %wide : (tensor<f32>) -> tensor<$0>\n" CANONICAL("a") CANONICAL("b")
#define THEN_BY_INTEGERS                                                               \
  "%later = stablehlo.compare GT, %i, %j : (tensor<i32>, tensor<i32>) -> tensor<i1>\n" \
  "%tied = stablehlo.and %same, %later : tensor<i1>\n"                                 \
  "%before = stablehlo.or %first, %tied : tensor<i1>\n"

static const char jax_ascending[] = AS_JAX_DOES COMPARE("before", "LT", "a3", "b3", ", TOTALORDER");
static const char jax_descending[] =
    AS_JAX_DOES COMPARE("before", "LT", "b3", "a3", ", TOTALORDER");
static const char jax_two_keys[] = AS_JAX_DOES COMPARE("first", "LT", "a3", "b3", ", TOTALORDER")
    COMPARE("same", "EQ", "a3", "b3", ", TOTALORDER") THEN_BY_INTEGERS;
static const char total_descending[] = COMPARE("before", "GT", "a", "b", ", TOTALORDER");
static const char plain[] = COMPARE("before", "LT", "a", "b", "");
static const char plain_descending[] = COMPARE("before", "GT", "a", "b", "");
static const char by_magnitude[] =
    "%c = stablehlo.abs %a : tensor<$0>\n"
    "%d = stablehlo.abs %b : tensor<$0>\n" COMPARE("before", "LT", "c", "d", "");
static const char by_difference[] =
    "%c = stablehlo.subtract %a, %b : tensor<$0>\n"
    "%d = stablehlo.constant dense<0.0> : tensor<$0>\n" COMPARE("before", "LT", "c", "d", "");

typedef struct sort_case {
  const char *comparator;
  const char *element;
  const char *shape;
  const char *axis;
  fill fill;
  const char *lone_kernel;  // Where only the keys are returned.
  const char *kernel;       // Where the integers are too.
} sort_case;

static void check_sort(mr_arena *arena, const sort_case *test) {
  static const char pattern[] =
      "func.func @main(%x: tensor<$1x$0>, %y: tensor<$1xi32>) -> (tensor<$1x$0>$4) {\n"
      "%r:2 = \"stablehlo.sort\"(%x, %y) <{dimension = $2 : i64, is_stable = true}> ({\n"
      "^bb0(%a: tensor<$0>, %b: tensor<$0>, %i: tensor<i32>, %j: tensor<i32>):\n"
      "$3 stablehlo.return %before : tensor<i1>\n"
      "}) : (tensor<$1x$0>, tensor<$1xi32>) -> (tensor<$1x$0>, tensor<$1xi32>)\n"
      "return %r#0$5 : tensor<$1x$0>$4\n}";
  const char *comparator = FILL_IN(arena, test->comparator, test->element);
  const char *integers = FILL_IN(arena, ", tensor<$0xi32>", test->shape);
  check(arena, FILL_IN(arena, pattern, test->element, test->shape, test->axis, comparator, "", ""),
        test->lone_kernel, test->fill, -1);
  check(arena,
        FILL_IN(arena, pattern, test->element, test->shape, test->axis, comparator, integers,
                ", %r#1"),
        test->kernel, test->fill, -1);
}

#define BY_SORTING "mr_sort_keys"
#define BY_KEYS "mr_order_by_keys"
#define BY_COMPARATOR "mr_order_by_comparator"

static void test_sorts(mr_arena *arena) {
  static const sort_case cases[] = {
      {jax_ascending, "f32", "2x600", "1", SPECIAL, BY_SORTING, BY_SORTING},
      {jax_ascending, "f64", "300", "0", SPECIAL, BY_SORTING, BY_KEYS},
      {jax_ascending, "bf16", "40x3x2", "0", SPECIAL, BY_SORTING, BY_SORTING},
      {jax_ascending, "f8E4M3FN", "99", "0", SPECIAL, BY_SORTING, BY_SORTING},
      {jax_descending, "f16", "3x50x2", "-2", SPECIAL, BY_SORTING, BY_SORTING},
      {jax_descending, "f32", "40x9", "1", SPECIAL, BY_SORTING, BY_SORTING},
      {jax_two_keys, "f32", "300", "0", SPECIAL, BY_KEYS, BY_KEYS},
      {jax_two_keys, "f64", "2x200", "1", SPECIAL, BY_KEYS, BY_KEYS},
      {jax_two_keys, "f16", "200", "0", SPECIAL, BY_SORTING, BY_SORTING},
      {total_descending, "f32", "200", "0", SPECIAL, BY_SORTING, BY_SORTING},
      {total_descending, "f8E5M2FNUZ", "99", "0", SPECIAL, BY_SORTING, BY_SORTING},
      {total_descending, "f6E2M3FN", "99", "0", ORDINARY, BY_SORTING, BY_SORTING},
      {plain, "f32", "200", "0", ORDINARY, BY_SORTING, BY_SORTING},
      {plain, "i1", "70", "0", SPECIAL, BY_SORTING, BY_SORTING},
      {plain, "i4", "70", "0", SPECIAL, BY_SORTING, BY_SORTING},
      {plain, "i64", "200", "0", SPECIAL, BY_SORTING, BY_KEYS},
      {plain_descending, "ui64", "200", "0", SPECIAL, BY_SORTING, BY_KEYS},
      {plain_descending, "i16", "200", "0", SPECIAL, BY_SORTING, BY_SORTING},
      {plain, "ui32", "5x1", "1", SPECIAL, NULL, NULL},
      {plain, "i32", "0x4", "1", SPECIAL, NULL, NULL},
      {by_magnitude, "f32", "200", "0", ORDINARY, BY_SORTING, BY_SORTING},
      {by_difference, "f32", "50x3", "0", ORDINARY, BY_COMPARATOR, BY_COMPARATOR},
  };
  for (size_t i = 0; i < MR_COUNT_OF(cases); i++) check_sort(arena, &cases[i]);
}

static void test_the_start_of_an_argsort_is_selected(mr_arena *arena) {
  static const char pattern[] =
      "func.func @main(%x: tensor<500x2x$0>) -> tensor<4x2xi32> {\n"
      "%y = stablehlo.iota dim = 0 : tensor<500x2xi32>\n"
      "%r:2 = \"stablehlo.sort\"(%x, %y) <{dimension = 0 : i64, is_stable = true}> ({\n"
      "^bb0(%a: tensor<$0>, %b: tensor<$0>, %i: tensor<i32>, %j: tensor<i32>):\n"
      "$1 stablehlo.return %before : tensor<i1>\n"
      "}) : (tensor<500x2x$0>, tensor<500x2xi32>) -> (tensor<500x2x$0>, tensor<500x2xi32>)\n"
      "%s = stablehlo.slice %r#1 [1:9:2, 0:2] : (tensor<500x2xi32>) -> tensor<4x2xi32>\n"
      "return %s : tensor<4x2xi32>\n}";
  check(arena, FILL_IN(arena, pattern, "f32", FILL_IN(arena, jax_ascending, "f32")), BY_KEYS,
        SPECIAL, -1);
}

static void test_top_k(mr_arena *arena) {
  static const char pattern[] =
      "func.func @main(%x: tensor<3x$1x$0>) -> (tensor<3x$2x$0>, tensor<3x$2xi32>) {\n"
      "%v, %i = chlo.top_k(%x, k = $2) : tensor<3x$1x$0> -> (tensor<3x$2x$0>, tensor<3x$2xi32>)\n"
      "return %v, %i : tensor<3x$2x$0>, tensor<3x$2xi32>\n}";
  static const char *const cases[][3] = {
      {"f32", "999", "40"}, {"f32", "8", "2"},   {"f64", "400", "1"}, {"f64", "9", "5"},
      {"bf16", "300", "7"}, {"i32", "50", "50"}, {"ui8", "300", "9"}, {"i1", "99", "3"},
      {"f32", "1", "1"},    {"f32", "5", "0"},
  };
  for (size_t i = 0; i < MR_COUNT_OF(cases); i++) {
    check(arena, fill_in(arena, pattern, cases[i]), NULL, SPECIAL, -1);
  }
}

static void test_scans(mr_arena *arena) {
  static const char pattern[] =
      "func.func @main(%x: tensor<3x75x1x$0>) -> tensor<3x75x1x$0> {\n"
      "%r = \"meshrun.scan\"(%x) <{dimension = 1 : i64, reverse = $2}> ({\n"
      "^bb0(%a: tensor<$0>, %b: tensor<$0>):\n"
      "%c = stablehlo.$1 %a, %b : tensor<$0>\n stablehlo.return %c : tensor<$0>\n"
      "}) : (tensor<3x75x1x$0>) -> tensor<3x75x1x$0>\n"
      "return %r : tensor<3x75x1x$0>\n}";
  static const char *const cases[][3] = {
      {"f32", "add", "false"},      {"f64", "add", "true"},      {"i8", "add", "false"},
      {"ui64", "multiply", "true"}, {"f32", "maximum", "false"}, {"f64", "minimum", "true"},
      {"f16", "minimum", "false"},  {"i32", "minimum", "false"}, {"ui32", "maximum", "true"},
  };
  for (size_t i = 0; i < MR_COUNT_OF(cases); i++) {
    check(arena, fill_in(arena, pattern, cases[i]), "mr_scan_rows", SPECIAL, 0);
  }
}

// `outer` is the shape before the last axis, and `lengths` the transformed part of that.
static void check_ffts(mr_arena *arena, const char *real, const char *outer, const char *lengths,
                       int last) {
  static const char pattern[] =
      "func.func @main(%x: $0, %y: $1, %z: $2) -> ($0, $0, $2, $1) {\n"
      "%a = stablehlo.fft %x, type = FFT, length = [$3] : ($0) -> $0\n"
      "%b = stablehlo.fft %x, type = IFFT, length = [$3] : ($0) -> $0\n"
      "%c = stablehlo.fft %y, type = RFFT, length = [$3] : ($1) -> $2\n"
      "%d = stablehlo.fft %z, type = IRFFT, length = [$3] : ($2) -> $1\n"
      "return %a, %b, %c, %d : $0, $0, $2, $1\n}";
  const char *text =
      FILL_IN(arena, pattern, mr_arena_format(arena, "tensor<%s%dxcomplex<%s>>", outer, last, real),
              mr_arena_format(arena, "tensor<%s%dx%s>", outer, last, real),
              mr_arena_format(arena, "tensor<%s%dxcomplex<%s>>", outer, last / 2 + 1, real),
              mr_arena_format(arena, "%s%d", lengths, last));
  check(arena, text, NULL, ORDINARY, 6);
}

static void test_ffts(mr_arena *arena) {
  static const int lengths[] = {1, 2, 15, 131, 262, 512, 675, 1000};
  for (size_t i = 0; i < MR_COUNT_OF(lengths); i++) {
    check_ffts(arena, i % 2 ? "f32" : "f64", "", "", lengths[i]);
  }
  check_ffts(arena, "f32", "2x", "", 720);
  check_ffts(arena, "f32", "9x", "", 137);
  check_ffts(arena, "f64", "2x12x", "12, ", 10);
  check_ffts(arena, "f32", "139x", "139, ", 6);
  check_ffts(arena, "f64", "128x", "128, ", 2);
  check_ffts(arena, "f32", "2x5x1x", "5, 1, ", 7);
  check_ffts(arena, "f64", "6x7x", "6, 7, ", 8);
}

static void test_complex_ffts_of_and_to_reals_are_halved(mr_arena *arena) {
  static const char pattern[] =
      "func.func @main(%x: tensor<$0xf32>, %y: $2) -> ($2, tensor<$0xf32>) {\n"
      "%c = stablehlo.convert %x : (tensor<$0xf32>) -> $2\n"
      "%a = stablehlo.fft %c, type = FFT, length = [$1] : ($2) -> $2\n"
      "%d = stablehlo.fft %y, type = IFFT, length = [$1] : ($2) -> $2\n"
      "%b = stablehlo.real %d : ($2) -> tensor<$0xf32>\n"
      "return %a, %b : $2, tensor<$0xf32>\n}";
  static const char *const cases[][2] = {
      {"2x3x20x34", "3, 20, 34"}, {"3x45x34", "45, 34"}, {"2x1x61x34", "1, 61, 34"}};
  for (size_t i = 0; i < MR_COUNT_OF(cases); i++) {
    const char *type = FILL_IN(arena, "tensor<$0xcomplex<f32>>", cases[i][0]);
    check(arena, FILL_IN(arena, pattern, cases[i][0], cases[i][1], type), "x18xcomplex", ORDINARY,
          6);
  }
}

static void test_a_filter_works_on_half_the_spectrum(mr_arena *arena) {
  static const char pattern[] =
      "func.func @main(%x: tensor<$0xf32>, %h: $3) -> tensor<$0xf32> {\n"
      "%c = stablehlo.convert %x : (tensor<$0xf32>) -> $3\n"
      "%a = stablehlo.fft %c, type = FFT, length = [$1] : ($3) -> $3\n"
      "%m = stablehlo.multiply %h, %a : $3\n"
      "%i = stablehlo.imag %a : ($3) -> tensor<$0xf32>\n"
      "%j = stablehlo.complex %i, %x : $3\n"
      "%s = stablehlo.subtract %m, %j : $3\n"
      "%d = stablehlo.fft %s, type = IFFT, length = [$2] : ($3) -> $3\n"
      "%b = stablehlo.real %d : ($3) -> tensor<$0xf32>\n"
      "return %b : tensor<$0xf32>\n}";
  // The last goes back along fewer axes, for which the spectrum is no mirror image.
  static const char *const cases[][3] = {{"6x20x34", "6, 20, 34", "6, 20, 34"},
                                         {"3x45x34", "45, 34", "45, 34"},
                                         {"6x20x34", "6, 20, 34", "20, 34"}};
  for (size_t i = 0; i < MR_COUNT_OF(cases); i++) {
    const char *type = FILL_IN(arena, "tensor<$0xcomplex<f32>>", cases[i][0]);
    check(arena, FILL_IN(arena, pattern, cases[i][0], cases[i][1], cases[i][2], type),
          "x18xcomplex", ORDINARY, 12);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      arena_test(test_sorts),
      arena_test(test_the_start_of_an_argsort_is_selected),
      arena_test(test_top_k),
      arena_test(test_scans),
      arena_test(test_ffts),
      arena_test(test_complex_ffts_of_and_to_reals_are_halved),
      arena_test(test_a_filter_works_on_half_the_spectrum),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
