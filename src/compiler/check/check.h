// Runs self-checking StableHLO files, whose `check` ops and custom calls state what is expected.
#ifndef MESHRUN_COMPILER_CHECK_CHECK_H
#define MESHRUN_COMPILER_CHECK_CHECK_H

#include "ir/module.h"

// Runs the entry function of `module`, which verifies and may be changed. Arguments and results are
// dense attributes, splats among them; the results go in `arena`. Called under a guard.
typedef mr_status (*mr_check_runner)(void *state, mr_arena *arena, mr_module *module,
                                     const mr_attribute *const *arguments,
                                     const mr_attribute **out_results);

typedef enum mr_check_outcome {
  MR_CHECK_PASSED,
  MR_CHECK_PASSED_BY_SECOND_RULE,  // Within 16 ULP of the result's largest magnitude.
  MR_CHECK_SKIPPED,
  MR_CHECK_FAILED,
  MR_CHECK_MALFORMED,  // It does not parse or verify.
  MR_CHECK_OUTCOME_COUNT
} mr_check_outcome;

typedef struct mr_check_case {
  const char *name;  // Such as "add.mlir:12: @add_i8".
  mr_check_outcome outcome;
  const char *detail;  // The reason for any outcome but a plain pass.
} mr_check_case;

typedef MR_LIST(mr_check_case) mr_check_cases;

// Splits `text` at each "// -----" line, and appends a case for each part's `main`, or else for
// each of its functions that no other calls. The cases live in `arena`. Needs a guard.
//
// A case may have up to `device_count` replicas. Each gets the same arguments, and the runner gives
// the results of the first. With 0, those that run a grid of devices are skipped.
void mr_check_text(mr_arena *arena, mr_bytes text, const char *file_name, int device_count,
                   mr_check_runner run, void *state, mr_check_cases *cases);

#endif
