#include "compiler/scalar/conversion.h"

#include "compiler/scalar/scalar.h"

enum { F32_MANTISSA_BITS = 23, F32_BIAS = 127, BF16_SHIFT = 16 };
#define F32_QUIET_BIT 0x00400000
#define BF16_MASK 0xffff0000

static int64_t low_bits(int count) {
  return (int64_t)(UINT64_MAX >> (64 - count));
}

static bool is_narrow_float(mr_element_type type) {
  return mr_is_float(type) && mr_traits(type)->bits < 32;
}

static bool is_narrow_integer(mr_element_type type) {
  return mr_is_integer(type) && mr_traits(type)->bits < 8;
}

mr_element_type mr_working_type(mr_element_type type) {
  if (is_narrow_float(type)) return MR_F32;
  if (is_narrow_integer(type)) return mr_is_signed(type) ? MR_I8 : MR_U8;
  return mr_real_type(type);
}

mr_element_type mr_storage_type(mr_element_type type) {
  if (type == MR_BOOL) return MR_U8;
  if (is_narrow_float(type)) return mr_traits(type)->size == 2 ? MR_U16 : MR_U8;
  return mr_working_type(type);
}

// Adds what makes dropping the lowest `count` bits a rounding to nearest even.
static mr_term add_rounding_bias(mr_term bits, int count) {
  mr_term last_kept = bit_and(shift_right(bits, count), 1);
  return add(add(bits, last_kept), ((int64_t)1 << (count - 1)) - 1);
}

static mr_term wrap_integer(mr_element_type type, mr_term x) {
  int bits = mr_traits(type)->bits;
  mr_term low = bit_and(x, low_bits(bits));
  if (!mr_is_signed(type)) return low;
  int sign = 1 << (bits - 1);
  return subtract(bit_xor(low, sign), sign);
}

// Whether the node is the last step of decoding or rounding a bf16, so that its low bits are zero.
static bool is_exact_bf16(const mr_node *node) {
  if (node->kind != MR_NODE_BITCAST || node->operands[0]->operand_count != 2) return false;
  const mr_node *bits = node->operands[0];
  if (!mr_node_is_constant(bits->operands[1])) return false;
  if (bits->kind == MR_NODE_SHIFT_LEFT) return bits->operands[1]->bits == BF16_SHIFT;
  return bits->kind == MR_NODE_AND && bits->operands[1]->bits == BF16_MASK;
}

static mr_term round_to_bf16(mr_term x) {
  if (is_exact_bf16(x.node)) return x;
  mr_term bits = mr_unsigned_bits(x);
  mr_term rounded =
      choose(is_nan(x), bit_or(bits, F32_QUIET_BIT), add_rounding_bias(bits, BF16_SHIFT));
  return mr_term_bitcast(bit_and(rounded, BF16_MASK), MR_F32);
}

// A NaN here came from a bf16 or from arithmetic, so its upper half is a NaN too, and is kept.
static mr_term encode_bf16(mr_term x) {
  mr_term bits = mr_unsigned_bits(x);
  if (!is_exact_bf16(x.node)) bits = choose(is_nan(x), bits, add_rounding_bias(bits, BF16_SHIFT));
  return shift_right(bits, BF16_SHIFT);
}

// The format that is all exponent has f32's bias, and its least value is subnormal in f32.
static mr_term decode_power(mr_term code) {
  mr_term bits = greater(shift_left(code, F32_MANTISSA_BITS), 1 << (F32_MANTISSA_BITS - 1));
  return choose(is_equal(code, UINT8_MAX), NAN, mr_term_bitcast(bits, MR_F32));
}

static mr_term encode_power(mr_term x) {
  const int half = 1 << (F32_MANTISSA_BITS - 1);
  mr_term bits = mr_unsigned_bits(x);
  mr_term code = shift_right(add(bits, half), F32_MANTISSA_BITS);
  code = choose(is_less(bits, half + half / 2), 0, code);  // Nearest to the subnormal 2^-127.
  mr_term is_positive_and_finite = is_less(subtract(bits, 1), 0x7f7fffff);
  return choose(is_positive_and_finite, code, UINT8_MAX);
}

