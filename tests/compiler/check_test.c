#include "compiler/check/check.h"

#include <string.h>

#include "support/checks.h"
#include "support/test.h"

static mr_check_cases check_with(mr_arena *arena, const char *text, mr_check_runner run) {
  mr_check_cases cases = {0};
  mr_check_text(arena, (mr_bytes){text, strlen(text)}, "test", 0, run, NULL, &cases);
  return cases;
}

static const char *program_with(mr_arena *arena, const char *expected, const char *check) {
  return mr_arena_format(arena,
                         "!t = tensor<2xf32>\n"
                         "func.func @input() -> !t {\n"
                         "  %%0 = stablehlo.constant dense<[-1.0, -1024.0]> : !t\n"
                         "  return %%0 : !t\n"
                         "}\n"
                         "func.func @test() {\n"
                         "  %%0 = call @input() : () -> !t\n"
                         "  %%a = stablehlo.abs %%0 : !t\n"
                         "  %%b = stablehlo.constant dense<[%s, 1024.0]> : !t\n"
                         "  %s\n"
                         "  return\n"
                         "}\n",
                         expected, check);
}

#define CALL(name) "stablehlo.custom_call @check." name "(%a, %b) : (!t, !t) -> ()"

static void test_each_rule_draws_its_line(mr_arena *arena) {
  static const struct {
    const char *expected;
    const char *check;
    mr_check_outcome outcome;
  } rows[] = {
      {"1.0", CALL("expect_eq"), MR_CHECK_PASSED},
      {"0x3F800001", CALL("expect_eq"), MR_CHECK_FAILED},
      {"0x3F800003", CALL("expect_close"), MR_CHECK_PASSED},
      {"0x3F800004", CALL("expect_close"), MR_CHECK_PASSED_BY_SECOND_RULE},
      {"1.002", CALL("expect_close"), MR_CHECK_FAILED},
      {"0x7FC00000", CALL("expect_close"), MR_CHECK_FAILED},
      {"1.0009", CALL("expect_almost_eq"), MR_CHECK_PASSED},
      {"1.0009", CALL("eq"), MR_CHECK_PASSED_BY_SECOND_RULE},
      {"1.0", CALL("mystery"), MR_CHECK_FAILED},
      {"1.0009", "check.expect_almost_eq %a, %b : !t", MR_CHECK_FAILED},
      {"1.0", "check.expect_close %a, %b, max_ulp_difference = 2, min_ulp_difference = 1 : !t, !t",
       MR_CHECK_FAILED},
      {"1.0", "\"interpreter.print\"(%a) : (!t) -> ()", MR_CHECK_SKIPPED},
      {"1.0", "\"interpreter.run_parallel\"() : () -> ()", MR_CHECK_FAILED},
      {"1.0", "%c = stablehlo.not %a : !t", MR_CHECK_MALFORMED},
  };
  for (size_t i = 0; i < MR_COUNT_OF(rows); i++) {
    mr_check_cases cases = check_with(arena, program_with(arena, rows[i].expected, rows[i].check),
                                      mr_test_run_evaluator);
    assert_int_equal(cases.count, 1);
    if (cases.items[0].outcome != rows[i].outcome)
      fail_msg("row %zu: %s", i, cases.items[0].detail);
  }
}

static mr_status return_argument(void *state, mr_arena *arena, mr_module *module,
                                 const mr_attribute *const *arguments,
                                 const mr_attribute **out_results) {
  (void)state;
  (void)arena;
  assert_int_equal(mr_module_entry(module)->body->arguments.count, 1);
  out_results[0] = arguments[0];
  return MR_OK;
}

static void test_inputs_and_results_pass_through_the_runner(mr_arena *arena) {
  mr_check_cases cases =
      check_with(arena, program_with(arena, "1.0", CALL("expect_eq")), return_argument);
  assert_string_equal(
      cases.items[0].detail,
      "test:10:3: expected element 0 of tensor<2xf32> to be 1, but found -1 (2130706432 ULP away)");
}

static void test_parts_are_independent(mr_arena *arena) {
  const char *text = mr_arena_format(arena, "nonsense\n// -----\n%s",
                                     program_with(arena, "1.0", CALL("expect_eq")));
  mr_check_cases cases = check_with(arena, text, mr_test_run_evaluator);
  assert_int_equal(cases.count, 2);
  assert_int_equal(cases.items[0].outcome, MR_CHECK_MALFORMED);
  assert_int_equal(cases.items[1].outcome, MR_CHECK_PASSED);
  assert_string_equal(cases.items[1].name, "test:2: @test");
  assert_int_equal(check_with(arena, "", mr_test_run_evaluator).items[0].outcome,
                   MR_CHECK_MALFORMED);
}

int main(void) {
  const struct CMUnitTest tests[] = {arena_test(test_each_rule_draws_its_line),
                                     arena_test(test_inputs_and_results_pass_through_the_runner),
                                     arena_test(test_parts_are_independent)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
