// The parameters of every dense kernel: a batch of equal problems, stated in LAPACK's terms.
//
// Operands and results are those of jaxlib's custom call for the routine. A result that overwrites
// an operand starts with its contents, and the kernel reads only the result.
#ifndef MESHRUN_KERNELS_LINEAR_ALGEBRA_PROBLEM_H
#define MESHRUN_KERNELS_LINEAR_ALGEBRA_PROBLEM_H

#include "kernels/kernel.h"

// The numbers are stored in saved files, so new routines go at the end.
typedef enum mr_matrix_routine {
  MR_ROUTINE_POTRF,
  MR_ROUTINE_GETRF,
  MR_ROUTINE_TRSM,
  MR_ROUTINE_GEQRF,
  MR_ROUTINE_GEQP3,
  MR_ROUTINE_ORGQR,
  MR_ROUTINE_ORMQR,
  MR_ROUTINE_SYEVD,
  MR_ROUTINE_GEEV,
  MR_ROUTINE_GEES,
  MR_ROUTINE_GESDD,
  MR_ROUTINE_GESVD,
  MR_ROUTINE_SYTRD,
  MR_ROUTINE_GEHRD,
  MR_ROUTINE_GTSV,
  MR_ROUTINE_PERTURBED_GTSV,
  MR_ROUTINE_COUNT
} mr_matrix_routine;

#define MR_MATRIX_MAX_BUFFERS 9

// LAPACK's letters, or zero where the routine has no such option.
typedef struct mr_matrix_options {
  char side;          // L or R.
  char triangle;      // L or U.
  char transpose;     // N, T or C.
  char diagonal;      // N, or U for ones.
  char vectors;       // N or V; for singular vectors N, S or A. For geev, the right ones.
  char left_vectors;  // N or V, for geev.
  char sort;          // N, for gees.
  char unused;
} mr_matrix_options;

typedef struct mr_matrix_problem {
  int32_t routine;  // An mr_matrix_routine.
  int32_t element;  // MR_F32, MR_F64, MR_C64 or MR_C128.
  int64_t batch;
  mr_matrix_options options;
  int32_t m;  // The rows and columns of the matrix that is factored, or of the right-hand sides.
  int32_t n;
  int32_t k;    // The number of reflectors.
  int32_t low;  // The rows that gehrd reduces, counted from 1.
  int32_t high;
  int16_t operand_count;
  int16_t result_count;
  int64_t steps[MR_MATRIX_MAX_BUFFERS];  // The bytes that each buffer holds for one problem.
} mr_matrix_problem;

// The order of the square matrix that acts on the right-hand sides.
static inline int32_t mr_matrix_order(const mr_matrix_problem *problem) {
  return problem->options.side == 'L' ? problem->m : problem->n;
}

// Any triangular solve is T x = b for each column (on the left) or row (on the right) of the
// right-hand sides. These say whether T is the stored matrix transposed, and whether T is lower.
static inline bool mr_solve_is_transposed(const mr_matrix_options *options) {
  return (options->transpose != 'N') != (options->side == 'R');
}

static inline bool mr_solve_is_forward(const mr_matrix_options *options) {
  return (options->triangle == 'L') != mr_solve_is_transposed(options);
}

// The part of a buffer that belongs to problem `item` of the batch.
static inline void *mr_matrix_buffer(const mr_kernel_call *call, int buffer, int64_t item) {
  const mr_matrix_problem *problem = call->parameters;
  int64_t offset = item * problem->steps[buffer];
  return offset ? (char *)call->buffers[buffer] + offset : call->buffers[buffer];
}

// Solves one problem of a batch on the calling thread.
typedef void (*mr_matrix_function)(const void *state, int64_t item, void *workspace);

// Runs `function` on every problem, in parallel if each one's `cost` in arithmetic operations
// makes that worth while. The workspace is aligned to a cache line.
mr_status mr_for_each_matrix(mr_context *context, int64_t batch, double cost, size_t workspace_size,
                             mr_matrix_function function, const void *state);

#endif
