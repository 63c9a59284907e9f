// Rules for the ops that work element by element.
#include <string.h>

#include "ir/verify/checker.h"

// The types of the results follow those of the operands.
static mr_status verify_same_shape(const mr_checker *check) {
  mr_sizes shape;
  return mr_expect_one_shape(check, "all operands and the result", check->op->operand_count + 1,
                             check->in, &shape);
}

static mr_status verify_same_type(const mr_checker *check) {
  for (int i = 1; i <= check->op->operand_count; i++) {
    MR_TRY(mr_expect_element(check, "all operands and the result", check->in[i], check->in[0]));
  }
  return verify_same_shape(check);
}

static mr_status verify_unary(const mr_checker *check) {
  const mr_attribute *accuracy = mr_get(check->op->attributes, "result_accuracy");
  bool has_tolerance = mr_get_real(accuracy, "atol", 0) != 0 ||
                       mr_get_real(accuracy, "rtol", 0) != 0 ||
                       mr_get_integer(accuracy, "ulps", 0) != 0;
  MR_REQUIRE(!has_tolerance || mr_get_text_is(accuracy, "mode", "TOLERANCE"),
             "expected result_accuracy to have tolerances only in mode TOLERANCE, but found %s",
             mr_get_text(accuracy, "mode", "DEFAULT"));
  return verify_same_type(check);
}

static mr_status verify_add(const mr_checker *check) {
  MR_TRY(verify_same_type(check));
  if (!check->out[0]->quantization) return MR_OK;
  int left = check->in[0]->quantization->dimension;
  int right = check->in[1]->quantization->dimension;
  int result = check->out[0]->quantization->dimension;
  MR_REQUIRE(result == mr_max(left, right) && (left < 0 || right < 0 || left == right),
             "expected the operands and the result to be quantized along one axis, but found "
             "%d, %d and %d",
             left, right, result);
  return MR_OK;
}

static mr_status verify_real_part(const mr_checker *check) {
  mr_type part = *check->in[0];
  part.element = mr_real_type(part.element);
  return mr_expect_type(check, "the result", check->out[0], &part);
}

static mr_status verify_complex(const mr_checker *check) {
  mr_type part = *check->out[0];
  part.element = mr_real_type(part.element);
  MR_TRY(mr_expect_element(check, "the real part", check->in[0], &part));
  MR_TRY(mr_expect_element(check, "the imaginary part", check->in[1], &part));
  return verify_same_shape(check);
}

// Published programs call floats SIGNED and UNSIGNED, which changes nothing.
static bool suits_comparison(const char *name, const mr_type *type) {
  if (strcmp(name, "NOTYPE") == 0 || type->quantization || mr_is_float(type->element)) return true;
  if (strcmp(name, "FLOAT") == 0) return mr_is_complex(type->element);
  if (strcmp(name, "TOTALORDER") == 0) return false;
  if (strcmp(name, "SIGNED") == 0) return mr_is_signed(type->element);
  return mr_is_unsigned(type->element) || type->element == MR_BOOL;
}

static mr_status verify_compare(const mr_checker *check) {
  MR_TRY(mr_expect_element(check, "the right operand", check->in[1], check->in[0]));
  const char *name = mr_get_text(check->op->attributes, "compare_type", "NOTYPE");
  MR_REQUIRE(suits_comparison(name, check->in[0]), "expected a compare_type for %s, but found %s",
             mr_show_type(check, check->in[0]), name);
  return verify_same_shape(check);
}

static mr_status expect_scalar_or_shape(const mr_checker *check, const char *what,
                                        const mr_type *found, const mr_sizes *shape) {
  return found->shape.count ? mr_expect_shape(check, what, found, mr_sizes_list(shape)) : MR_OK;
}

