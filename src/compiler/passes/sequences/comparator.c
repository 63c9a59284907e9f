#include "compiler/passes/sequences/comparator.h"

#include <math.h>

// Bounds the recursion. A deeper comparator is still sorted, by calling it.
enum { DEEPEST_KEY = 200 };

typedef struct matcher {
  mr_arena *arena;
  const mr_block *block;
  mr_map mirrors;  // From a value of the left side to one known to be its like on the right.
} matcher;

static bool is_argument(const mr_block *block, const mr_value *value) {
  return !value->producer && value->block == block;
}

static bool is_invariant(const mr_block *block, const mr_value *value) {
  return mr_value_block(value) != block || mr_value_constant(value);
}

static bool works_on_scalars(const mr_op *op) {
  bool is_elementwise =
      mr_opcode_has_trait(op->opcode, MR_ELEMENTWISE) || op->opcode == MR_OP_BITCAST_CONVERT;
  return is_elementwise && mr_rank(op->results[0]) == 0;
}

// Whether `right` is to the right elements what `left` is to the left ones.
static bool is_mirror(matcher *matcher, const mr_value *left, const mr_value *right, int depth) {
  if (mr_map_get(&matcher->mirrors, left) == right) return true;
  if (depth > DEEPEST_KEY || !mr_type_equal(left->type, right->type) || mr_rank(left)) return false;
  if (is_invariant(matcher->block, left)) {
    const mr_attribute *a = mr_value_constant(left);
    const mr_attribute *b = mr_value_constant(right);
    return left == right || (a && b && mr_attribute_equal(a, b));
  }
  if (is_argument(matcher->block, left)) {
    return is_argument(matcher->block, right) && left->index % 2 == 0 &&
           right->index == left->index + 1;
  }
  const mr_op *a = left->producer;
  const mr_op *b = mr_value_made_by(right, a->opcode);
  if (!b || !works_on_scalars(a) || !mr_attribute_equal(a->attributes, b->attributes)) return false;
  for (int i = 0; i < a->operand_count; i++) {
    if (!is_mirror(matcher, a->operands[i], b->operands[i], depth + 1)) return false;
  }
  mr_map_put(matcher->arena, &matcher->mirrors, left, right);
  return true;
}

static const mr_op *as_comparison(const mr_value *value, const char *direction) {
  const mr_op *op = mr_value_made_by(value, MR_OP_COMPARE);
  return op && mr_get_text_is(op->attributes, "comparison_direction", direction) ? op : NULL;
}

static bool is_total(const mr_op *comparison) {
  return !mr_is_float(comparison->operands[0]->type->element) ||
         mr_get_text_is(comparison->attributes, "compare_type", "TOTALORDER");
}

// Infinity if the value is no constant, which suits every test here.
static double constant_real(const mr_value *value) {
  const mr_attribute *dense = mr_value_constant(value);
  return dense ? mr_load_real(value->type->element, dense->data, 0) : INFINITY;
}

// x in select(x != x, NaN, select(x == 0, 0, x)), as JAX spells a float key. Otherwise NULL.
static mr_value *without_canonicalization(const mr_value *key) {
  const mr_op *outer = mr_value_made_by(key, MR_OP_SELECT);
  const mr_op *inner = outer ? mr_value_made_by(outer->operands[2], MR_OP_SELECT) : NULL;
  if (!inner || !mr_is_float(key->type->element)) return NULL;
  mr_value *x = inner->operands[2];
  const mr_op *is_nan = as_comparison(outer->operands[0], "NE");
  const mr_op *is_zero = as_comparison(inner->operands[0], "EQ");
  if (!is_nan || !is_zero || is_total(is_nan) || is_total(is_zero)) return NULL;
  int side = is_zero->operands[1] == x;
  if (is_nan->operands[0] != x || is_nan->operands[1] != x || is_zero->operands[side] != x) {
    return NULL;
  }
  double nan = constant_real(outer->operands[1]);
  bool replaces_zeros =
      constant_real(is_zero->operands[1 - side]) == 0 && constant_real(inner->operands[1]) == 0;
  bool has_signed_nans = mr_traits(key->type->element)->specials == MR_SPECIALS_IEEE;
  return replaces_zeros && has_signed_nans && isnan(nan) && !signbit(nan) ? x : NULL;
}

