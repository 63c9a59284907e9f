#include "compiler/scalar/integer.h"

#include "compiler/scalar/conversion.h"

// Exponents of more bits overflow for every base but 0 and ±1, so they are rare.
enum { USUAL_EXPONENT_BITS = 6 };

static mr_term boolean_apply(mr_opcode opcode, mr_term x, mr_term y) {
  switch (opcode) {
    case MR_OP_ADD:
    case MR_OP_OR:
    case MR_OP_MAXIMUM:
      return bit_or(x, y);
    case MR_OP_MULTIPLY:
    case MR_OP_AND:
    case MR_OP_MINIMUM:
      return bit_and(x, y);
    case MR_OP_SUBTRACT:
    case MR_OP_XOR:
      return bit_xor(x, y);
    case MR_OP_NOT:
      return is_not(x);
    default:
      return x;
  }
}

// The element's own bits, without the extension of a narrow type's sign.
static mr_term zero_extended(mr_element_type type, mr_term x) {
  return mr_unsigned_bits(mr_element_encode(type, x));
}

static mr_term sign_extended(mr_element_type type, mr_term x) {
  if (mr_is_signed(type)) return x;
  return mr_element_narrow(mr_element_type_of(MR_KIND_SIGNED, mr_traits(type)->bits),
                           mr_signed_bits(x));
}

// Vectors cannot divide integers, but a float with room for them gives the same whole part.
static bool divides_as_float(mr_term divisor) {
  return width_of(divisor) <= 32 && !mr_node_is_constant(divisor.node);
}

static mr_term safe_quotient(mr_term x, mr_term divisor) {
  if (!divides_as_float(divisor)) return divide(x, divisor);
  mr_element_type real = width_of(x) == 32 ? MR_F64 : MR_F32;
  mr_term quotient = divide(mr_term_convert(x, real), mr_term_convert(divisor, real));
  return mr_term_convert(mr_term_convert(quotient, width_of(x) == 32 ? type_of(x) : MR_I32),
                         type_of(x));
}

static mr_term is_minus_one(mr_term x) {
  return mr_is_signed(type_of(x)) ? is_equal(x, -1) : is_unequal(x, x);
}

// Replaces by 1 the divisors that could trap.
static mr_term safe_divisor(mr_term y) {
  return choose(bit_or(is_equal(y, 0), is_minus_one(y)), 1, y);
}

static mr_term quotient(mr_term x, mr_term y) {
  mr_term result = safe_quotient(x, safe_divisor(y));
  if (mr_is_signed(type_of(x))) result = choose(is_minus_one(y), subtract(0, x), result);
  return choose(is_equal(y, 0), -1, result);
}

static mr_term rest(mr_term x, mr_term y) {
  mr_term divisor = safe_divisor(y);
  mr_term result = divides_as_float(divisor)
                       ? subtract(x, multiply(safe_quotient(x, divisor), divisor))
                       : MR_BINARY(REMAINDER, x, divisor);
  return choose(is_equal(y, 0), x, result);
}

static mr_term power_by_squaring(mr_term base, mr_term exponent, int exponent_bits) {
  mr_term result = constant_like(base, 1);
  for (int bit = 0; bit < exponent_bits; bit++) {
    mr_term is_set = is_unequal(bit_and(exponent, (uint64_t)1 << bit), 0);
    result = choose(is_set, multiply(result, base), result);
    base = square(base);
  }
  return result;
}

static mr_term power(mr_term base, mr_term exponent) {
  mr_term is_huge = is_at_least(exponent, 1 << USUAL_EXPONENT_BITS);
  mr_term result = mr_term_fallback(is_huge, power_by_squaring(base, exponent, width_of(base)),
                                    power_by_squaring(base, exponent, USUAL_EXPONENT_BITS));
  if (!mr_is_signed(type_of(base))) return result;
  mr_term is_unit = bit_or(is_equal(base, 1), is_minus_one(base));
  return choose(bit_or(is_at_least(exponent, 0), is_unit), result, 0);
}

static mr_term shift(mr_opcode opcode, mr_element_type type, mr_term x, mr_term y) {
  int bits = mr_traits(type)->bits;
  mr_term amount = zero_extended(type, y);
  if (opcode == MR_OP_SHIFT_RIGHT_ARITHMETIC) {
    mr_term limited = mr_signed_bits(lesser(amount, bits - 1));
    return mr_term_bitcast(shift_right(sign_extended(type, x), limited), type_of(x));
  }
  mr_term value = zero_extended(type, x);
  mr_term masked = bit_and(amount, bits - 1);
  mr_term shifted =
      opcode == MR_OP_SHIFT_LEFT ? shift_left(value, masked) : shift_right(value, masked);
  return mr_term_bitcast(choose(is_less(amount, bits), shifted, 0), type_of(x));
}

static mr_term count_bits(mr_node_kind kind, mr_element_type type, mr_term x) {
  mr_term count = mr_term_unary(kind, zero_extended(type, x));
  int padding = width_of(x) - mr_traits(type)->bits;
  if (kind == MR_NODE_LEADING_ZEROS && padding) count = subtract(count, padding);
  return mr_term_bitcast(count, type_of(x));
}

static mr_term multiply_high(mr_element_type type, mr_term x, mr_term y) {
  int bits = mr_traits(type)->bits;
  return bits < 8 ? shift_right(multiply(x, y), bits) : MR_BINARY(MULTIPLY_HIGH, x, y);
}

static mr_term unwrapped_apply(mr_opcode opcode, mr_element_type type, mr_term x, mr_term y) {
  switch (opcode) {
    case MR_OP_ADD:
      return add(x, y);
    case MR_OP_SUBTRACT:
      return subtract(x, y);
    case MR_OP_MULTIPLY:
      return multiply(x, y);
    case MR_OP_SQUARE:
      return square(x);
    case MR_OP_MULHI:
      return multiply_high(type, x, y);
    case MR_OP_DIVIDE:
      return quotient(x, y);
    case MR_OP_REMAINDER:
      return rest(x, y);
    case MR_OP_POWER:
      return power(x, y);
    case MR_OP_MAXIMUM:
      return greater(x, y);
    case MR_OP_MINIMUM:
      return lesser(x, y);
    case MR_OP_NEGATE:
      return subtract(0, x);
    case MR_OP_ABS:
      return mr_is_signed(type) ? greater(x, subtract(0, x)) : x;
    case MR_OP_SIGN:
      return lesser(mr_is_signed(type) ? greater(x, -1) : x, 1);
    case MR_OP_AND:
      return bit_and(x, y);
    case MR_OP_OR:
      return bit_or(x, y);
    case MR_OP_XOR:
      return bit_xor(x, y);
    case MR_OP_NOT:
      return bit_xor(x, -1);
    case MR_OP_SHIFT_LEFT:
    case MR_OP_SHIFT_RIGHT_ARITHMETIC:
    case MR_OP_SHIFT_RIGHT_LOGICAL:
      return shift(opcode, type, x, y);
    case MR_OP_POPCNT:
      return count_bits(MR_NODE_COUNT_ONES, type, x);
    case MR_OP_COUNT_LEADING_ZEROS:
      return count_bits(MR_NODE_LEADING_ZEROS, type, x);
    default:
      return x;  // The verifier lets through no other op that changes an integer.
  }
}

mr_term mr_integer_apply(mr_opcode opcode, mr_element_type type, mr_term x, mr_term y) {
  if (type == MR_BOOL) return boolean_apply(opcode, x, y);
  return mr_element_narrow(type, unwrapped_apply(opcode, type, x, y));
}
