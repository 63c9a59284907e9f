// Derivatives of solves and factorisations, as StableHLO's ops and as jaxlib's calls of LAPACK.
#include "compiler/autodiff/formulas.h"
#include "compiler/autodiff/matrices.h"
#include "compiler/autodiff/rules.h"
#include "compiler/autodiff/spectra.h"

// From T x = b follows T dx = db - dT x.
static mr_status forward_solve(const mr_derivation *at) {
  const mr_builder *builder = at->builder;
  mr_matrix_options options = mr_matrix_options_of(at);
  mr_value *solution = at->op->results[0];
  mr_value *shift = NULL;
  if (at->given[0]) {
    static const char *const parts[2][2] = {{"LE", "LT"}, {"GE", "GT"}};
    const char *part = parts[options.triangle == 'L'][options.diagonal == 'U'];
    mr_value *change =
        mr_build_turned(builder, mr_build_triangle(builder, at->given[0], part), options.transpose);
    shift = options.side == 'L' ? mr_build_matrix_product(builder, change, solution)
                                : mr_build_matrix_product(builder, solution, change);
  }
  at->made[0] =
      mr_build_solve(builder, at->op->operands[0], subtract(builder, at->given[1], shift), options);
  return MR_OK;
}

static mr_status reverse_solve(const mr_derivation *at) {
  if (mr_wants(at, 0)) return mr_reverse_by_transposing(at, forward_solve);
  mr_matrix_options options = mr_matrix_options_of(at);
  mr_value *matrix = at->op->operands[0];
  if (options.transpose == 'C') matrix = conjugate(at->builder, matrix);
  options.transpose = options.transpose == 'N' ? 'T' : 'N';
  mr_contribute(at, 1, mr_build_solve(at->builder, matrix, at->given[0], options));
  return MR_OK;
}

// From A = L L* follows dL = L H, where H is the lower triangle of L^-1 dA L^-* with its diagonal
// halved. What the result holds in its other triangle is not specified.
static mr_status forward_cholesky(const mr_derivation *at) {
  const mr_builder *builder = at->builder;
  char triangle = mr_matrix_options_of(at).triangle;
  char turn = triangle == 'L' ? 'N' : 'C';
  mr_value *factor =
      mr_build_triangle(builder, mr_build_turned(builder, at->op->results[0], turn), "GE");
  mr_value *inner = mr_build_hermitian(builder, at->given[0], triangle);
  inner = mr_build_solve(builder, factor, inner, (mr_matrix_options){'R', 'L', 'C', 'N'});
  inner = mr_build_solve(builder, factor, inner, (mr_matrix_options){'L', 'L', 'N', 'N'});
  mr_value *weights = replace_where(builder, mr_build_triangle_mask(builder, inner, "EQ"),
                                    mr_build_like(builder, inner, 1), 0.5);
  // The mask comes last, so that the engine skips half of the transposed product.
  inner = mr_build_triangle(builder, multiply(builder, inner, weights), "GE");
  mr_value *tangent = mr_build_matrix_product(builder, factor, inner);
  at->made[0] = mr_build_turned(builder, tangent, turn);
  return MR_OK;
}

// From P A = L U follows L^-1 P dA U^-1 = L^-1 dL + dU U^-1, whose terms lie on either side of the
// diagonal. A matrix that is not square is completed to one by ones on the diagonal.
static mr_status forward_lu(const mr_derivation *at) {
  const mr_builder *builder = at->builder;
  mr_value *packed = at->op->results[0];
  int64_t rows = mr_row_count(packed);
  int64_t columns = mr_column_count(packed);
  int64_t order = mr_max(rows, columns);
  packed = mr_build_resized(builder, packed, order, order);
  mr_value *is_diagonal = mr_build_triangle_mask(builder, packed, "EQ");
  if (rows != columns) {
    mr_value *row = mr_build_iota(builder, MR_I32, mr_shape(packed), mr_rank(packed) - 1);
    mr_value *is_added = compare_to(builder, row, "GE", (double)mr_min(rows, columns));
    packed = replace_where(builder, mr_build_binary(builder, MR_OP_AND, is_diagonal, is_added),
                           packed, 1);
  }
  mr_value *inner = mr_build_resized(
      builder, mr_build_pivoted(builder, at->given[0], at->op->results[1]), order, order);
  inner = mr_build_solve(builder, packed, inner, (mr_matrix_options){'L', 'L', 'N', 'U'});
  inner = mr_build_solve(builder, packed, inner, (mr_matrix_options){'R', 'U', 'N', 'N'});
  mr_value *lower =
      replace_where(builder, is_diagonal, mr_build_triangle(builder, packed, "GT"), 1);
  mr_value *upper = mr_build_triangle(builder, packed, "LE");
  mr_value *by_lower =
      mr_build_matrix_product(builder, lower, mr_build_triangle(builder, inner, "GT"));
  mr_value *by_upper =
      mr_build_matrix_product(builder, mr_build_triangle(builder, inner, "LE"), upper);
  at->made[0] = mr_build_resized(builder, add(builder, by_lower, by_upper), rows, columns);
  return MR_OK;
}

