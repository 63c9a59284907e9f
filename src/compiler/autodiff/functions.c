// Derivatives of the smooth elementwise functions. Those on complex numbers are holomorphic.
#include <math.h>

#include "compiler/autodiff/formulas.h"
#include "compiler/autodiff/rules.h"

static mr_value *one_minus(const mr_builder *builder, mr_value *x) {
  return subtract(builder, mr_build_like(builder, x, 1), x);
}

// As a product, which stays accurate near 1.
static mr_value *one_minus_square(const mr_builder *builder, mr_value *x) {
  return multiply(builder, one_minus(builder, x), offset(builder, x, 1));
}

static mr_value *inverse_root(const mr_builder *builder, mr_value *x) {
  return mr_build_unary(builder, MR_OP_RSQRT, x);
}

static mr_value *bell(const mr_builder *builder, mr_value *x) {
  return mr_build_unary(builder, MR_OP_EXPONENTIAL, negate(builder, square(builder, x)));
}

// I0(x) exp(-x) for x >= 0, for which there is no op: its power series, and past a bound its
// asymptotic one. Each is summed from its last term, as 1 + r1 (1 + r2 (...)).
static mr_value *scaled_bessel_i0(const mr_builder *builder, mr_value *x) {
  enum { BOUND = 20, NEAR_TERMS = 36, FAR_TERMS = 24 };
  mr_value *is_far = compare_to(builder, x, "GT", BOUND);
  mr_value *near = replace_where(builder, is_far, x, BOUND);
  mr_value *quarter_square = scale(builder, square(builder, near), 0.25);
  mr_value *near_sum = mr_build_like(builder, x, 1);
  for (int k = NEAR_TERMS; k > 0; k--) {
    mr_value *ratio = scale(builder, quarter_square, 1.0 / (k * k));
    near_sum = offset(builder, multiply(builder, ratio, near_sum), 1);
  }
  mr_value *far = mr_build_select(builder, is_far, x, mr_build_like(builder, x, BOUND));
  mr_value *inverse = divide(builder, mr_build_like(builder, x, 1), far);
  mr_value *far_sum = mr_build_like(builder, x, 1);
  for (int k = FAR_TERMS; k > 0; k--) {
    mr_value *ratio = scale(builder, inverse, (2 * k - 1) * (2 * k - 1) / (8.0 * k));
    far_sum = offset(builder, multiply(builder, ratio, far_sum), 1);
  }
  mr_value *decay = mr_build_unary(builder, MR_OP_EXPONENTIAL, negate(builder, near));
  mr_value *spread = inverse_root(builder, scale(builder, far, 2 * M_PI));
  return mr_build_select(builder, is_far, multiply(builder, far_sum, spread),
                         multiply(builder, near_sum, decay));
}

// The function is odd, and I1(x) / x tends to 1/2.
static mr_value *scaled_bessel_i1_slope(const mr_builder *builder, mr_value *narrow) {
  mr_element_type element = narrow->type->element == MR_F64 ? MR_F64 : MR_F32;
  mr_value *x = mr_build_unary(builder, MR_OP_ABS, mr_build_convert(builder, narrow, element));
  mr_value *is_tiny = compare_to(builder, x, "LT", element == MR_F64 ? 0x1p-52 : 0x1p-23);
  x = replace_where(builder, is_tiny, x, 1);
  mr_value *y = mr_build_unary(builder, MR_OP_BESSEL_I1E, x);
  mr_value *slope =
      subtract(builder, scaled_bessel_i0(builder, x), add(builder, y, divide(builder, y, x)));
  return convert_like(builder, replace_where(builder, is_tiny, slope, 0.5), narrow);
}

