#include "compiler/autodiff/spectra.h"

#include "compiler/autodiff/formulas.h"
#include "compiler/autodiff/matrices.h"

static mr_value *real_diagonal(const mr_builder *builder, mr_value *matrix) {
  mr_value *real = mr_build_triangle(builder, mr_build_unary(builder, MR_OP_REAL, matrix), "EQ");
  return sum_over(builder, real, MR_INTEGERS(mr_rank(matrix) - 2));
}

// Off the diagonal, `matrix` over `gaps`. On it, zero.
static mr_value *divide_by_gaps(const mr_builder *builder, mr_value *matrix, mr_value *gaps) {
  mr_value *is_diagonal = mr_build_triangle_mask(builder, matrix, "EQ");
  mr_value *quotient = divide(builder, matrix, replace_where(builder, is_diagonal, gaps, 1));
  return replace_where(builder, is_diagonal, quotient, 0);
}

// The derivatives of values need the vectors, so the call is made to give them.
static void ask_for_vectors(const mr_derivation *at, const char *option, char mode) {
  mr_module *module = at->sweep->module;
  mr_op *op = at->op;
  const char *name =
      mr_get(op->attributes, "mhlo.backend_config") ? "mhlo.backend_config" : "backend_config";
  const mr_attribute *letter = mr_integer_attribute(module->arena, MR_U8, mode);
  mr_op_set_attribute(
      module, op, name,
      mr_attribute_with(module->arena, mr_get(op->attributes, name), option, letter));
  mr_op_set_attribute(module, op, "sdy.sharding_rule", NULL);
}

mr_status mr_forward_eigh(const mr_derivation *at) {
  const mr_builder *builder = at->builder;
  mr_matrix_options options = mr_matrix_options_of(at);
  if (options.vectors == 'N') {
    MR_TRY(mr_expect_active_among(at, 1U << 1));
    ask_for_vectors(at, "mode", 'V');
  }
  mr_value *vectors = at->op->results[0];
  mr_value *values = at->op->results[1];
  mr_value *change = mr_build_hermitian(builder, at->given[0], options.triangle);
  change = mr_build_matrix_product(
      builder, mr_build_matrix_product(builder, mr_build_adjoint(builder, vectors), change),
      vectors);
  mr_value *gaps = subtract(builder, mr_build_as_rows(builder, values, change),
                            mr_build_as_columns(builder, values, change));
  at->made[0] = mr_build_matrix_product(builder, vectors, divide_by_gaps(builder, change, gaps));
  at->made[1] = real_diagonal(builder, change);
  return MR_OK;
}

// How the singular vectors of one side, `own`, change. `image` is the tangent of the matrix applied
// to those of the other side, and `inner` is own* image.
static mr_value *turn_singular_vectors(const mr_builder *builder, mr_value *own, mr_value *values,
                                       mr_value *image, mr_value *inner, mr_value *phases) {
  mr_value *across = mr_build_as_rows(builder, values, inner);
  mr_value *down = mr_build_as_columns(builder, values, inner);
  mr_value *gaps = multiply(builder, add(builder, across, down), subtract(builder, across, down));
  mr_value *weighted = multiply(builder, inner, across);
  mr_value *turn =
      divide_by_gaps(builder, add(builder, weighted, mr_build_adjoint(builder, weighted)), gaps);
  mr_value *within = mr_build_matrix_product(builder, own, add(builder, turn, phases));
  if (mr_row_count(own) == mr_column_count(own)) return within;
  mr_value *rest = subtract(builder, image, mr_build_matrix_product(builder, own, inner));
  return add(builder, within, divide(builder, rest, mr_build_as_rows(builder, values, rest)));
}

// A complex pair of singular vectors is free to turn together, so the left one takes all the turn.
static mr_value *turn_phases(const mr_builder *builder, mr_value *values, mr_value *inner) {
  if (!mr_is_complex(inner->type->element)) return NULL;
  mr_value *skew = scale(builder, subtract(builder, inner, conjugate(builder, inner)), 0.5);
  mr_value *is_zero = compare_to(builder, values, "EQ", 0);
  mr_value *inverse = divide(builder, mr_build_like(builder, values, 1),
                             replace_where(builder, is_zero, values, 1));
  inverse = mr_build_as_rows(builder, replace_where(builder, is_zero, inverse, 0), inner);
  return mr_build_triangle(builder, multiply(builder, skew, inverse), "EQ");
}

