// An entry is a slice of shape [batch..., 1, 1], so that no reshape stands between it and its
// matrix. Like OpenBLAS, these multiply by a pivot's reciprocal, which keeps the divisions few.
#include "compiler/passes/linear_algebra/unroll.h"

#define ORDER MR_MOST_UNROLLED_ORDER

typedef struct entry_grid {
  int rows;
  int columns;
  mr_value *entries[ORDER][ORDER];
} entry_grid;

static mr_value *build_entry(const mr_builder *builder, mr_value *matrix, int row, int column) {
  int rank = mr_rank(matrix);
  int64_t starts[MR_MAX_RANK] = {0};
  int64_t limits[MR_MAX_RANK] = {0};
  for (int i = 0; i < rank; i++) limits[i] = mr_dimension(matrix, i);
  starts[rank - 2] = row;
  starts[rank - 1] = column;
  limits[rank - 2] = row + 1;
  limits[rank - 1] = column + 1;
  return mr_build_slice(builder, matrix, starts, limits, NULL);
}

static entry_grid take_apart(const mr_builder *builder, mr_value *matrix) {
  int rank = mr_rank(matrix);
  entry_grid grid = {(int)mr_dimension(matrix, rank - 2), (int)mr_dimension(matrix, rank - 1)};
  for (int i = 0; i < grid.rows; i++) {
    for (int j = 0; j < grid.columns; j++) grid.entries[i][j] = build_entry(builder, matrix, i, j);
  }
  return grid;
}

static mr_value *put_together(const mr_builder *builder, const entry_grid *grid) {
  int rank = mr_rank(grid->entries[0][0]);
  mr_value *rows[ORDER];
  for (int i = 0; i < grid->rows; i++) {
    rows[i] = mr_build_concatenate(builder, grid->columns, grid->entries[i], rank - 1);
  }
  return mr_build_concatenate(builder, grid->rows, rows, rank - 2);
}

static entry_grid transposed(const entry_grid *grid) {
  entry_grid result = {grid->columns, grid->rows};
  for (int i = 0; i < grid->rows; i++) {
    for (int j = 0; j < grid->columns; j++) result.entries[j][i] = grid->entries[i][j];
  }
  return result;
}

static bool is_complex(const mr_value *value) {
  return mr_is_complex(value->type->element);
}

static mr_value *build_conjugate(const mr_builder *builder, mr_value *value) {
  return is_complex(value) ? mr_build_unary(builder, MR_OP_CONJ, value) : value;
}

static mr_value *build_reciprocal(const mr_builder *builder, mr_value *value) {
  return mr_build_binary(builder, MR_OP_DIVIDE, mr_build_like(builder, value, 1), value);
}

static mr_value *subtract_product(const mr_builder *builder, mr_value *value, mr_value *left,
                                  mr_value *right) {
  mr_value *product = mr_build_binary(builder, MR_OP_MULTIPLY, left, right);
  return mr_build_binary(builder, MR_OP_SUBTRACT, value, product);
}

// LAPACK counts rows from 1.
static mr_value *build_row_number(const mr_builder *builder, const mr_value *entry, int row) {
  return mr_build_integer(builder, MR_I32, mr_shape(entry), row + 1);
}

// The number of the first step that failed, or 0.
static mr_value *build_info(const mr_builder *builder, int count, mr_value *const *failures,
                            const mr_type *type) {
  mr_value *info = mr_build_integer(builder, MR_I32, mr_shape(failures[0]), 0);
  for (int i = count - 1; i >= 0; i--) {
    info = mr_build_select(builder, failures[i], build_row_number(builder, info, i), info);
  }
  return mr_build_reshape(builder, info, type->shape);
}

static void unroll_cholesky(const mr_builder *builder, const mr_matrix_call *call,
                            mr_value **out_results) {
  // The upper factor is the transpose of the transpose's lower one, for complex matrices too.
  bool is_upper = call->problem.options.triangle == 'U';
  entry_grid grid = take_apart(builder, call->operands[0]);
  if (is_upper) grid = transposed(&grid);
  mr_element_type element = call->problem.element;
  mr_value *failures[ORDER];
  for (int k = 0; k < grid.rows; k++) {
    mr_value *pivot = grid.entries[k][k];
    if (is_complex(pivot)) pivot = mr_build_unary(builder, MR_OP_REAL, pivot);
    failures[k] = mr_build_compare(builder, "LE", pivot, mr_build_like(builder, pivot, 0));
    mr_value *root = mr_build_unary(builder, MR_OP_SQRT, pivot);
    mr_value *scale = mr_build_convert(builder, build_reciprocal(builder, root), element);
    grid.entries[k][k] = mr_build_convert(builder, root, element);
    for (int i = k + 1; i < grid.rows; i++) {
      grid.entries[i][k] = mr_build_binary(builder, MR_OP_MULTIPLY, grid.entries[i][k], scale);
    }
    for (int j = k + 1; j < grid.rows; j++) {
      mr_value *factor = build_conjugate(builder, grid.entries[j][k]);
      for (int i = j; i < grid.rows; i++) {
        grid.entries[i][j] =
            subtract_product(builder, grid.entries[i][j], grid.entries[i][k], factor);
      }
    }
  }
  if (is_upper) grid = transposed(&grid);
  out_results[0] = put_together(builder, &grid);
  out_results[1] = build_info(builder, grid.rows, failures, call->result_types[1]);
}

// The size by which LAPACK picks pivots: for a complex number, the sum of its parts' sizes.
static mr_value *build_magnitude(const mr_builder *builder, mr_value *value) {
  if (!is_complex(value)) return mr_build_unary(builder, MR_OP_ABS, value);
  mr_value *real = build_magnitude(builder, mr_build_unary(builder, MR_OP_REAL, value));
  mr_value *imaginary = build_magnitude(builder, mr_build_unary(builder, MR_OP_IMAG, value));
  return mr_build_binary(builder, MR_OP_ADD, real, imaginary);
}

