#include "compiler/scalar/real.h"

#include "compiler/scalar/conversion.h"
#include "compiler/scalar/functions.h"

mr_term mr_total_order_rank(mr_term x) {
  mr_term bits = mr_signed_bits(x);
  mr_term sign_mask = mr_unsigned_bits(shift_right(bits, width_of(x) - 1));
  return bit_xor(bits, mr_signed_bits(shift_right(sign_mask, 1)));
}

static bool is_number_constant(mr_term x) {
  return mr_node_is_constant(x.node) && !isnan(mr_node_real_value(x.node));
}

// The nodes for minimum and maximum give their second operand on a tie or a NaN. That is right,
// with the constant first, unless the constant is the zero that must win a tie.
static mr_term maximum(mr_term x, mr_term y) {
  if (is_number_constant(x)) return x.node->bits ? greater(x, y) : choose(is_at_most(y, x), x, y);
  if (is_number_constant(y)) return maximum(y, x);
  mr_term both = bit_and(mr_unsigned_bits(greater(x, y)), mr_unsigned_bits(greater(y, x)));
  return mr_term_bitcast(choose(bit_or(is_nan(x), is_nan(y)), -1, both), type_of(x));
}

static mr_term minimum(mr_term x, mr_term y) {
  if (is_number_constant(x)) {
    bool is_minus_zero = x.node->bits == (uint64_t)1 << (width_of(x) - 1);
    return is_minus_zero ? choose(is_at_least(y, x), x, y) : lesser(x, y);
  }
  if (is_number_constant(y)) return minimum(y, x);
  // The union of the bits keeps both a NaN and the sign of -0.
  mr_term either = bit_or(mr_unsigned_bits(lesser(x, y)), mr_unsigned_bits(lesser(y, x)));
  return mr_term_bitcast(either, type_of(x));
}

static mr_term sign(mr_term x) {
  return choose(is_greater(absolute(x), 0), copy_sign(1, x), x);
}

static mr_term round_down(mr_term x) {
  return mr_term_unary(MR_NODE_FLOOR, x);
}

static mr_term round_up(mr_term x) {
  return mr_term_unary(MR_NODE_CEIL, x);
}

static mr_term round_away(mr_term x) {
  // Adding 1/2 itself would carry the float just below it up to 1.
  double below_half = 0.5 - ldexp(1, -mantissa_bits_of(x) - 2);
  return mr_term_unary(MR_NODE_TRUNCATE, add(x, copy_sign(below_half, x)));
}

static mr_term truncated_remainder(mr_term x, mr_term y) {
  mr_term divisor = absolute(y);
  // While it has no more bits than a float, the quotient is right or 1 too large.
  mr_term quotient = round_down(divide(absolute(x), divisor));
  mr_term rest = fused_multiply_add(negate(quotient), divisor, absolute(x));
  rest = choose(is_less(rest, 0), add(rest, divisor), rest);
  mr_term is_rare = bit_or(is_at_least(quotient, ldexp(1, mantissa_bits_of(x))), is_infinite(y));
  return mr_term_fallback(is_rare, mr_call_binary("fmod", x, y), copy_sign(rest, x));
}

static mr_term sum(mr_term x, mr_term y) {
  return add(x, y);
}

static mr_term difference(mr_term x, mr_term y) {
  return subtract(x, y);
}

static mr_term product(mr_term x, mr_term y) {
  return multiply(x, y);
}

static mr_term ratio(mr_term x, mr_term y) {
  return divide(x, y);
}

static mr_term zero(mr_term x) {
  return constant_like(x, 0);
}

static mr_term is_plus_infinity(mr_term x) {
  return is_equal(x, INFINITY);
}

static mr_term is_minus_infinity(mr_term x) {
  return is_equal(x, -INFINITY);
}

typedef struct real_op {
  mr_term (*unary)(mr_term x);
  mr_term (*binary)(mr_term x, mr_term y);
  bool is_exact;  // The result needs no rounding to a narrow type.
} real_op;

