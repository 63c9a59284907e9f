// Programs of one linear algebra op, and running them after they have been lowered.
#ifndef MESHRUN_TESTS_SUPPORT_LINEAR_ALGEBRA_H
#define MESHRUN_TESTS_SUPPORT_LINEAR_ALGEBRA_H

#include "ir/module.h"

// Tensors are words such as "T2x4x4" or "I": the element, which is T for `element`, R and C for its
// real and complex kin, I for i32 or L for i64, and then the shape.
typedef struct mr_test_matrix_op {
  const char
      *name;  // A StableHLO op or a custom call. A "?" becomes LAPACK's letter for `element`.
  const char *operands;
  const char *results;
  const char *options;  // Such as "uplo=L low=1".
} mr_test_matrix_op;

// A module whose entry is that op. A LAPACK call gets the layouts that JAX gives it.
mr_module *mr_test_matrix_module(mr_arena *arena, mr_test_matrix_op op, mr_element_type element);

// Seeded values for the entry's arguments: floats between -1 and 1, and integers of 0. Each is
// writable.
const mr_attribute **mr_test_matrix_arguments(mr_arena *arena, const mr_module *module);

// Lowers the module and runs it: kernel calls directly, and other ops on the evaluator.
const mr_attribute **mr_test_run_lowered(mr_module *module, const mr_attribute *const *arguments,
                                         int thread_count);

// A number of a dense attribute, counting each part of a complex one.
double mr_test_part(const mr_attribute *dense, int64_t index);
int64_t mr_test_part_count(const mr_attribute *dense);
void mr_test_set_part(const mr_attribute *dense, int64_t index, double value);

#endif
