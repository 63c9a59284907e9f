// Identities of elementwise ops. Those on floats hold for NaN, infinities and both zeros.
#include <math.h>

#include "compiler/passes/match.h"
#include "compiler/passes/simplify.h"

static mr_element_type element_of(const mr_value *value) {
  return value->type->element;
}

static bool is_exact_type(const mr_value *value) {
  return mr_is_integer(element_of(value)) || element_of(value) == MR_BOOL;
}

static double splat_real(const mr_value *splat) {
  return mr_load_real(element_of(splat), mr_value_constant(splat)->data, 0);
}

// Of the floating-point zeros, only adding -0 and subtracting +0 change nothing.
static bool is_zero_of_sign(const mr_value *value, bool is_negative) {
  if (!mr_is_splat_of(value, 0)) return false;
  return is_exact_type(value) || (signbit(splat_real(value)) != 0) == is_negative;
}

static mr_value *simplify_commutative(mr_opcode opcode, mr_value *left, mr_value *right) {
  if (mr_is_complex(element_of(left))) return NULL;
  if (opcode == MR_OP_ADD) return is_zero_of_sign(right, true) ? left : NULL;
  if (mr_is_identity_of(opcode, right)) return left;
  bool is_idempotent = opcode != MR_OP_MULTIPLY && opcode != MR_OP_XOR;
  if (is_idempotent && left == right) return left;
  if (!is_exact_type(left)) return NULL;
  if (opcode == MR_OP_MULTIPLY || opcode == MR_OP_AND)
    return mr_is_splat_of(right, 0) ? right : NULL;
  return opcode == MR_OP_OR && mr_is_identity_of(MR_OP_AND, right) ? right : NULL;
}

static bool is_wide_float(const mr_value *value) {
  return element_of(value) == MR_F32 || element_of(value) == MR_F64;
}

// The reciprocal of a power of two is exact.
static mr_value *simplify_divide(const mr_builder *builder, mr_value *left, mr_value *right) {
  enum { MAX_EXPONENT = 100 };
  if (mr_is_splat_of(right, 1)) return left;
  if (!is_wide_float(right) || !mr_match_splat(right)) return NULL;
  int exponent = 0;
  double divisor = splat_real(right);
  if (fabs(frexp(divisor, &exponent)) != 0.5) return NULL;
  if (exponent < -MAX_EXPONENT || exponent > MAX_EXPONENT) return NULL;
  return mr_build_binary(builder, MR_OP_MULTIPLY, left, mr_build_like(builder, right, 1 / divisor));
}

// Powers of 1/2 and 3/2 and their reciprocals, as distances give them. Unlike sqrt, pow takes -0
// and -infinity for their magnitudes.
static mr_value *simplify_half_power(const mr_builder *builder, mr_value *base,
                                     const mr_value *exponent) {
  bool is_negative = mr_is_splat_of(exponent, -0.5) || mr_is_splat_of(exponent, -1.5);
  bool has_whole_part = mr_is_splat_of(exponent, 1.5) || mr_is_splat_of(exponent, -1.5);
  if (!is_negative && !has_whole_part && !mr_is_splat_of(exponent, 0.5)) return NULL;
  mr_value *magnitude = mr_build_unary(builder, MR_OP_ABS, base);
  mr_value *is_least =
      mr_build_compare(builder, "EQ", base, mr_build_like(builder, base, -INFINITY));
  mr_value *root =
      mr_build_unary(builder, MR_OP_SQRT, mr_build_select(builder, is_least, magnitude, base));
  mr_value *power = mr_build_unary(builder, MR_OP_ABS, root);
  if (is_negative)
    power = mr_build_binary(builder, MR_OP_DIVIDE, mr_build_like(builder, base, 1), power);
  if (!has_whole_part) return power;
  return mr_build_binary(builder, is_negative ? MR_OP_DIVIDE : MR_OP_MULTIPLY, power, magnitude);
}

static mr_value *simplify_power(const mr_builder *builder, mr_value *base, mr_value *exponent) {
  if (mr_is_splat_of(exponent, 0)) return mr_build_like(builder, base, 1);
  if (mr_is_splat_of(exponent, 1)) return base;
  if (mr_is_splat_of(exponent, 2)) return mr_build_binary(builder, MR_OP_MULTIPLY, base, base);
  if (is_wide_float(base) && mr_is_splat_of(exponent, -1)) {
    return mr_build_binary(builder, MR_OP_DIVIDE, mr_build_like(builder, base, 1), base);
  }
  // Two roundings stay within 2 ULP. A narrow float would be computed wider and rounded once.
  if (!is_wide_float(base) && !is_exact_type(base)) return NULL;
  bool is_cube = mr_is_splat_of(exponent, 3);
  if (!is_cube && !mr_is_splat_of(exponent, 4)) {
    return is_wide_float(base) ? simplify_half_power(builder, base, exponent) : NULL;
  }
  mr_value *square = mr_build_binary(builder, MR_OP_MULTIPLY, base, base);
  return mr_build_binary(builder, MR_OP_MULTIPLY, square, is_cube ? base : square);
}