static const real_op real_ops[MR_OP_COUNT] = {
    [MR_OP_ABS] = {absolute, .is_exact = true},
    [MR_OP_ACOS] = {mr_math_acos},
    [MR_OP_ACOSH] = {mr_math_acosh},
    [MR_OP_ADD] = {.binary = sum},
    [MR_OP_ASIN] = {mr_math_asin},
    [MR_OP_ASINH] = {mr_math_asinh},
    [MR_OP_ATAN] = {mr_math_atan},
    [MR_OP_ATAN2] = {.binary = mr_math_atan2},
    [MR_OP_ATANH] = {mr_math_atanh},
    [MR_OP_BESSEL_I1E] = {mr_math_bessel_i1e},
    [MR_OP_CBRT] = {mr_math_cbrt},
    [MR_OP_CEIL] = {round_up},
    [MR_OP_CHLO_TAN] = {mr_math_tan},
    [MR_OP_COSH] = {mr_math_cosh},
    [MR_OP_COSINE] = {mr_math_cos},
    [MR_OP_DIGAMMA] = {mr_math_digamma},
    [MR_OP_DIVIDE] = {.binary = ratio},
    [MR_OP_ERF] = {mr_math_erf},
    [MR_OP_ERF_INV] = {mr_math_erf_inv},
    [MR_OP_ERFC] = {mr_math_erfc},
    [MR_OP_EXP2] = {mr_math_exp2},
    [MR_OP_EXPONENTIAL] = {mr_math_exp},
    [MR_OP_EXPONENTIAL_MINUS_ONE] = {mr_math_expm1},
    [MR_OP_FLOOR] = {round_down},
    [MR_OP_IMAG] = {zero},
    [MR_OP_IS_FINITE] = {is_finite, .is_exact = true},
    [MR_OP_IS_INF] = {is_infinite, .is_exact = true},
    [MR_OP_IS_NEG_INF] = {is_minus_infinity, .is_exact = true},
    [MR_OP_IS_POS_INF] = {is_plus_infinity, .is_exact = true},
    [MR_OP_LGAMMA] = {mr_math_lgamma},
    [MR_OP_LOG] = {mr_math_log},
    [MR_OP_LOG2] = {mr_math_log2},
    [MR_OP_LOG_PLUS_ONE] = {mr_math_log1p},
    [MR_OP_LOGISTIC] = {mr_math_logistic},
    [MR_OP_MAXIMUM] = {.binary = maximum, .is_exact = true},
    [MR_OP_MINIMUM] = {.binary = minimum, .is_exact = true},
    [MR_OP_MULTIPLY] = {.binary = product},
    [MR_OP_NEGATE] = {negate},
    [MR_OP_POLYGAMMA] = {.binary = mr_math_polygamma},
    [MR_OP_POWER] = {.binary = mr_math_pow},
    [MR_OP_REMAINDER] = {.binary = truncated_remainder},
    [MR_OP_ROUND_NEAREST_AFZ] = {round_away},
    [MR_OP_ROUND_NEAREST_EVEN] = {round_even},
    [MR_OP_RSQRT] = {mr_math_rsqrt},
    [MR_OP_SIGN] = {sign, .is_exact = true},
    [MR_OP_SINE] = {mr_math_sin},
    [MR_OP_SINH] = {mr_math_sinh},
    [MR_OP_SQRT] = {square_root},
    [MR_OP_SQUARE] = {square},
    [MR_OP_SUBTRACT] = {.binary = difference},
    [MR_OP_TAN] = {mr_math_tan},
    [MR_OP_TANH] = {mr_math_tanh},
    [MR_OP_ZETA] = {.binary = mr_math_zeta},
};

mr_term mr_real_apply(mr_opcode opcode, mr_element_type type, mr_term x, mr_term y) {
  if (opcode == MR_OP_NEXT_AFTER) return mr_element_next_after(type, x, y);
  const real_op *op = &real_ops[opcode];
  if (!op->unary && !op->binary) return x;  // The real part, or the conjugate.
  mr_term result = op->unary ? op->unary(x) : op->binary(x, y);
  // Formats of at most 8 bits may lack a sign or a -0.
  bool is_exact = op->is_exact || (opcode == MR_OP_NEGATE && mr_traits(type)->bits > 8);
  return is_exact ? result : mr_element_narrow(type, result);
}
