#include "compiler/autodiff/matrices.h"

#include "compiler/autodiff/formulas.h"
#include "compiler/autodiff/indexing.h"
#include "compiler/passes/linear_algebra/custom_calls.h"

static mr_axes leading_axes(int count) {
  return mr_other_axes(count, MR_NO_INTEGERS, MR_NO_INTEGERS);
}

mr_value *mr_build_turned(const mr_builder *builder, mr_value *matrix, char letter) {
  if (letter == 'N') return matrix;
  mr_axes order = leading_axes(mr_rank(matrix) - 2);
  mr_axes_add(&order, mr_rank(matrix) - 1);
  mr_axes_add(&order, mr_rank(matrix) - 2);
  matrix = mr_build_transpose(builder, matrix, mr_axes_list(&order));
  return letter == 'C' ? conjugate(builder, matrix) : matrix;
}

mr_value *mr_build_matrix_product(const mr_builder *builder, mr_value *left, mr_value *right) {
  if (!left || !right) return NULL;
  mr_arena *arena = builder->module->arena;
  int rank = mr_rank(left);
  mr_axes batch = leading_axes(rank - 2);
  mr_dot_axes axes = {mr_axes_list(&batch), mr_axes_list(&batch), MR_INTEGERS(rank - 1),
                      MR_INTEGERS(rank - 2)};
  mr_value *product = mr_build_dot(builder, left, right, axes, left->type->element);
  const mr_attribute *highest = mr_enum_attribute(arena, "stablehlo.precision", "HIGHEST");
  mr_op_set_attribute(builder->module, product->producer, "precision_config",
                      mr_array_attribute(arena, 2, (const mr_attribute *[]){highest, highest}));
  return product;
}

mr_value *mr_build_triangle_mask(const mr_builder *builder, const mr_value *model,
                                 const char *direction) {
  mr_value *row = mr_build_iota(builder, MR_I32, mr_shape(model), mr_rank(model) - 2);
  mr_value *column = mr_build_iota(builder, MR_I32, mr_shape(model), mr_rank(model) - 1);
  return mr_build_compare(builder, direction, row, column);
}

mr_value *mr_build_triangle(const mr_builder *builder, mr_value *matrix, const char *direction) {
  return only_where(builder, mr_build_triangle_mask(builder, matrix, direction), matrix);
}

mr_value *mr_build_resized(const mr_builder *builder, mr_value *matrix, int64_t rows,
                           int64_t columns) {
  int rank = mr_rank(matrix);
  matrix = mr_build_slice_axis(builder, matrix, rank - 2, 0, mr_min(rows, mr_row_count(matrix)));
  matrix =
      mr_build_slice_axis(builder, matrix, rank - 1, 0, mr_min(columns, mr_column_count(matrix)));
  int64_t low[MR_MAX_RANK] = {0};
  int64_t high[MR_MAX_RANK] = {0};
  high[rank - 2] = rows - mr_row_count(matrix);
  high[rank - 1] = columns - mr_column_count(matrix);
  return mr_build_pad(builder, matrix, scalar_zero(builder, matrix), low, high, NULL);
}

static mr_value *repeat_along(const mr_builder *builder, mr_value *vector, const mr_value *model,
                              int axis) {
  mr_axes axes = mr_other_axes(mr_rank(model), MR_INTEGERS(axis), MR_NO_INTEGERS);
  return mr_build_broadcast(builder, convert_like(builder, vector, model), mr_shape(model),
                            mr_axes_list(&axes));
}

mr_value *mr_build_as_rows(const mr_builder *builder, mr_value *vector, const mr_value *model) {
  return repeat_along(builder, vector, model, mr_rank(model) - 2);
}

mr_value *mr_build_as_columns(const mr_builder *builder, mr_value *vector, const mr_value *model) {
  return repeat_along(builder, vector, model, mr_rank(model) - 1);
}

mr_value *mr_build_hermitian(const mr_builder *builder, mr_value *matrix, char triangle) {
  mr_value *is_read = mr_build_triangle_mask(builder, matrix, triangle == 'L' ? "GE" : "LE");
  mr_value *whole = mr_build_select(builder, is_read, matrix, mr_build_adjoint(builder, matrix));
  if (!mr_is_complex(matrix->type->element)) return whole;
  mr_value *real = convert_like(builder, mr_build_unary(builder, MR_OP_REAL, matrix), matrix);
  return mr_build_select(builder, mr_build_triangle_mask(builder, matrix, "EQ"), real, whole);
}

