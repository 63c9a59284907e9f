// Ops on batches of matrices, which are the last two axes.
#ifndef MESHRUN_COMPILER_AUTODIFF_MATRICES_H
#define MESHRUN_COMPILER_AUTODIFF_MATRICES_H

#include "compiler/autodiff/sweep.h"
#include "kernels/linear_algebra/problem.h"

static inline int64_t mr_row_count(const mr_value *matrix) {
  return mr_dimension(matrix, mr_rank(matrix) - 2);
}

static inline int64_t mr_column_count(const mr_value *matrix) {
  return mr_dimension(matrix, mr_rank(matrix) - 1);
}

// The matrix as it is for 'N', transposed for 'T', and conjugated too for 'C'.
mr_value *mr_build_turned(const mr_builder *builder, mr_value *matrix, char letter);

static inline mr_value *mr_build_adjoint(const mr_builder *builder, mr_value *matrix) {
  return mr_build_turned(builder, matrix, 'C');
}

// At full precision. NULL if either is.
mr_value *mr_build_matrix_product(const mr_builder *builder, mr_value *left, mr_value *right);

// Where the row's number stands in this `direction`, such as "GT", to the column's.
mr_value *mr_build_triangle_mask(const mr_builder *builder, const mr_value *model,
                                 const char *direction);

// Zeros outside that part.
mr_value *mr_build_triangle(const mr_builder *builder, mr_value *matrix, const char *direction);

// Cuts the matrix, or pads it with zeros, at the bottom and on the right.
mr_value *mr_build_resized(const mr_builder *builder, mr_value *matrix, int64_t rows,
                           int64_t columns);

// A matrix like `model`, whose rows, or columns, are all `vector`.
mr_value *mr_build_as_rows(const mr_builder *builder, mr_value *vector, const mr_value *model);
mr_value *mr_build_as_columns(const mr_builder *builder, mr_value *vector, const mr_value *model);

// The Hermitian matrix of which LAPACK reads the triangle 'L' or 'U'.
mr_value *mr_build_hermitian(const mr_builder *builder, mr_value *matrix, char triangle);

mr_value *mr_build_solve(const mr_builder *builder, mr_value *matrix, mr_value *right_sides,
                         mr_matrix_options options);

// The rows of `matrix` after the exchanges of LAPACK's `pivots`, which count from 1.
mr_value *mr_build_pivoted(const mr_builder *builder, mr_value *matrix, mr_value *pivots);

// Whether `op` is a well-formed call of a LAPACK routine, or StableHLO's op for the same. If so,
// it gives the routine and its options.
bool mr_match_matrix_op(mr_arena *arena, const mr_op *op, mr_matrix_problem *out_problem);

// For the rule of such an op.
mr_matrix_options mr_matrix_options_of(const mr_derivation *at);

// An error if a result that has no bit in `mask` is active.
mr_status mr_expect_active_among(const mr_derivation *at, unsigned mask);

#endif