// Swaps row `k` with the first of the rows from there on whose entry in column `k` is largest.
// Returns that row's number.
static mr_value *swap_in_pivot(const mr_builder *builder, entry_grid *grid, int k) {
  mr_value *largest = build_magnitude(builder, grid->entries[k][k]);
  mr_value *chosen = build_row_number(builder, largest, k);
  mr_value *is_larger[ORDER];
  for (int i = k + 1; i < grid->rows; i++) {
    mr_value *magnitude = build_magnitude(builder, grid->entries[i][k]);
    is_larger[i] = mr_build_compare(builder, "GT", magnitude, largest);
    largest = mr_build_select(builder, is_larger[i], magnitude, largest);
    chosen = mr_build_select(builder, is_larger[i], build_row_number(builder, chosen, i), chosen);
  }
  const entry_grid before = *grid;
  for (int i = k + 1; i < grid->rows; i++) {
    bool is_last = i == grid->rows - 1;
    mr_value *is_chosen =
        is_last ? is_larger[i]
                : mr_build_compare(builder, "EQ", chosen, build_row_number(builder, chosen, i));
    for (int j = 0; j < grid->columns; j++) {
      mr_value *own = before.entries[i][j];
      grid->entries[k][j] = mr_build_select(builder, is_larger[i], own, grid->entries[k][j]);
      grid->entries[i][j] = mr_build_select(builder, is_chosen, before.entries[k][j], own);
    }
  }
  return chosen;
}

static void unroll_lu(const mr_builder *builder, const mr_matrix_call *call,
                      mr_value **out_results) {
  entry_grid grid = take_apart(builder, call->operands[0]);
  int steps = (int)mr_min(grid.rows, grid.columns);
  mr_value *pivots[ORDER];
  mr_value *failures[ORDER];
  for (int k = 0; k < steps; k++) {
    pivots[k] = swap_in_pivot(builder, &grid, k);
    mr_value *pivot = grid.entries[k][k];
    mr_value *zero = mr_build_like(builder, pivot, 0);
    failures[k] = mr_build_compare(builder, "EQ", pivot, zero);
    // Below a pivot of zero there are only zeros, and they stay.
    mr_value *scale = mr_build_select(builder, failures[k], zero, build_reciprocal(builder, pivot));
    for (int i = k + 1; i < grid.rows; i++) {
      mr_value **row = grid.entries[i];
      row[k] = mr_build_binary(builder, MR_OP_MULTIPLY, row[k], scale);
      for (int j = k + 1; j < grid.columns; j++) {
        row[j] = subtract_product(builder, row[j], row[k], grid.entries[k][j]);
      }
    }
  }
  mr_value *pivot_row = mr_build_concatenate(builder, steps, pivots, call->batch_rank + 1);
  out_results[0] = put_together(builder, &grid);
  out_results[1] = mr_build_reshape(builder, pivot_row, call->result_types[1]->shape);
  out_results[2] = build_info(builder, steps, failures, call->result_types[2]);
}

static mr_value *spread_like(const mr_builder *builder, mr_value *entry, const mr_value *model) {
  int64_t axes[MR_MAX_RANK];
  for (int i = 0; i < mr_rank(entry); i++) axes[i] = i;
  return mr_build_broadcast(builder, entry, mr_shape(model), (mr_integers){axes, mr_rank(entry)});
}

static mr_value *build_coefficient(const mr_builder *builder, const mr_matrix_call *call, int row,
                                   int column) {
  const mr_matrix_options *options = &call->problem.options;
  mr_value *entry = mr_solve_is_transposed(options)
                        ? build_entry(builder, call->operands[0], column, row)
                        : build_entry(builder, call->operands[0], row, column);
  return options->transpose == 'C' ? build_conjugate(builder, entry) : entry;
}

// Works on a whole row or column of the right-hand sides at a time.
static mr_value *unroll_solve(const mr_builder *builder, const mr_matrix_call *call) {
  const mr_matrix_options *options = &call->problem.options;
  int order = mr_matrix_order(&call->problem);
  int axis = call->batch_rank + (options->side == 'R');
  bool is_forward = mr_solve_is_forward(options);
  mr_value *unknowns[ORDER];
  for (int step = 0; step < order; step++) {
    int i = is_forward ? step : order - 1 - step;
    mr_value *value = mr_build_slice_axis(builder, call->operands[1], axis, i, i + 1);
    for (int earlier = 0; earlier < step; earlier++) {
      int j = is_forward ? earlier : order - 1 - earlier;
      mr_value *coefficient = spread_like(builder, build_coefficient(builder, call, i, j), value);
      value = subtract_product(builder, value, coefficient, unknowns[j]);
    }
    if (options->diagonal == 'N') {
      mr_value *scale = build_reciprocal(builder, build_coefficient(builder, call, i, i));
      value = mr_build_binary(builder, MR_OP_MULTIPLY, value, spread_like(builder, scale, value));
    }
    unknowns[i] = value;
  }
  return mr_build_concatenate(builder, order, unknowns, axis);
}

void mr_build_unrolled(const mr_builder *builder, const mr_matrix_call *call,
                       mr_value **out_results) {
  if (call->problem.routine == MR_ROUTINE_POTRF) unroll_cholesky(builder, call, out_results);
  if (call->problem.routine == MR_ROUTINE_GETRF) unroll_lu(builder, call, out_results);
  if (call->problem.routine == MR_ROUTINE_TRSM) out_results[0] = unroll_solve(builder, call);
}