static const mr_type *resized_type(mr_arena *arena, const mr_value *matrix, int64_t rows,
                                   int64_t columns) {
  mr_axes shape = mr_axes_from(mr_shape(matrix));
  shape.items[shape.count - 2] = rows;
  shape.items[shape.count - 1] = columns;
  return mr_type_with_shape(arena, matrix->type, mr_axes_list(&shape));
}

mr_status mr_forward_svd(const mr_derivation *at) {
  const mr_builder *builder = at->builder;
  mr_op *op = at->op;
  int64_t rows = mr_row_count(op->operands[0]);
  int64_t columns = mr_column_count(op->operands[0]);
  int64_t rank = mr_min(rows, columns);
  char mode = mr_matrix_options_of(at).vectors;
  bool has_thin_vectors = mode == 'S' || (mode == 'A' && rows == columns);
  MR_TRY(mr_expect_active_among(at, has_thin_vectors ? 7U << 1 : 1U << 1));
  if (mode == 'N') {
    if (op->results[2]->uses || op->results[3]->uses)
      return mr_refuse_derivative(op, " without its vectors");
    op->results[2]->type = resized_type(builder->module->arena, op->operands[0], rows, rank);
    op->results[3]->type = resized_type(builder->module->arena, op->operands[0], rank, columns);
    ask_for_vectors(at, "mode", 'S');
  }
  mr_value *values = op->results[1];
  mr_value *left = mr_build_resized(builder, op->results[2], rows, rank);
  mr_value *right =
      mr_build_adjoint(builder, mr_build_resized(builder, op->results[3], rank, columns));
  mr_value *image = mr_build_matrix_product(builder, at->given[0], right);
  mr_value *inner = mr_build_matrix_product(builder, mr_build_adjoint(builder, left), image);
  at->made[1] = real_diagonal(builder, inner);
  if (!has_thin_vectors) return MR_OK;
  at->made[2] = turn_singular_vectors(builder, left, values, image, inner,
                                      turn_phases(builder, values, inner));
  mr_value *back = mr_build_matrix_product(builder, mr_build_adjoint(builder, at->given[0]), left);
  at->made[3] = mr_build_adjoint(
      builder,
      turn_singular_vectors(builder, right, values, back, mr_build_adjoint(builder, inner), NULL));
  return MR_OK;
}

// A value with the left vector u and the right one v changes by u* dA v / u* v. The values of a
// real matrix come as their real and imaginary parts.
mr_status mr_forward_eig(const mr_derivation *at) {
  static const char *const options[] = {"compute_left", "compute_right"};
  const mr_builder *builder = at->builder;
  const mr_op *op = at->op;
  const mr_value *matrix = op->operands[0];
  int value_count = mr_is_complex(matrix->type->element) ? 1 : 2;
  MR_TRY(mr_expect_active_among(at, (1U << value_count) - 1));
  mr_element_type element = mr_real_type(matrix->type->element) == MR_F32 ? MR_C64 : MR_C128;
  const mr_type *type = mr_type_with_element(builder->module->arena, matrix->type, element);
  mr_value *const *vectors = op->results + value_count;
  for (int side = 0; side < 2; side++) {
    if (vectors[side]->uses && !mr_type_equal(vectors[side]->type, type))
      return mr_refuse_derivative(op, " without its vectors");
    vectors[side]->type = type;
    ask_for_vectors(at, options[side], 'V');
  }
  mr_integers rows = MR_INTEGERS(mr_rank(matrix) - 2);
  mr_value *left = conjugate(builder, vectors[0]);
  mr_value *image = mr_build_matrix_product(
      builder, mr_build_convert(builder, at->given[0], element), vectors[1]);
  mr_value *change = divide(builder, sum_over(builder, multiply(builder, left, image), rows),
                            sum_over(builder, multiply(builder, left, vectors[1]), rows));
  at->made[0] = convert_like(builder, change, op->results[0]);
  if (value_count == 2) at->made[1] = mr_build_unary(builder, MR_OP_IMAG, change);
  return MR_OK;
}
