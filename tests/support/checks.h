// Running self-checking programs in tests.
#ifndef MESHRUN_TESTS_SUPPORT_CHECKS_H
#define MESHRUN_TESTS_SUPPORT_CHECKS_H

#include "compiler/check/check.h"

// An mr_check_runner on the evaluator, which needs no state.
mr_status mr_test_run_evaluator(void *state, mr_arena *arena, mr_module *module,
                                const mr_attribute *const *arguments,
                                const mr_attribute **out_results);

typedef struct mr_check_totals {
  int counts[MR_CHECK_OUTCOME_COUNT];
} mr_check_totals;

// Runs the files that match `pattern`, and prints the cases that fail.
mr_check_totals mr_test_check_files(mr_arena *arena, const char *pattern, mr_check_runner run);

// A path in the StableHLO corpus. Skips the test if there is no corpus.
const char *mr_test_stablehlo_path(mr_arena *arena, const char *relative_path);

#endif
