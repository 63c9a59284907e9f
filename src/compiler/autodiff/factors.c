#include "compiler/autodiff/factors.h"

#include <string.h>

#include "compiler/autodiff/formulas.h"
#include "compiler/autodiff/matrices.h"
#include "compiler/passes/match.h"
#include "eval/eval.h"

enum { DEEPEST_FORMULA = 8 };

// The transposition of each kind of solve.
static const char turns[] = "NTC";

// The op, if `value` is the first result of this routine.
static const mr_op *match_routine(mr_arena *arena, const mr_value *value, mr_matrix_routine routine,
                                  mr_matrix_options *out_options) {
  mr_matrix_problem problem;
  if (!value->producer || value->index != 0 ||
      !mr_match_matrix_op(arena, value->producer, &problem))
    return NULL;
  *out_options = problem.options;
  return problem.routine == (int32_t)routine ? value->producer : NULL;
}

// The two solves with the factors of P A = L U, in the order that they are applied.
static mr_matrix_options lu_step(char turn, int step) {
  bool is_lower = (step == 0) == (turn == 'N');
  return (mr_matrix_options){'L', is_lower ? 'L' : 'U', turn, is_lower ? 'U' : 'N'};
}

// JAX replaces the factors by NaNs if LAPACK refused its arguments.
static const mr_value *without_guard(const mr_value *value) {
  const mr_op *select = mr_match(value, MR_OP_SELECT);
  const mr_attribute *fill = select ? mr_match_splat(select->operands[2]) : NULL;
  if (!fill) return value;
  return __builtin_isnan(mr_load_real(mr_real_type(value->type->element), fill->data, 0))
             ? select->operands[1]
             : value;
}

static void try_solve(const mr_builder *after, mr_op *op) {
  mr_arena *arena = after->module->arena;
  mr_matrix_options options[3];
  if (!match_routine(arena, op->results[0], MR_ROUTINE_TRSM, &options[1])) return;
  mr_value *factors = op->operands[0];
  const mr_op *first = match_routine(arena, op->operands[1], MR_ROUTINE_TRSM, &options[0]);
  const mr_op *lu = match_routine(arena, without_guard(factors), MR_ROUTINE_GETRF, &options[2]);
  if (!first || !lu || first->operands[0] != factors) return;
  char turn = options[0].transpose;
  for (int step = 0; step < 2; step++) {
    mr_matrix_options expected = lu_step(turn, step);
    if (memcmp(&options[step], &expected, sizeof expected) != 0) return;
  }
  // Beside the factorisation, which may be outside a loop that the solve is in.
  mr_builder beside = {after->module, lu->block, lu->next, lu->location};
  mr_value *operands[] = {mr_build_pivoted(&beside, lu->operands[0], lu->results[1]),
                          first->operands[1], factors, op->results[0]};
  mr_surrogate_kind kind = (mr_surrogate_kind)(strchr(turns, turn) - turns);
  mr_hand_over(op->results[0], mr_build_surrogate(after, kind, 2, MR_COUNT_OF(operands), operands));
}

// The value of a short formula of constants, or NULL.
static const mr_attribute *evaluate(const mr_module *module, mr_arena *arena, const mr_value *value,
                                    int depth) {
  const mr_op *op = value->producer;
  if (!op || depth == 0 || op->operand_count > 2 || op->result_count != 1 || op->region_count)
    return NULL;
  const mr_attribute *operands[2];
  for (int i = 0; i < op->operand_count; i++) {
    operands[i] = evaluate(module, arena, op->operands[i], depth - 1);
    if (!operands[i]) return NULL;
  }
  const mr_attribute *result = NULL;
  mr_status fault = mr_evaluate_op(arena, module, op, operands, &result);
  mr_status_destroy(fault);
  return fault ? NULL : result;
}

static bool covers_lower_triangle(const mr_module *module, const mr_value *mask) {
  mr_arena *scratch = mr_arena_create_child(module->arena);
  const mr_attribute *dense =
      mr_rank(mask) >= 2 ? evaluate(module, scratch, mask, DEEPEST_FORMULA) : NULL;
  bool covers = dense != NULL;
  for (int64_t i = 0; covers && i < mr_element_count(mask); i++) {
    int64_t columns = mr_column_count(mask);
    bool is_below = i / columns % mr_row_count(mask) > i % columns;
    covers = !is_below || mr_dense_index(dense, i);
  }
  mr_arena_destroy(scratch);
  return covers;
}