static int64_t infinity_code(const mr_element_traits *format) {
  return low_bits(format->exponent_bits) << format->mantissa_bits;
}

static double least_subnormal(const mr_element_traits *format) {
  return ldexp(1, 1 - format->exponent_bias - format->mantissa_bits);
}

static mr_term decode_small_float(const mr_element_traits *format, mr_term code) {
  int64_t all_ones = low_bits(format->bits - 1);
  mr_term magnitude = mr_signed_bits(bit_and(code, all_ones));
  mr_term widened = shift_left(magnitude, F32_MANTISSA_BITS - format->mantissa_bits);
  mr_term normal = add(widened, (F32_BIAS - format->exponent_bias) << F32_MANTISSA_BITS);
  mr_term subnormal = multiply(mr_term_convert(magnitude, MR_F32), least_subnormal(format));
  mr_term is_subnormal = is_less(magnitude, 1 << format->mantissa_bits);
  mr_term value = choose(is_subnormal, subnormal, mr_term_bitcast(normal, MR_F32));
  if (format->specials == MR_SPECIALS_IEEE) {
    mr_term special = mr_term_bitcast(bit_or(widened, 0x7f800000), MR_F32);
    value = choose(is_less(magnitude, infinity_code(format)), value, special);
  }
  if (format->specials == MR_SPECIALS_NAN_ALL_ONES) {
    value = choose(is_equal(magnitude, all_ones), NAN, value);
  }
  value = mr_flip_sign(value, shift_left(code, 32 - format->bits));
  if (format->specials != MR_SPECIALS_NAN_MINUS_ZERO) return value;
  return choose(is_equal(code, all_ones + 1), NAN, value);
}

// The code of |x|, as if the exponent had no upper limit.
static mr_term round_magnitude(const mr_element_traits *format, mr_term x) {
  int dropped = F32_MANTISSA_BITS - format->mantissa_bits;
  mr_term magnitude = absolute(x);
  mr_term rounded = shift_right(add_rounding_bias(mr_unsigned_bits(magnitude), dropped), dropped);
  mr_term normal = subtract(rounded, (F32_BIAS - format->exponent_bias) << format->mantissa_bits);
  // Adding a number whose last place is the least subnormal rounds to a multiple of that.
  mr_term anchor = constant_like(x, ldexp(least_subnormal(format), F32_MANTISSA_BITS));
  mr_term subnormal = subtract(mr_unsigned_bits(add(magnitude, anchor)), mr_unsigned_bits(anchor));
  return choose(is_less(magnitude, ldexp(1, 1 - format->exponent_bias)), subnormal, normal);
}

static mr_term encode_small_float(const mr_element_traits *format, mr_term x) {
  int64_t all_ones = low_bits(format->bits - 1);
  int64_t sign_bit = all_ones + 1;
  mr_term sign = shift_right(mr_sign_bit(x), 32 - format->bits);
  mr_term magnitude = round_magnitude(format, x);
  mr_term saturated = bit_or(sign, lesser(magnitude, all_ones));
  switch (format->specials) {
    case MR_SPECIALS_IEEE: {
      int64_t nan = infinity_code(format) | 1 << (format->mantissa_bits - 1);
      return bit_or(sign, choose(is_nan(x), nan, lesser(magnitude, infinity_code(format))));
    }
    case MR_SPECIALS_NAN_MINUS_ZERO: {
      mr_term finite = choose(is_equal(magnitude, 0), 0, saturated);
      return choose(is_greater(magnitude, all_ones), sign_bit, finite);
    }
    case MR_SPECIALS_NONE:
      return choose(is_nan(x), bit_xor(sign, sign_bit), saturated);
    default:
      return saturated;
  }
}

