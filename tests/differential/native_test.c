// Random programs give the same results as native code as they do in the evaluator.
#include "compiler/codegen/codegen.h"
#include "support/differential.h"
#include "support/fenced.h"
#include "support/test.h"

static mr_status run_natively(mr_arena *arena, const mr_random_program *program,
                              const mr_attribute **out_results) {
  return mr_run_fenced(arena, program, "canonicalize,lower-for-cpu", NULL, out_results);
}

// Random programs are too small to be tiled for profit.
static mr_status run_in_tiles(mr_arena *arena, const mr_random_program *program,
                              const mr_attribute **out_results) {
  static const char passes[] =
      "canonicalize,expand,lower-linear-algebra,optimize,tile-all-loops,tile-all-chains,"
      "simplify,lower-sequences,lower-products,cse,dce,check-engine-form";
  return mr_run_fenced(arena, program, passes, NULL, out_results);
}

static void test_native_code_agrees_with_the_evaluator(mr_arena *arena) {
  assert_ok(mr_codegen_prepare());
  assert_int_equal(mr_count_disagreements(arena, run_natively, 150), 0);
}

static void test_tiles_agree_with_the_evaluator(mr_arena *arena) {
  assert_ok(mr_codegen_prepare());
  assert_int_equal(mr_count_disagreements(arena, run_in_tiles, 40), 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      arena_test(test_native_code_agrees_with_the_evaluator),
      arena_test(test_tiles_agree_with_the_evaluator),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
