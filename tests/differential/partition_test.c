// Random programs with random shardings give the same results as they do on one device.
#include "support/differential.h"
#include "support/lock_step.h"
#include "support/random_shardings.h"
#include "support/test.h"

static mr_status evaluate_partitioned(mr_arena *arena, const mr_random_program *program,
                                      const mr_attribute **out_results) {
  int device_count = mr_shard_at_random(program);
  mr_spmd_report report;
  MR_TRY_IN(mr_run_in_lock_step(arena, program->module, device_count, program->arguments.items,
                                out_results, &report),
            "on %d devices", device_count);
  return MR_OK;
}

static void test_partitioned_programs_agree_in_the_evaluator(mr_arena *arena) {
  assert_int_equal(mr_count_disagreements(arena, evaluate_partitioned, 150), 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {arena_test(test_partitioned_programs_agree_in_the_evaluator)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
