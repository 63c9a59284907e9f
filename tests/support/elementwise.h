// Compiles one elementwise op to native code, and runs it over arrays.
#ifndef MESHRUN_TESTS_SUPPORT_ELEMENTWISE_H
#define MESHRUN_TESTS_SUPPORT_ELEMENTWISE_H

#include "ir/module.h"

typedef struct mr_test_op {
  mr_opcode opcode;
  mr_element_type operand_type;
  mr_element_type result_type;
  int operand_count;  // At most 3.
  const mr_attribute *attributes;
  const void *last_constant;  // An element that stands for the whole last operand, or NULL.
} mr_test_op;

typedef struct mr_test_kernel mr_test_kernel;

// For arrays of `count` elements. The kernel lives in `arena`.
mr_test_kernel *mr_test_kernel_create(mr_arena *arena, mr_test_op op, int64_t count);
void mr_test_kernel_run(const mr_test_kernel *kernel, const void *const *operands, void *result);

// Both steps. The result lives in `arena`.
void *mr_test_apply(mr_arena *arena, mr_test_op op, int64_t count, const void *const *operands);

#endif