mr_value *mr_build_solve(const mr_builder *builder, mr_value *matrix, mr_value *right_sides,
                         mr_matrix_options options) {
  mr_arena *arena = builder->module->arena;
  const char *turn = options.transpose == 'N' ? "NO_TRANSPOSE" : "TRANSPOSE";
  if (options.transpose == 'C' && mr_is_complex(matrix->type->element)) turn = "ADJOINT";
  mr_field fields[] = {{"left_side", mr_bool_attribute(options.side == 'L')},
                       {"lower", mr_bool_attribute(options.triangle == 'L')},
                       {"transpose_a", mr_enum_attribute(arena, "stablehlo.transpose", turn)},
                       {"unit_diagonal", mr_bool_attribute(options.diagonal == 'U')}};
  mr_op *op = mr_build_op(builder, MR_OP_TRIANGULAR_SOLVE, 2, (mr_value *[]){matrix, right_sides},
                          1, &right_sides->type);
  op->attributes = mr_dictionary_attribute(arena, MR_COUNT_OF(fields), fields);
  return op->results[0];
}

// Undoing the exchanges, last first, leads each row back to where it came from. That is
// elementwise, so all the rows of all the matrices go at once.
mr_value *mr_build_pivoted(const mr_builder *builder, mr_value *matrix, mr_value *pivots) {
  int axis = mr_rank(matrix) - 2;
  int64_t count = mr_dimension(pivots, axis);
  mr_integers shape = {mr_shape(matrix).items, axis + 1};
  mr_axes batch = leading_axes(axis);
  mr_value *rows = mr_build_iota(builder, MR_I32, shape, axis);
  mr_builder body;
  mr_op *loop = mr_build_counted_loop(builder, count, 1, &rows, &body);
  mr_value *const *carries = body.block->arguments.items;
  mr_value *step = subtract(&body, mr_build_like(&body, carries[0], (double)count - 1), carries[0]);
  mr_value *here = mr_build_filled(&body, mr_build_convert(&body, step, MR_I32), shape);
  mr_value *pivot = offset(&body, mr_build_slice_at(&body, pivots, axis, step), -1);
  mr_value *there = mr_build_broadcast(&body, pivot, shape, mr_axes_list(&batch));
  rows = mr_build_select(&body, mr_build_compare(&body, "EQ", carries[1], there), here, carries[1]);
  rows = mr_build_select(&body, mr_build_compare(&body, "EQ", carries[1], here), there, rows);
  mr_finish_counted_loop(&body, &rows);
  return mr_build_take_along(builder, matrix, loop->results[1], axis);
}

static char letter_of(const mr_op *op, const char *flag, const char *letters) {
  return letters[mr_get_integer(op->attributes, flag, false) != 0];
}

bool mr_match_matrix_op(mr_arena *arena, const mr_op *op, mr_matrix_problem *out_problem) {
  if (op->opcode == MR_OP_CHOLESKY || op->opcode == MR_OP_TRIANGULAR_SOLVE) {
    char turn = mr_get_text(op->attributes, "transpose_a", "N")[0];
    *out_problem = (mr_matrix_problem){
        .routine = op->opcode == MR_OP_CHOLESKY ? MR_ROUTINE_POTRF : MR_ROUTINE_TRSM,
        .options = {letter_of(op, "left_side", "RL"), letter_of(op, "lower", "UL"), turn,
                    letter_of(op, "unit_diagonal", "NU")}};
    if (turn == 'A') out_problem->options.transpose = 'C';
    return true;
  }
  if (op->opcode != MR_OP_CUSTOM_CALL || !mr_is_matrix_call(op)) return false;
  mr_matrix_call call;
  mr_status fault = mr_read_matrix_call(arena, op, &call);
  mr_status_destroy(fault);
  *out_problem = call.problem;
  return !fault;
}

mr_matrix_options mr_matrix_options_of(const mr_derivation *at) {
  mr_matrix_problem problem = {0};
  mr_match_matrix_op(at->sweep->scratch, at->op, &problem);
  return problem.options;
}

mr_status mr_expect_active_among(const mr_derivation *at, unsigned mask) {
  for (int i = 0; i < at->op->result_count; i++) {
    if (mask >> i & 1 || !mr_is_active(at->sweep->active, at->op->results[i])) continue;
    return mr_refuse_derivative(at->op, mr_arena_format(at->sweep->scratch, " for result %d", i));
  }
  return MR_OK;
}