static mr_status verify_select(const mr_checker *check) {
  mr_sizes shape;
  MR_TRY(mr_expect_one_shape(check, "both choices and the result", 3, check->in + 1, &shape));
  MR_TRY(mr_expect_element(check, "on_false", check->in[2], check->in[1]));
  MR_TRY(mr_expect_element(check, "the result", check->out[0], check->in[1]));
  return expect_scalar_or_shape(check, "the predicate", check->in[0], &shape);
}

static mr_status verify_clamp(const mr_checker *check) {
  mr_sizes shape;
  const mr_type *types[] = {check->in[1], check->out[0]};
  MR_TRY(mr_expect_one_shape(check, "the result", 2, types, &shape));
  MR_TRY(mr_expect_element(check, "the result", check->out[0], check->in[1]));
  for (int i = 0; i <= 2; i += 2) {
    MR_TRY(mr_expect_element(check, "the bounds", check->in[i], check->in[1]));
    MR_TRY(expect_scalar_or_shape(check, "the bounds", check->in[i], &shape));
  }
  return MR_OK;
}

static mr_status verify_reduce_precision(const mr_checker *check) {
  int64_t exponent_bits = mr_checked_integer(check, "exponent_bits");
  int64_t mantissa_bits = mr_checked_integer(check, "mantissa_bits");
  MR_REQUIRE(
      exponent_bits >= 1 && mantissa_bits >= 0 && mr_max(exponent_bits, mantissa_bits) <= INT32_MAX,
      "expected at least 1 exponent bit and 0 mantissa bits, but found %" PRId64 " and %" PRId64,
      exponent_bits, mantissa_bits);
  return verify_same_type(check);
}

static mr_element_type expressed_element(const mr_type *type) {
  return type->quantization ? type->quantization->expressed : type->element;
}

static mr_status verify_quantizing(const mr_checker *check) {
  bool quantizes = check->op->opcode == MR_OP_UNIFORM_QUANTIZE;
  const mr_type *quantized = quantizes ? check->out[0] : check->in[0];
  const mr_type *other = quantizes ? check->in[0] : check->out[0];
  MR_REQUIRE(quantized->quantization, "expected a quantized %s, but found %s",
             quantizes ? "result" : "operand", mr_show_type(check, quantized));
  MR_REQUIRE(expressed_element(other) == expressed_element(quantized),
             "expected elements that express %s, but found %s",
             mr_element_type_name(expressed_element(quantized)), mr_show_type(check, other));
  return verify_same_shape(check);
}

static mr_status verify_bitcast(const mr_checker *check) {
  const mr_type *from = check->in[0];
  const mr_type *to = check->out[0];
  MR_REQUIRE(mr_is_complex(from->element) == mr_is_complex(to->element),
             "expected both types to be complex or neither, but found %s and %s",
             mr_show_type(check, from), mr_show_type(check, to));
  bool narrows = mr_traits(from->element)->bits > mr_traits(to->element)->bits;
  const mr_type *wide = narrows ? from : to;
  const mr_type *narrow = narrows ? to : from;
  int wide_bits = mr_traits(wide->element)->bits;
  int narrow_bits = mr_traits(narrow->element)->bits;
  MR_REQUIRE(wide_bits % narrow_bits == 0,
             "expected one width to divide the other, but found %d and %d bits", wide_bits,
             narrow_bits);
  mr_sizes shape = mr_sizes_of(wide->shape);
  if (wide_bits != narrow_bits) shape.items[shape.count++] = wide_bits / narrow_bits;
  return mr_expect_shape(check, narrows ? "the result" : "the operand", narrow,
                         mr_sizes_list(&shape));
}