static bool match_strict(matcher *matcher, const mr_value *value, mr_criteria *criteria) {
  const mr_op *less = as_comparison(value, "LT");
  const mr_op *op = less ? less : as_comparison(value, "GT");
  if (!op || mr_is_complex(op->operands[0]->type->element)) return false;
  for (int side = 0; side < 2; side++) {
    mr_value *key = op->operands[side];
    if (!is_mirror(matcher, key, op->operands[1 - side], 0)) continue;
    mr_value *raw = without_canonicalization(key);
    bool is_descending = (less != NULL) == (side == 1);
    MR_PUSH(matcher->arena, criteria,
            (mr_criterion){raw ? raw : key, is_descending, raw || !is_total(op)});
    return true;
  }
  return false;
}

// Whether `value` compares the keys that `strict` does, in the same sense.
static bool compares_same_keys(const mr_value *value, const char *direction,
                               const mr_value *strict) {
  const mr_op *a = as_comparison(value, direction);
  const mr_op *b = mr_value_made_by(strict, MR_OP_COMPARE);
  if (!a || !b || is_total(a) != is_total(b)) return false;
  int side = a->operands[0] != b->operands[0];
  return a->operands[side] == b->operands[0] && a->operands[1 - side] == b->operands[1];
}

// Takes apart "by `strict`, and where the keys tie by the value returned". NULL if it is not that.
static const mr_value *match_tie_break(const mr_value *value, const mr_value **out_strict) {
  const mr_op *select = mr_value_made_by(value, MR_OP_SELECT);
  for (int i = 1; select && i <= 2; i++) {
    *out_strict = select->operands[i];
    if (compares_same_keys(select->operands[0], i == 1 ? "NE" : "EQ", *out_strict)) {
      return select->operands[3 - i];
    }
  }
  const mr_op *either = mr_value_made_by(value, MR_OP_OR);
  for (int i = 0; either && i < 2; i++) {
    *out_strict = either->operands[i];
    const mr_op *both = mr_value_made_by(either->operands[1 - i], MR_OP_AND);
    for (int j = 0; both && j < 2; j++) {
      if (compares_same_keys(both->operands[j], "EQ", *out_strict)) return both->operands[1 - j];
    }
  }
  return NULL;
}

bool mr_find_criteria(mr_arena *arena, const mr_block *comparator, mr_criteria *out_criteria) {
  *out_criteria = (mr_criteria){0};
  matcher matcher = {.arena = arena, .block = comparator};
  const mr_value *rest = comparator->last->operands[0];
  for (;;) {
    const mr_value *strict = NULL;
    const mr_value *later = match_tie_break(rest, &strict);
    if (!later) return match_strict(&matcher, rest, out_criteria);
    if (!match_strict(&matcher, strict, out_criteria)) return false;
    rest = later;
  }
}

int mr_criterion_operand(const mr_block *comparator, const mr_criterion *criterion) {
  return is_argument(comparator, criterion->key) ? criterion->key->index / 2 : -1;
}

typedef struct lifter {
  const mr_builder *builder;
  mr_arena *scratch;
  const mr_block *block;
  mr_value *const *operands;
  mr_map lifted;
} lifter;

static mr_value *lift(lifter *lifter, mr_value *scalar) {
  if (is_argument(lifter->block, scalar)) return lifter->operands[scalar->index / 2];
  mr_value *lifted = mr_map_get(&lifter->lifted, scalar);
  if (lifted) return lifted;
  const mr_builder *builder = lifter->builder;
  mr_integers shape = mr_shape(lifter->operands[0]);
  if (is_invariant(lifter->block, scalar)) {
    const mr_attribute *dense = mr_value_constant(scalar);
    lifted = dense ? mr_build_constant(builder, dense) : scalar;
    lifted = mr_build_broadcast(builder, lifted, shape, MR_NO_INTEGERS);
  } else {
    const mr_op *op = scalar->producer;
    mr_value **operands = MR_NEW_ARRAY(lifter->scratch, mr_value *, op->operand_count);
    for (int i = 0; i < op->operand_count; i++) operands[i] = lift(lifter, op->operands[i]);
    const mr_type *type = mr_type_with_shape(builder->module->arena, scalar->type, shape);
    lifted = mr_build_value(builder, op->opcode, op->operand_count, operands, type, NULL, NULL);
    lifted->producer->attributes = op->attributes;
  }
  mr_map_put(lifter->scratch, &lifter->lifted, scalar, lifted);
  return lifted;
}

mr_value *mr_build_criterion(const mr_builder *builder, mr_arena *scratch,
                             const mr_block *comparator, const mr_criterion *criterion,
                             mr_value *const *operands) {
  lifter lifter = {builder, scratch, comparator, operands, {0}};
  return lift(&lifter, criterion->key);
}
