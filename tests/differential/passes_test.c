// Random programs mean the same after the passes that every back end shares.
#include "compiler/passes/passes.h"
#include "eval/eval.h"
#include "ir/verify.h"
#include "support/differential.h"
#include "support/test.h"

static mr_status evaluate_canonical(mr_arena *arena, const mr_random_program *program,
                                    const mr_attribute **out_results) {
  mr_module *module = program->module;
  MR_TRY(mr_canonicalize(module));
  MR_TRY(mr_verify_module(module));
  return mr_evaluate_function(arena, module, mr_module_entry(module), program->arguments.items,
                              out_results);
}

static void test_canonical_form_gives_the_same_results(mr_arena *arena) {
  assert_int_equal(mr_count_disagreements(arena, evaluate_canonical, 150), 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {arena_test(test_canonical_form_gives_the_same_results)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
