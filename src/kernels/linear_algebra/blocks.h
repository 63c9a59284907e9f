// The vector code under the blocked factorisations and solves, for each type and instruction set.
//
// A panel holds `panel_width` vectors of a matrix side by side: entry k of them all is one row of
// the panel, and missing vectors are zero. A packed triangle is a panel for each `panel_width` of
// its rows, each as long as those rows, with reciprocals on the diagonal.
#ifndef MESHRUN_KERNELS_LINEAR_ALGEBRA_BLOCKS_H
#define MESHRUN_KERNELS_LINEAR_ALGEBRA_BLOCKS_H

#include "base/macros.h"
#include "kernels/linear_algebra/problem.h"
#include "kernels/products/gemm.h"
#include "kernels/vector.h"

// Every panel width divides this.
#define MR_PANEL_MULTIPLE 48

// The largest order of a packed triangle, and of one that `substitute` takes.
#define MR_PACKED_ORDER 144
#define MR_SUBSTITUTED_ORDER 32

// In each mr_matrix, one stride is 1 or -1.
typedef struct mr_block_kernels {
  int lanes;
  int panel_width;

  // Reads only the lower triangle's values, and without the diagonal if that is all ones.
  void (*pack_triangle)(mr_matrix lower, int order, bool has_unit_diagonal, void *out_triangle);

  // Solves for the `count` columns of `sides`, at most a panel's, in place and into `out_panel`.
  void (*solve_panel)(const void *triangle, int order, mr_matrix sides, int count, void *out_panel);

  // Solves for one column with no packing.
  void (*substitute)(mr_matrix lower, int order, bool has_unit_diagonal, mr_matrix side);

  // Cholesky's factor, in place and packed. Returns LAPACK's info.
  int (*factor_symmetric)(mr_matrix lower, int order, void *out_triangle);

  // Subtracts P P^T from one triangle of a row-major matrix, in the rows of one panel. P has
  // `order` rows and `depth` columns, and comes as panels of its rows.
  void (*update_symmetric)(const void *panels, int depth, int64_t panel, bool is_upper,
                           mr_matrix matrix, int64_t order);

  // LU with row pivoting of a narrow row-major block. Pivots count from 0 and swap only the block's
  // columns. The workspace has `rows` + 2 * `lanes` elements for each column. Returns LAPACK's
  // info.
  int (*factor_columns)(mr_matrix block, int64_t rows, int columns, int32_t *out_pivots,
                        void *workspace);

  void (*swap)(void *first, void *second, int64_t count);

  // Solves one problem for gtsv. For each row, the workspace has three vectors and then its
  // right-hand sides in whole vectors.
  void (*solve_tridiagonal)(const mr_kernel_call *call, int64_t item, void *workspace);

  // Solves `count` problems from `first` on, one in each lane. The workspace has a vector for each
  // entry of a problem's operands, and for geqrf's scales.
  void (*solve_in_lanes)(const mr_kernel_call *call, int64_t first, int count, void *workspace);
} mr_block_kernels;

MR_VECTOR_DECLARE(const mr_block_kernels, mr_block_kernels_f32);
MR_VECTOR_DECLARE(const mr_block_kernels, mr_block_kernels_f64);

static inline mr_matrix mr_matrix_transposed(mr_matrix matrix) {
  return (mr_matrix){matrix.data, matrix.column_stride, matrix.row_stride};
}

// The part from (row, column) on, of a matrix with elements of `size` bytes.
static inline mr_matrix mr_matrix_from(mr_matrix matrix, int64_t size, int64_t row,
                                       int64_t column) {
  int64_t offset = row * matrix.row_stride + column * matrix.column_stride;
  matrix.data = (const char *)matrix.data + offset * size;
  return matrix;
}

#endif
