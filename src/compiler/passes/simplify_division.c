// JAX spells Python's // and % as a truncating division and a correction for negative operands.
// By a power of two, they are one shift and one mask.
#include "compiler/passes/match.h"
#include "compiler/passes/simplify.h"

// The left operand of a comparison with `number`, or NULL.
static mr_value *compared_with(const mr_value *value, const char *direction, double number) {
  const mr_op *compare = value ? mr_match(value, MR_OP_COMPARE) : NULL;
  if (!compare || !mr_get_text_is(compare->attributes, "comparison_direction", direction))
    return NULL;
  return mr_is_splat_of(compare->operands[1], number) ? compare->operands[0] : NULL;
}

// Whether `test` says that x is negative, given that `remainder`, of x, is not zero.
static bool tests_sign(const mr_value *test, const mr_op *remainder) {
  const mr_value *sign = compared_with(test, "NE", 1);
  const mr_op *sign_op = sign ? mr_match(sign, MR_OP_SIGN) : NULL;
  if (sign_op) return sign_op->operands[0] == remainder->operands[0];
  const mr_value *inner = compared_with(test, "NE", 0);
  return compared_with(inner ? inner : test, "LT", 0) == remainder->results[0];
}

// The remainder op, if `condition` is `x < 0 && x % divisor != 0`.
static const mr_op *match_correction(const mr_value *condition) {
  const mr_op *both = mr_match(condition, MR_OP_AND);
  const mr_value *inexact = both ? compared_with(both->operands[1], "NE", 0) : NULL;
  const mr_op *remainder = inexact ? mr_match(inexact, MR_OP_REMAINDER) : NULL;
  return remainder && tests_sign(both->operands[0], remainder) ? remainder : NULL;
}

mr_value *mr_simplify_division(const mr_builder *builder, const mr_op *op) {
  if (op->opcode != MR_OP_SELECT || !mr_is_signed(op->results[0]->type->element)) return NULL;
  const mr_op *remainder = match_correction(op->operands[0]);
  const mr_op *corrected = op->operands[1]->producer;
  int64_t divisor = 0;
  if (!remainder || !corrected || !mr_match_integer(remainder->operands[1], &divisor)) return NULL;
  if (divisor < 2 || (divisor & (divisor - 1)) || corrected->operand_count != 2) return NULL;
  if (corrected->operands[0] != op->operands[2]) return NULL;

  mr_value *x = remainder->operands[0];
  if (corrected->opcode == MR_OP_ADD && op->operands[2] == remainder->results[0] &&
      corrected->operands[1] == remainder->operands[1]) {
    return mr_build_binary(builder, MR_OP_AND, x,
                           mr_build_integer(builder, x->type->element, mr_shape(x), divisor - 1));
  }
  const mr_op *quotient = mr_match(op->operands[2], MR_OP_DIVIDE);
  if (!quotient || quotient->operands[0] != x || quotient->operands[1] != remainder->operands[1])
    return NULL;
  if (corrected->opcode != MR_OP_SUBTRACT || !mr_is_splat_of(corrected->operands[1], 1))
    return NULL;
  mr_value *shift = mr_build_like(builder, x, __builtin_ctzll((uint64_t)divisor));
  return mr_build_binary(builder, MR_OP_SHIFT_RIGHT_ARITHMETIC, x, shift);
}