// What a leading block of `value` was cut from, or else `value`.
static mr_value *uncut(mr_value *value) {
  const mr_op *slice = mr_match(value, MR_OP_SLICE);
  for (int axis = 0; slice && axis < mr_rank(value); axis++) {
    bool is_whole = mr_dimension(value, axis) == mr_dimension(slice->operands[0], axis);
    bool is_leading = mr_get_integers(slice->attributes, "limit_indices").items[axis] ==
                      mr_dimension(value, axis);
    if (!is_whole && (!is_leading || axis < mr_rank(value) - 2)) return value;
  }
  return slice ? slice->operands[0] : value;
}

// R is what a select leaves of the packed factors.
static void try_r_factor(const mr_builder *before, mr_op *select) {
  mr_value *block = select->operands[2];
  mr_value *packed = uncut(block);
  const mr_op *qr =
      match_routine(before->module->arena, packed, MR_ROUTINE_GEQRF, &(mr_matrix_options){0});
  if (!qr || !covers_lower_triangle(before->module, select->operands[0])) return;
  mr_value *operands[] = {qr->operands[0], packed, block};
  mr_op_set_operand(
      select, 2,
      mr_build_surrogate(before, MR_SURROGATE_R_FACTOR, 1, MR_COUNT_OF(operands), operands));
}

static void try_q_factor(const mr_builder *after, mr_op *op) {
  mr_arena *arena = after->module->arena;
  mr_matrix_options options;
  if (!match_routine(arena, op->results[0], MR_ROUTINE_ORGQR, &options)) return;
  mr_value *packed = uncut(op->operands[0]);
  const mr_op *qr = match_routine(arena, packed, MR_ROUTINE_GEQRF, &options);
  if (!qr || op->operands[1] != qr->results[1] ||
      mr_row_count(op->results[0]) != mr_row_count(packed))
    return;
  mr_value *operands[] = {qr->operands[0], packed, op->results[0]};
  mr_hand_over(op->results[0], mr_build_surrogate(after, MR_SURROGATE_Q_FACTOR, 1,
                                                  MR_COUNT_OF(operands), operands));
}

static bool gathers_diagonal(const mr_module *module, const mr_op *gather) {
  mr_indexing_layout layout = mr_op_indexing_layout(gather);
  mr_integers sizes = mr_get_integers(gather->attributes, "slice_sizes");
  const mr_value *indices = gather->operands[1];
  int rank = sizes.count;
  if (!mr_integers_equal(layout.index_map, MR_INTEGERS(rank - 2, rank - 1)) ||
      layout.vector_axis != mr_rank(indices) - 1)
    return false;
  if (sizes.items[rank - 2] != 1 || sizes.items[rank - 1] != 1) return false;
  mr_arena *scratch = mr_arena_create_child(module->arena);
  const mr_attribute *dense = evaluate(module, scratch, indices, DEEPEST_FORMULA);
  bool is_diagonal = dense != NULL;
  for (int64_t i = 0; is_diagonal && i < mr_element_count(indices); i += 2) {
    is_diagonal = mr_dense_index(dense, i) == mr_dense_index(dense, i + 1);
  }
  mr_arena_destroy(scratch);
  return is_diagonal;
}

static void try_lu_diagonal(const mr_builder *before, mr_op *gather) {
  mr_value *factors = gather->operands[0];
  const mr_op *lu = match_routine(before->module->arena, without_guard(factors), MR_ROUTINE_GETRF,
                                  &(mr_matrix_options){0});
  if (!lu || mr_row_count(factors) != mr_column_count(factors) ||
      !gathers_diagonal(before->module, gather))
    return;
  mr_value *operands[] = {lu->operands[0], lu->results[1], factors};
  mr_op_set_operand(
      gather, 0,
      mr_build_surrogate(before, MR_SURROGATE_LU_DIAGONAL, 1, MR_COUNT_OF(operands), operands));
}

