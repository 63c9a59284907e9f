// Checks passes against the evaluator, which runs a program before and after them.
#ifndef MESHRUN_TESTS_SUPPORT_PASSES_H
#define MESHRUN_TESTS_SUPPORT_PASSES_H

#include "ir/module.h"

typedef struct mr_pass_case {
  const char *name;
  const char *passes;
  const char *program;
  // How many ops of each name must be left, as in "add=1 while=0 chlo.erf=1".
  // A star, as in "*add=1", counts only those in the bodies of loops.
  const char *census;
  double tolerance;  // Relative to the largest magnitude in a result. Zero asks for equal bits.
} mr_pass_case;

void mr_test_pass_cases(mr_arena *arena, const mr_pass_case *cases, size_t count);

// Parses and verifies a program, or fails the test.
mr_module *mr_test_module(mr_arena *arena, const char *program);

void mr_test_expect_census(const mr_module *module, const char *name, const char *census);

// Small integers and halves, with some NaNs, infinities and negative zeros if `with_specials`.
const mr_attribute **mr_test_random_arguments(mr_arena *arena, const mr_module *module,
                                              bool with_specials, uint64_t *seed);

// An error unless the entries of both modules give the same results. All NaNs are alike.
mr_status mr_test_compare_modules(mr_arena *arena, const mr_module *before, const mr_module *after,
                                  const mr_attribute *const *arguments, double tolerance);

#endif