#define UNARY(id, class) \
  { MR_OP_##id, class, class, verify_unary }
#define BINARY(id, class) \
  { MR_OP_##id, class class, class, verify_same_type }

const mr_op_rule mr_elementwise_rules[] = {
    {MR_OP_ABS, "S", "S", verify_real_part},
    {MR_OP_ADD, "pp", "p", verify_add},
    {MR_OP_BITCAST_CONVERT, "p", "p", verify_bitcast},
    {MR_OP_CLAMP, "ttt", "t", verify_clamp},
    {MR_OP_COMPARE, "tt", "b", verify_compare, "comparison_direction compare_type?"},
    {MR_OP_COMPLEX, "ff", "z", verify_complex},
    {MR_OP_CONVERT, "t", "t", verify_same_shape},
    {MR_OP_FMA, "NNN", "N", verify_same_type},
    {MR_OP_IMAG, "c", "f", verify_real_part},
    {MR_OP_IS_FINITE, "F", "b", verify_same_shape},
    {MR_OP_IS_INF, "f", "b", verify_same_shape},
    {MR_OP_IS_NEG_INF, "f", "b", verify_same_shape},
    {MR_OP_IS_POS_INF, "f", "b", verify_same_shape},
    {MR_OP_REAL, "c", "f", verify_real_part},
    {MR_OP_REDUCE_PRECISION, "F", "F", verify_reduce_precision, "exponent_bits mantissa_bits"},
    {MR_OP_SELECT, "btt", "t", verify_select},
    {MR_OP_UNIFORM_DEQUANTIZE, "p", "f", verify_quantizing},
    {MR_OP_UNIFORM_QUANTIZE, "p", "p", verify_quantizing},
    UNARY(ACOS, "c"),
    UNARY(ACOSH, "c"),
    UNARY(ASIN, "c"),
    UNARY(ASINH, "c"),
    UNARY(ASIN_ACOS_KERNEL, "z"),
    UNARY(ATAN, "c"),
    UNARY(ATANH, "c"),
    UNARY(BESSEL_I1E, "f"),
    UNARY(CBRT, "C"),
    UNARY(CEIL, "F"),
    UNARY(CHLO_TAN, "c"),
    UNARY(CONJ, "c"),
    UNARY(COSH, "c"),
    UNARY(COSINE, "C"),
    UNARY(COUNT_LEADING_ZEROS, "i"),
    UNARY(DIGAMMA, "f"),
    UNARY(ERF, "f"),
    UNARY(ERFC, "f"),
    UNARY(ERF_INV, "f"),
    UNARY(EXP2, "C"),
    UNARY(EXPONENTIAL, "C"),
    UNARY(EXPONENTIAL_MINUS_ONE, "C"),
    UNARY(FLOOR, "F"),
    UNARY(LGAMMA, "f"),
    UNARY(LOG, "C"),
    UNARY(LOG2, "C"),
    UNARY(LOGISTIC, "C"),
    UNARY(LOG_PLUS_ONE, "C"),
    UNARY(NEGATE, "N"),
    UNARY(NOT, "l"),
    UNARY(POPCNT, "i"),
    UNARY(ROUND_NEAREST_AFZ, "F"),
    UNARY(ROUND_NEAREST_EVEN, "F"),
    UNARY(RSQRT, "C"),
    UNARY(SIGN, "S"),
    UNARY(SINE, "C"),
    UNARY(SINH, "c"),
    UNARY(SQRT, "C"),
    UNARY(SQUARE, "n"),
    UNARY(TAN, "C"),
    UNARY(TANH, "C"),
    BINARY(AND, "l"),
    BINARY(ATAN2, "C"),
    BINARY(DIVIDE, "N"),
    BINARY(MAXIMUM, "t"),
    BINARY(MINIMUM, "t"),
    BINARY(MULHI, "i"),
    BINARY(MULTIPLY, "t"),
    BINARY(NEXT_AFTER, "f"),
    BINARY(OR, "l"),
    BINARY(POLYGAMMA, "f"),
    BINARY(POWER, "N"),
    BINARY(REMAINDER, "N"),
    BINARY(SHIFT_LEFT, "i"),
    BINARY(SHIFT_RIGHT_ARITHMETIC, "i"),
    BINARY(SHIFT_RIGHT_LOGICAL, "i"),
    BINARY(SUBTRACT, "N"),
    BINARY(XOR, "l"),
    BINARY(ZETA, "f"),
    {0},
};
