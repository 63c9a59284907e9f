#include "eval/eval.h"

#include <string.h>

#include "formats/text.h"
#include "support/checks.h"
#include "support/test.h"

static mr_check_totals expect_no_failure(mr_arena *arena, const char *pattern) {
  mr_check_totals totals = mr_test_check_files(arena, pattern, mr_test_run_evaluator);
  assert_int_equal(totals.counts[MR_CHECK_FAILED] + totals.counts[MR_CHECK_MALFORMED], 0);
  assert_true(totals.counts[MR_CHECK_PASSED] > 0);
  return totals;
}

static void test_ops_that_the_corpus_lacks(mr_arena *arena) {
  assert_int_equal(expect_no_failure(arena, "tests/eval/programs/*.mlir").counts[MR_CHECK_SKIPPED],
                   0);
}

static void test_corpus(mr_arena *arena) {
  static const char *const folders[] = {"testdata", "testdata/quantized", "math", "interpret"};
  const char *corpus = mr_test_stablehlo_path(arena, "");
  for (size_t i = 0; i < MR_COUNT_OF(folders); i++) {
    mr_check_totals totals =
        expect_no_failure(arena, mr_arena_format(arena, "%s%s/*.mlir", corpus, folders[i]));
    assert_in_range(totals.counts[MR_CHECK_PASSED_BY_SECOND_RULE], 0, i == 0 ? 60 : 0);
    if (strcmp(folders[i], "interpret") != 0) assert_int_equal(totals.counts[MR_CHECK_SKIPPED], 0);
  }
}

static mr_status fold_first_op(mr_arena *arena, const char *body) {
  const char *text = mr_arena_format(arena, "func.func @main() {\n%s\nreturn\n}", body);
  mr_module *module = NULL;
  assert_ok(mr_parse_text(arena, (mr_bytes){text, strlen(text)}, "test", &module));
  const mr_attribute *result = NULL;
  return mr_evaluate_op(arena, module, mr_module_entry(module)->body->first, NULL, &result);
}

static void test_folding_refuses_what_it_cannot_know(mr_arena *arena) {
  assert_error(fold_first_op(arena, "%0 = stablehlo.replica_id : tensor<ui32>"),
               "not known before");
  assert_error(fold_first_op(arena, "call @main() : () -> ()"), "recursive");
  assert_error(fold_first_op(arena, "stablehlo.custom_call @mystery() : () -> ()"), "mystery");
  assert_error(fold_first_op(arena,
                             "\"stablehlo.while\"() ({\n"
                             "%t = stablehlo.constant dense<true> : tensor<i1>\n"
                             "stablehlo.return %t : tensor<i1>\n"
                             "}, { \"stablehlo.return\"() : () -> () }) : () -> ()"),
               "too long");
}

int main(void) {
  const struct CMUnitTest tests[] = {arena_test(test_ops_that_the_corpus_lacks),
                                     arena_test(test_folding_refuses_what_it_cannot_know),
                                     arena_test(test_corpus)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