static bool holds_every_value(mr_element_type wide, mr_element_type narrow) {
  if (narrow == MR_BOOL) return mr_is_integer(wide) && mr_traits(wide)->bits >= 8;
  if (mr_is_integer(narrow) && mr_is_integer(wide)) {
    bool keeps_sign = mr_is_signed(wide) || mr_is_unsigned(narrow);
    return keeps_sign && mr_traits(wide)->bits > mr_traits(narrow)->bits;
  }
  return mr_is_float(narrow) && (wide == MR_F32 || wide == MR_F64) &&
         mr_traits(wide)->bits > mr_traits(narrow)->bits;
}

static mr_value *simplify_convert(const mr_builder *builder, mr_value *operand,
                                  mr_element_type type) {
  if (element_of(operand) == type) return operand;
  const mr_op *inner = mr_match(operand, MR_OP_CONVERT);
  if (!inner || !holds_every_value(element_of(operand), element_of(inner->operands[0])))
    return NULL;
  return mr_build_convert(builder, inner->operands[0], type);
}

static mr_value *simplify_select(const mr_builder *builder, const mr_op *op) {
  mr_value *condition = op->operands[0];
  mr_value *if_true = op->operands[1];
  mr_value *if_false = op->operands[2];
  if (if_true == if_false || mr_is_splat_of(condition, 1)) return if_true;
  if (mr_is_splat_of(condition, 0)) return if_false;
  const mr_op *negation = mr_match(condition, MR_OP_NOT);
  if (negation) return mr_build_select(builder, negation->operands[0], if_false, if_true);
  const mr_op *inner = mr_match(if_true, MR_OP_SELECT);
  if (inner && inner->operands[0] == condition) {
    return mr_build_select(builder, condition, inner->operands[1], if_false);
  }
  inner = mr_match(if_false, MR_OP_SELECT);
  if (inner && inner->operands[0] == condition) {
    return mr_build_select(builder, condition, if_true, inner->operands[2]);
  }
  return NULL;
}

static mr_value *simplify_compare(const mr_builder *builder, const mr_op *op) {
  if (op->operands[0] != op->operands[1] || !is_exact_type(op->operands[0])) return NULL;
  const char *name = "comparison_direction";
  bool holds = mr_get_text_is(op->attributes, name, "EQ") ||
               mr_get_text_is(op->attributes, name, "LE") ||
               mr_get_text_is(op->attributes, name, "GE");
  return mr_build_like(builder, op->results[0], holds);
}

static mr_value *simplify_part(const mr_builder *builder, mr_value *operand, int part) {
  if (!mr_is_complex(element_of(operand))) {
    return part == 0 ? operand : mr_build_like(builder, operand, 0);
  }
  const mr_op *complex = mr_match(operand, MR_OP_COMPLEX);
  return complex ? complex->operands[part] : NULL;
}

static mr_value *simplify_complex(const mr_op *op) {
  const mr_op *real = mr_match(op->operands[0], MR_OP_REAL);
  const mr_op *imaginary = mr_match(op->operands[1], MR_OP_IMAG);
  if (!real || !imaginary || real->operands[0] != imaginary->operands[0]) return NULL;
  return mr_is_complex(element_of(real->operands[0])) ? real->operands[0] : NULL;
}

mr_value *mr_simplify_arithmetic(const mr_builder *builder, const mr_op *op) {
  if (!mr_op_is_elementwise(op)) return NULL;
  mr_value *left = op->operands[0];
  mr_value *right = op->operands[op->operand_count - 1];
  if (mr_opcode_has_trait(op->opcode, MR_COMMUTATIVE)) {
    mr_value *simpler = simplify_commutative(op->opcode, left, right);
    return simpler ? simpler : simplify_commutative(op->opcode, op->operands[1], op->operands[0]);
  }
  switch (op->opcode) {
    case MR_OP_SUBTRACT:
      if (left == right && is_exact_type(left)) return mr_build_like(builder, left, 0);
      return is_zero_of_sign(right, false) ? left : NULL;
    case MR_OP_SHIFT_LEFT:
    case MR_OP_SHIFT_RIGHT_ARITHMETIC:
    case MR_OP_SHIFT_RIGHT_LOGICAL:
      return mr_is_splat_of(right, 0) ? left : NULL;
    case MR_OP_NEGATE:
    case MR_OP_NOT:
      return mr_match(left, op->opcode) ? left->producer->operands[0] : NULL;
    case MR_OP_BITCAST_CONVERT:
      if (mr_match(left, op->opcode)) left = left->producer->operands[0];
      return mr_type_equal(left->type, op->results[0]->type) ? left : NULL;
    case MR_OP_DIVIDE:
      return simplify_divide(builder, left, right);
    case MR_OP_POWER:
      return simplify_power(builder, left, right);
    case MR_OP_CONVERT:
      return simplify_convert(builder, left, element_of(op->results[0]));
    case MR_OP_SELECT:
      return simplify_select(builder, op);
    case MR_OP_COMPARE:
      return simplify_compare(builder, op);
    case MR_OP_REAL:
    case MR_OP_IMAG:
      return simplify_part(builder, left, op->opcode == MR_OP_IMAG);
    case MR_OP_COMPLEX:
      return simplify_complex(op);
    default:
      return NULL;
  }
}
