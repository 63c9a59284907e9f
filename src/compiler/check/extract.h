// Turns a test function into an ordinary program that any back end can run. The checked values
// become its results, and its input constants its arguments, so that folding them cannot stand in
// for running it.
#ifndef MESHRUN_COMPILER_CHECK_EXTRACT_H
#define MESHRUN_COMPILER_CHECK_EXTRACT_H

#include "compiler/check/judge.h"
#include "ir/module.h"

// One side of a comparison: a constant, or else a result of the program.
typedef struct mr_checked_value {
  const mr_attribute *constant;
  int result;
} mr_checked_value;

typedef struct mr_expectation {
  const char *place;
  mr_checked_value actual;
  mr_checked_value expected;
  mr_tolerance tolerance;
  bool has_second_rule;
} mr_expectation;

typedef struct mr_test_program {
  MR_LIST(const mr_attribute *) arguments;
  MR_LIST(mr_expectation) expectations;
} mr_test_program;

// Whether the op is a check, of the dialect or as a custom call.
bool mr_is_check(const mr_op *op);

// Makes `test`, which takes no arguments, the entry of its verified module.
mr_status mr_extract_test(mr_module *module, mr_function *test, mr_test_program *out_program);

#endif