// Moves the elements one place along an axis, and lets a zero in.
static mr_value *shift(const mr_builder *builder, mr_value *value, int axis, int places) {
  int64_t low[MR_MAX_RANK] = {0};
  int64_t high[MR_MAX_RANK] = {0};
  low[axis] = places;
  high[axis] = -places;
  return mr_build_pad(builder, value, scalar_zero(builder, value), low, high, NULL);
}

static int solution_index(const mr_op *tridiagonal) {
  return tridiagonal->result_count == 1 ? 0 : 3;
}

// The operands are the diagonals from the lowest, and the right-hand sides.
static mr_status forward_tridiagonal(const mr_derivation *at) {
  const mr_builder *builder = at->builder;
  const mr_op *op = at->op;
  int index = solution_index(op);
  MR_TRY(mr_expect_active_among(at, 1U << index));
  mr_value *operands[] = {op->operands[0], op->operands[1], op->operands[2], at->given[3]};
  for (int i = 0; i < 3; i++) {
    if (!at->given[i]) continue;
    mr_value *neighbour = shift(builder, op->results[index], mr_rank(op->operands[3]) - 2, 1 - i);
    mr_value *term =
        multiply(builder, mr_build_as_columns(builder, at->given[i], neighbour), neighbour);
    operands[3] = subtract(builder, operands[3], term);
  }
  at->made[index] = mr_build_again(builder, op, operands)->results[index];
  return MR_OK;
}

static mr_status reverse_tridiagonal(const mr_derivation *at) {
  const mr_builder *builder = at->builder;
  const mr_op *op = at->op;
  if (mr_wants(at, 0) || mr_wants(at, 1) || mr_wants(at, 2))
    return mr_reverse_by_transposing(at, forward_tridiagonal);
  int index = solution_index(op);
  MR_TRY(mr_expect_active_among(at, 1U << index));
  int axis = mr_rank(op->operands[0]) - 1;
  mr_value *operands[] = {shift(builder, op->operands[2], axis, 1), op->operands[1],
                          shift(builder, op->operands[0], axis, -1), at->given[index]};
  mr_contribute(at, 3, mr_build_again(builder, op, operands)->results[index]);
  return MR_OK;
}

const mr_op_derivative *mr_find_matrix_derivative(const mr_sweep *sweep, const mr_op *op) {
  static const mr_op_derivative rules[MR_ROUTINE_COUNT] = {
      [MR_ROUTINE_TRSM] = {.forward = forward_solve, .reverse = reverse_solve},
      [MR_ROUTINE_POTRF] = {.forward = forward_cholesky},
      [MR_ROUTINE_GETRF] = {.forward = forward_lu},
      [MR_ROUTINE_SYEVD] = {.forward = mr_forward_eigh},
      [MR_ROUTINE_GEEV] = {.forward = mr_forward_eig},
      [MR_ROUTINE_GESDD] = {.forward = mr_forward_svd},
      [MR_ROUTINE_GESVD] = {.forward = mr_forward_svd},
      [MR_ROUTINE_GTSV] = {.forward = forward_tridiagonal, .reverse = reverse_tridiagonal},
      [MR_ROUTINE_PERTURBED_GTSV] = {.forward = forward_tridiagonal,
                                     .reverse = reverse_tridiagonal},
  };
  mr_matrix_problem problem;
  bool is_known =
      mr_match_matrix_op(sweep->scratch, op, &problem) && rules[problem.routine].forward;
  return is_known ? &rules[problem.routine] : NULL;
}
