// Random programs give the same results as native code as they do in the evaluator.
#include "compiler/codegen/codegen.h"
#include "support/differential.h"
#include "support/fenced.h"
#include "support/test.h"

static mr_status run_natively(mr_arena *arena, const mr_random_program *program,
                              const mr_attribute **out_results) {
  return mr_run_fenced(arena, program, NULL, out_results);
}

static void test_native_code_agrees_with_the_evaluator(mr_arena *arena) {
  assert_ok(mr_codegen_prepare());
  assert_int_equal(mr_count_disagreements(arena, run_natively, 150), 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {arena_test(test_native_code_agrees_with_the_evaluator)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