// The slope at the last operand, `x`, where the result is `y`. NULL if the next function has it.
static mr_value *slope_of(const mr_builder *builder, const mr_op *op, mr_value *x, mr_value *y) {
  mr_value *order = op->operands[0];
  switch (op->opcode) {
    case MR_OP_ACOS:
      return negate(builder, inverse_root(builder, one_minus_square(builder, x)));
    case MR_OP_ACOSH:
      return multiply(builder, inverse_root(builder, offset(builder, x, -1)),
                      inverse_root(builder, offset(builder, x, 1)));
    case MR_OP_ASIN:
      return inverse_root(builder, one_minus_square(builder, x));
    case MR_OP_ASINH:
      return inverse_root(builder, offset(builder, square(builder, x), 1));
    case MR_OP_BESSEL_I1E:
      return scaled_bessel_i1_slope(builder, x);
    case MR_OP_COSH:
      return mr_build_unary(builder, MR_OP_SINH, x);
    case MR_OP_COSINE:
      return negate(builder, mr_build_unary(builder, MR_OP_SINE, x));
    case MR_OP_DIGAMMA:
      return mr_build_binary(builder, MR_OP_POLYGAMMA, mr_build_like(builder, x, 1), x);
    case MR_OP_ERF:
      return scale(builder, bell(builder, x), M_2_SQRTPI);
    case MR_OP_ERFC:
      return scale(builder, bell(builder, x), -M_2_SQRTPI);
    case MR_OP_EXP2:
      return scale(builder, y, M_LN2);
    case MR_OP_EXPONENTIAL:
      return y;
    case MR_OP_EXPONENTIAL_MINUS_ONE:
      return mr_build_unary(builder, MR_OP_EXPONENTIAL, x);
    case MR_OP_LGAMMA:
      return mr_build_unary(builder, MR_OP_DIGAMMA, x);
    case MR_OP_LOGISTIC:
      return multiply(builder, y, one_minus(builder, y));
    case MR_OP_POLYGAMMA:
      return mr_build_binary(builder, MR_OP_POLYGAMMA, offset(builder, order, 1), x);
    case MR_OP_RSQRT:
      return scale(builder, divide(builder, y, x), -0.5);
    case MR_OP_SINE:
      return mr_build_unary(builder, MR_OP_COSINE, x);
    case MR_OP_SINH:
      return mr_build_unary(builder, MR_OP_COSH, x);
    case MR_OP_SQUARE:
      return add(builder, x, x);
    case MR_OP_TAN:
      return offset(builder, square(builder, y), 1);
    case MR_OP_TANH:
      return one_minus_square(builder, y);
    case MR_OP_ZETA:
      return multiply(builder, negate(builder, order),
                      mr_build_binary(builder, MR_OP_ZETA, offset(builder, order, 1), x));
    default:
      return NULL;
  }
}

static mr_value *inverse_slope_of(const mr_builder *builder, const mr_op *op, mr_value *x,
                                  mr_value *y) {
  switch (op->opcode) {
    case MR_OP_ATAN:
      return offset(builder, square(builder, x), 1);
    case MR_OP_ATANH:
      return one_minus_square(builder, x);
    case MR_OP_CBRT:
      return scale(builder, square(builder, y), 3);
    case MR_OP_ERF_INV:
      return scale(builder, bell(builder, y), M_2_SQRTPI);
    case MR_OP_LOG:
      return x;
    case MR_OP_LOG2:
      return scale(builder, x, M_LN2);
    case MR_OP_LOG_PLUS_ONE:
      return offset(builder, x, 1);
    case MR_OP_SQRT:
      return add(builder, y, y);
    default:
      return NULL;
  }
}

static mr_status forward_function(const mr_derivation *at) {
  const mr_op *op = at->op;
  int last = op->operand_count - 1;
  if (last > 0 && at->given[0]) return mr_refuse_derivative(op, " for its first operand");
  mr_value *slope = slope_of(at->builder, op, op->operands[last], op->results[0]);
  mr_value *inverse = inverse_slope_of(at->builder, op, op->operands[last], op->results[0]);
  if (!slope && !inverse) return mr_refuse_derivative(op, "");
  at->made[0] = slope ? multiply(at->builder, at->given[last], slope)
                      : divide(at->builder, at->given[last], inverse);
  return MR_OK;
}

const mr_op_derivative *mr_find_function_derivative(const mr_op *op) {
  static const mr_op_derivative rule = {.forward = forward_function};
  return mr_opcode_has_trait(op->opcode, MR_ELEMENTWISE) ? &rule : NULL;
}