// From and to a code in an MR_U32, for the floats of at most 8 bits.
static mr_term decode_byte_float(const mr_element_traits *format, mr_term code) {
  return format->mantissa_bits ? decode_small_float(format, code) : decode_power(code);
}

static mr_term encode_byte_float(const mr_element_traits *format, mr_term x) {
  return format->mantissa_bits ? encode_small_float(format, x) : encode_power(x);
}

mr_term mr_element_decode(mr_element_type type, mr_term stored) {
  if (type == MR_BOOL) return is_unequal(stored, 0);
  if (is_narrow_integer(type)) return wrap_integer(type, stored);
  if (!is_narrow_float(type)) return stored;
  if (type == MR_F16) return mr_term_unary(MR_NODE_HALF_TO_FLOAT, stored);
  mr_term code = mr_term_convert(stored, MR_U32);
  if (type == MR_BF16) return mr_term_bitcast(shift_left(code, BF16_SHIFT), MR_F32);
  return decode_byte_float(mr_traits(type), code);
}

mr_term mr_element_encode(mr_element_type type, mr_term working) {
  if (type == MR_BOOL) return mr_term_convert(working, MR_U8);
  if (is_narrow_integer(type)) return bit_and(working, low_bits(mr_traits(type)->bits));
  if (!is_narrow_float(type)) return working;
  if (type == MR_BF16) return mr_term_convert(encode_bf16(working), MR_U16);
  if (type != MR_F16) return mr_term_convert(encode_byte_float(mr_traits(type), working), MR_U8);
  if (working.node->kind == MR_NODE_HALF_TO_FLOAT) {
    return (mr_term){working.graph, working.node->operands[0]};
  }
  return mr_term_unary(MR_NODE_FLOAT_TO_HALF, working);
}

mr_term mr_element_narrow(mr_element_type type, mr_term working) {
  if (is_narrow_integer(type)) return wrap_integer(type, working);
  if (!is_narrow_float(type)) return working;
  if (type == MR_BF16) return round_to_bf16(working);
  if (type == MR_F16) return mr_element_decode(type, mr_element_encode(type, working));
  return decode_byte_float(mr_traits(type), encode_byte_float(mr_traits(type), working));
}

// Rounding to odd keeps in the last bit whether anything was lost, so that a second rounding to
// fewer bits gives what a single one would have.
static mr_term f64_to_odd_f32(mr_term x) {
  mr_term nearest = mr_term_convert(x, MR_F32);
  mr_term back = mr_term_convert(nearest, MR_F64);
  mr_term went_outward = mr_term_convert(is_greater(absolute(back), absolute(x)), MR_U32);
  mr_term is_inexact = mr_term_convert(is_unequal(back, x), MR_U32);
  mr_term truncated = subtract(mr_unsigned_bits(nearest), went_outward);
  return mr_term_bitcast(bit_or(truncated, is_inexact), MR_F32);
}

static mr_term integer_to_odd_f64(mr_term x) {
  mr_term nearest = mr_term_convert(x, MR_F64);
  if (width_of(x) < 64) return nearest;
  const int64_t excess = low_bits(11);
  mr_term sticky = bit_and(bit_or(x, add(bit_and(x, excess), excess)), ~excess);
  return choose(is_less(absolute(nearest), 0x1p53), nearest, mr_term_convert(sticky, MR_F64));
}

static mr_term to_narrow_float(mr_term x, mr_element_type type) {
  // The other formats overflow before integers become inexact in f32.
  bool has_wide_range = mr_traits(type)->exponent_bits == 8;
  if (mr_is_integer(type_of(x)) && width_of(x) >= 32 && has_wide_range) x = integer_to_odd_f64(x);
  return mr_element_narrow(type,
                           type_of(x) == MR_F64 ? f64_to_odd_f32(x) : mr_term_convert(x, MR_F32));
}

