// Reading and checking jaxlib's custom calls for linear algebra, which the verifier cannot see
// into.
#ifndef MESHRUN_COMPILER_PASSES_LINEAR_ALGEBRA_CUSTOM_CALLS_H
#define MESHRUN_COMPILER_PASSES_LINEAR_ALGEBRA_CUSTOM_CALLS_H

#include "ir/module.h"
#include "kernels/linear_algebra/problem.h"
#include "kernels/linear_algebra/sparse.h"

// A dense problem with its values, which are logical: row-major, whatever the call's layouts say.
typedef struct mr_matrix_call {
  mr_matrix_problem problem;  // All but the steps.
  int batch_rank;
  mr_value *const *operands;
  const mr_type *result_types[MR_MATRIX_MAX_BUFFERS];
  int64_t overwritten[MR_MATRIX_MAX_BUFFERS];  // For each result, an operand or -1.
  bool is_omitted[MR_MATRIX_MAX_BUFFERS];      // Results that the options do not ask for.
} mr_matrix_call;

bool mr_is_matrix_call(const mr_op *op);

// For a custom call of which mr_is_matrix_call holds.
mr_status mr_read_matrix_call(mr_arena *arena, const mr_op *op, mr_matrix_call *out_call);

// For a call of cpu_csr_sparse_dense_ffi.
mr_status mr_read_sparse_call(const mr_op *op, mr_sparse_product *out_product);

#endif
