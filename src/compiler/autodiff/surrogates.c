// A solve through LU factors needs no derivative of the factors, which would cost several times as
// much as making them. The reflectors of a QR factorisation have none where a column is already
// reduced, but Q and R do. A float that passes through integers has none on the way.
#include "compiler/autodiff/surrogates.h"

#include "compiler/autodiff/bit_patterns.h"
#include "compiler/autodiff/formulas.h"
#include "compiler/autodiff/matrices.h"
#include "compiler/autodiff/rules.h"
#include "compiler/passes/match.h"
#include "compiler/passes/rewrite.h"
#include "eval/eval.h"

typedef enum surrogate_kind {
  SOLVE,
  TRANSPOSED_SOLVE,
  ADJOINT_SOLVE,
  Q_FACTOR,
  R_FACTOR,
  RESCALED
} surrogate_kind;

// The transposition of each kind of solve.
static const char turns[] = "NTC";

static mr_value *build_surrogate(const mr_builder *builder, surrogate_kind kind, int source_count,
                                 int count, mr_value *const *operands) {
  mr_op *op = mr_build_op(builder, MR_OP_UNKNOWN, count, operands, 1, &operands[count - 1]->type);
  op->name = MR_SURROGATE;
  mr_set_integer(builder, op, "kind", kind);
  mr_set_integer(builder, op, "sources", source_count);
  return op->results[0];
}

static void hand_over(mr_value *value, mr_value *surrogate) {
  mr_value_replace_uses(value, surrogate);
  mr_op_set_operand(surrogate->producer, surrogate->producer->operand_count - 1, value);
}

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
  surrogate_kind kind = (surrogate_kind)(strchr(turns, turn) - turns);
  hand_over(op->results[0], build_surrogate(after, kind, 2, MR_COUNT_OF(operands), operands));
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
  enum { DEEPEST_FORMULA = 6 };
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
  mr_op_set_operand(select, 2,
                    build_surrogate(before, R_FACTOR, 1, MR_COUNT_OF(operands), operands));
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
  hand_over(op->results[0], build_surrogate(after, Q_FACTOR, 1, MR_COUNT_OF(operands), operands));
}

static void try_rescaled(const mr_builder *after, mr_op *bitcast) {
  mr_value *result = bitcast->results[0];
  const mr_value *bits = bitcast->operands[0];
  if (!mr_is_float(result->type->element) || mr_rank(bits) != mr_rank(result) ||
      !mr_is_integer(bits->type->element))
    return;
  mr_value *operands[] = {mr_build_mantissa_source(after, bits, result->type), result};
  if (operands[0])
    hand_over(result, build_surrogate(after, RESCALED, 1, MR_COUNT_OF(operands), operands));
}

static mr_status add_surrogate(const mr_builder *builder, mr_op *op) {
  if (op->result_count != 1 || !mr_op_is_plain(op) || mr_element_count(op->results[0]) == 0)
    return MR_OK;
  mr_builder after = {builder->module, op->block, op->next, op->location};
  if (op->opcode == MR_OP_SELECT) try_r_factor(builder, op);
  if (op->opcode == MR_OP_BITCAST_CONVERT) try_rescaled(&after, op);
  try_solve(&after, op);
  try_q_factor(&after, op);
  return MR_OK;
}

mr_status mr_add_surrogates(mr_module *module) {
  return mr_apply_rules(module, &(mr_rule){"add-surrogate", MR_OP_COUNT, add_surrogate}, 1);
}

static mr_status remove_surrogate(const mr_builder *builder, mr_op *op) {
  (void)builder;
  return mr_replace_with(op, mr_is_surrogate(op) ? op->operands[op->operand_count - 1] : NULL);
}

mr_status mr_remove_surrogates(mr_module *module) {
  return mr_apply_rules(module, &(mr_rule){"remove-surrogate", MR_OP_UNKNOWN, remove_surrogate}, 1);
}

// The operands are P A, the right-hand sides, the factors and the solution.
static mr_value *solution_tangent(const mr_derivation *at, char turn) {
  const mr_builder *builder = at->builder;
  mr_value *const *operands = at->op->operands;
  mr_value *change = at->given[0] ? mr_build_turned(builder, at->given[0], turn) : NULL;
  mr_value *tangent =
      subtract(builder, at->given[1], mr_build_matrix_product(builder, change, operands[3]));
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
  mr_value *r =
      mr_build_triangle(builder, mr_build_resized(builder, operands[1], rank, columns), "LE");
  mr_value *corner = mr_build_resized(builder, r, rank, rank);
  mr_value *q =
      is_q ? operands[2]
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

// At zero and at infinity, there is no ratio to go by.
static mr_value *rescaled_tangent(const mr_derivation *at) {
  const mr_builder *builder = at->builder;
  mr_value *ratio = divide(builder, at->op->operands[1], at->op->operands[0]);
  mr_value *is_finite = mr_build_unary(builder, MR_OP_IS_FINITE, ratio);
  return multiply(builder, at->given[0],
                  mr_build_select(builder, is_finite, ratio, mr_build_like(builder, ratio, 1)));
}

static mr_status forward_surrogate(const mr_derivation *at) {
  int64_t kind = mr_get_integer(at->op->attributes, "kind", SOLVE);
  if (kind <= ADJOINT_SOLVE) {
    at->made[0] = solution_tangent(at, turns[kind]);
  } else {
    at->made[0] = kind == RESCALED ? rescaled_tangent(at) : factor_tangent(at, kind == Q_FACTOR);
  }
  return MR_OK;
}

const mr_op_derivative *mr_find_surrogate_derivative(const mr_op *op) {
  static const mr_op_derivative rule = {.forward = forward_surrogate};
  return mr_is_surrogate(op) ? &rule : NULL;
}