// Saturates, and takes NaN to 0.
static mr_term float_to_integer(mr_term x, mr_element_type type) {
  int value_bits = mr_traits(type)->bits - mr_is_signed(type);
  double limit = ldexp(1, value_bits);
  mr_term above_least =
      mr_is_signed(type) ? choose(is_nan(x), 0, greater(x, -limit)) : greater(x, 0);
  if (value_bits > mantissa_bits_of(x)) {
    return choose(is_at_least(x, limit), low_bits(value_bits), mr_term_convert(above_least, type));
  }
  mr_term whole = mr_term_convert(lesser(above_least, limit - 1), value_bits < 32 ? MR_I32 : type);
  return mr_term_convert(whole, mr_working_type(type));
}

mr_term mr_element_convert(mr_term x, mr_element_type type) {
  if (type == MR_BOOL) return type_of(x) == MR_BOOL ? x : is_unequal(x, 0);
  if (is_narrow_float(type)) return to_narrow_float(x, type);
  if (mr_is_integer(type) && mr_is_float(type_of(x))) return float_to_integer(x, type);
  return mr_element_narrow(type, mr_term_convert(x, mr_working_type(type)));
}

mr_term mr_element_reduce_precision(mr_element_type type, mr_term x, int64_t exponent_bits,
                                    int64_t mantissa_bits) {
  mr_term result = x;
  if (mantissa_bits < mr_traits(type)->mantissa_bits) {
    int dropped = mantissa_bits_of(x) - (int)mantissa_bits;
    mr_term rounded = bit_and(add_rounding_bias(mr_unsigned_bits(x), dropped), ~low_bits(dropped));
    result = mr_term_bitcast(rounded, type_of(x));
  }
  if (exponent_bits < mr_traits(type)->exponent_bits) {
    int bias = (1 << (exponent_bits - 1)) - 1;
    mr_term magnitude = absolute(result);
    magnitude = choose(is_less(magnitude, ldexp(1, 1 - bias)), 0, magnitude);
    magnitude = choose(is_less(magnitude, ldexp(1, bias + 1)), magnitude, INFINITY);
    result = copy_sign(magnitude, x);
  }
  // Without a mantissa there is no NaN.
  mr_term for_nan = mantissa_bits > 0 ? x : constant_like(x, INFINITY);
  return mr_element_narrow(type, choose(is_nan(x), for_nan, result));
}

// Codes in the order of their values, with both zeros at 0. Working on codes, not values, keeps
// the steps through subnormals where the processor flushes those.
static mr_term rank_of_code(const mr_element_traits *format, mr_term code) {
  if (format->mantissa_bits == 0) return code;
  mr_term magnitude = bit_and(code, low_bits(format->bits - 1));
  return choose(is_equal(magnitude, code), code, subtract(0, magnitude));
}

mr_term mr_element_next_after(mr_element_type type, mr_term x, mr_term target) {
  const mr_element_traits *format = mr_traits(type);
  mr_element_type wide = type == MR_F64 ? MR_I64 : MR_I32;
  mr_term stored = mr_element_encode(type, x);
  mr_term code = mr_term_convert(mr_unsigned_bits(stored), wide);
  mr_term target_code = mr_term_convert(mr_unsigned_bits(mr_element_encode(type, target)), wide);
  mr_term rank = rank_of_code(format, code);
  mr_term target_rank = rank_of_code(format, target_code);
  mr_term next_rank = choose(is_less(rank, target_rank), add(rank, 1), subtract(rank, 1));

  mr_term is_negative = is_less(next_rank, 0);
  if (format->specials != MR_SPECIALS_NAN_MINUS_ZERO) {
    is_negative = bit_or(is_negative, is_less(rank, 0));
  }
  mr_term negative = bit_or(subtract(0, next_rank), (uint64_t)1 << (format->bits - 1));
  mr_term next = choose(is_negative, negative, next_rank);
  next = mr_term_convert(next, type_of(mr_unsigned_bits(stored)));
  mr_term stepped = mr_element_decode(type, mr_term_bitcast(next, type_of(stored)));
  mr_term result = choose(is_equal(rank, target_rank), target, stepped);
  return choose(bit_or(is_nan(x), is_nan(target)), NAN, result);
}