void mr_try_factor_surrogates(const mr_builder *before, const mr_builder *after, mr_op *op) {
  if (op->opcode == MR_OP_SELECT) try_r_factor(before, op);
  if (op->opcode == MR_OP_GATHER) try_lu_diagonal(before, op);
  try_solve(after, op);
  try_q_factor(after, op);
}

// The operands are P A, the right-hand sides, the factors and the solution.
static mr_value *solution_tangent(const mr_derivation *at, char turn) {
  const mr_builder *builder = at->builder;
  mr_value *const *operands = at->op->operands;
  mr_value *change = at->given[0] ? mr_build_turned(builder, at->given[0], turn) : NULL;
  mr_value *tangent =
      subtract(builder, at->given[1], mr_build_matrix_product(builder, change, at->op->results[0]));
  for (int step = 0; step < 2; step++)
    tangent = mr_build_solve(builder, operands[2], tangent, lu_step(turn, step));
  return tangent;
}

// The operands are A, the packed factors, and Q or a block of the packed factors. With
// X = dA R^-1, the matrix Q* X is the sum of Q* dQ, which is skew, and of an upper triangle.
static mr_value *factor_tangent(const mr_derivation *at, bool is_q) {
  const mr_builder *builder = at->builder;
  mr_value *const *operands = at->op->operands;
  int64_t rows = mr_row_count(operands[0]);
  int64_t columns = mr_column_count(operands[0]);
  int64_t rank = mr_min(rows, columns);
  const mr_matrix_options from_right = {'R', 'U', 'N', 'N'};
  // In the form that try_r_factor knows, for the next derivative.
  mr_value *r = mr_build_resized(builder, operands[1], rank, columns);
  r = replace_where(builder, mr_build_triangle_mask(builder, r, "GT"), r, 0);
  mr_value *corner = mr_build_resized(builder, r, rank, rank);
  mr_value *q =
      is_q ? at->op->results[0]
           : mr_build_solve(builder, corner, mr_build_resized(builder, operands[0], rows, rank),
                            from_right);
  mr_value *q_adjoint = mr_build_adjoint(builder, q);
  mr_value *x = mr_build_solve(builder, corner, mr_build_resized(builder, at->given[0], rows, rank),
                               from_right);
  mr_value *inner = mr_build_matrix_product(builder, q_adjoint, x);
  mr_value *lower = add(builder, mr_build_triangle(builder, inner, "GT"),
                        scale(builder, mr_build_triangle(builder, inner, "EQ"), 0.5));
  mr_value *skew = subtract(builder, lower, mr_build_adjoint(builder, lower));
  if (is_q)
    return add(builder, x, mr_build_matrix_product(builder, q, subtract(builder, skew, inner)));
  mr_value *tangent = subtract(builder, mr_build_matrix_product(builder, q_adjoint, at->given[0]),
                               mr_build_matrix_product(builder, skew, r));
  return mr_build_resized(builder, tangent, mr_row_count(operands[2]),
                          mr_column_count(operands[2]));
}

// The operands are A, the pivots and the factors. The diagonal of U changes in proportion to that
// of L^-1 P dA U^-1, and nothing reads the rest.
static mr_value *diagonal_tangent(const mr_derivation *at) {
  const mr_builder *builder = at->builder;
  mr_value *factors = at->op->operands[2];
  mr_value *inner = mr_build_pivoted(builder, at->given[0], at->op->operands[1]);
  inner = mr_build_solve(builder, factors, inner, (mr_matrix_options){'L', 'L', 'N', 'U'});
  inner = mr_build_solve(builder, factors, inner, (mr_matrix_options){'R', 'U', 'N', 'N'});
  return multiply(builder, inner, factors);
}

mr_value *mr_factor_surrogate_tangent(const mr_derivation *at, mr_surrogate_kind kind) {
  if (kind <= MR_SURROGATE_ADJOINT_SOLVE) return solution_tangent(at, turns[kind]);
  return kind == MR_SURROGATE_LU_DIAGONAL ? diagonal_tangent(at)
                                          : factor_tangent(at, kind == MR_SURROGATE_Q_FACTOR);
}
