// Derivatives of the elementwise ops that are not smooth functions of one operand.
// At ties and kinks they take the values that JAX takes.
#include "compiler/autodiff/formulas.h"
#include "compiler/autodiff/rules.h"

static mr_status forward_add(const mr_derivation *at) {
  at->made[0] = add(at->builder, at->given[0], at->given[1]);
  return MR_OK;
}

static mr_status forward_subtract(const mr_derivation *at) {
  at->made[0] = subtract(at->builder, at->given[0], at->given[1]);
  return MR_OK;
}

// Also for a conversion, since a contribution is converted.
static mr_status reverse_add(const mr_derivation *at) {
  for (int i = 0; i < at->op->operand_count; i++) mr_contribute(at, i, at->given[0]);
  return MR_OK;
}

static mr_status reverse_subtract(const mr_derivation *at) {
  mr_contribute(at, 0, at->given[0]);
  mr_contribute(at, 1, negate(at->builder, at->given[0]));
  return MR_OK;
}

static mr_status reverse_negate(const mr_derivation *at) {
  mr_contribute(at, 0, negate(at->builder, at->given[0]));
  return MR_OK;
}

static mr_status reverse_multiply(const mr_derivation *at) {
  for (int side = 0; side < 2; side++) {
    if (!mr_wants(at, side)) continue;
    mr_contribute(at, side, multiply(at->builder, at->given[0], at->op->operands[!side]));
  }
  return MR_OK;
}

static mr_status forward_divide(const mr_derivation *at) {
  const mr_builder *builder = at->builder;
  mr_value *shift = multiply(builder, at->given[1], at->op->results[0]);
  at->made[0] = divide(builder, subtract(builder, at->given[0], shift), at->op->operands[1]);
  return MR_OK;
}

static mr_status reverse_divide(const mr_derivation *at) {
  if (mr_wants(at, 1)) return mr_reverse_by_transposing(at, forward_divide);
  mr_contribute(at, 0, divide(at->builder, at->given[0], at->op->operands[1]));
  return MR_OK;
}

static mr_status forward_fma(const mr_derivation *at) {
  const mr_builder *builder = at->builder;
  mr_value *left = multiply(builder, at->given[0], at->op->operands[1]);
  mr_value *right = multiply(builder, at->given[1], at->op->operands[0]);
  at->made[0] = add(builder, add(builder, left, right), at->given[2]);
  return MR_OK;
}

static mr_status forward_remainder(const mr_derivation *at) {
  const mr_builder *builder = at->builder;
  mr_value *const *operands = at->op->operands;
  mr_value *whole_part = subtract(builder, operands[0], at->op->results[0]);
  mr_value *quotient =
      mr_build_unary(builder, MR_OP_ROUND_NEAREST_EVEN, divide(builder, whole_part, operands[1]));
  at->made[0] = subtract(builder, at->given[0], multiply(builder, at->given[1], quotient));
  return MR_OK;
}

// A base of zero is left out of the logarithm, and an exponent of zero makes a constant.
static mr_status forward_power(const mr_derivation *at) {
  const mr_builder *builder = at->builder;
  mr_value *base = at->op->operands[0];
  mr_value *exponent = at->op->operands[1];
  mr_value *is_zero = compare_to(builder, base, "EQ", 0);
  mr_value *is_constant =
      mr_build_binary(builder, MR_OP_AND, is_zero, compare_to(builder, exponent, "EQ", 0));
  mr_value *safe_base = replace_where(builder, is_constant, base, 1);
  if (mr_value_constant(exponent)) safe_base = base;  // A power of 0 has been simplified away.
  mr_value *lower = mr_build_binary(builder, MR_OP_POWER, safe_base, offset(builder, exponent, -1));
  mr_value *logarithm =
      mr_build_unary(builder, MR_OP_LOG, replace_where(builder, is_zero, base, 1));
  mr_value *by_base = multiply(builder, at->given[0], multiply(builder, exponent, lower));
  mr_value *by_exponent =
      multiply(builder, at->given[1], multiply(builder, logarithm, at->op->results[0]));
  at->made[0] = add(builder, by_base, by_exponent);
  return MR_OK;
}

static mr_status forward_atan2(const mr_derivation *at) {
  const mr_builder *builder = at->builder;
  mr_value *y = at->op->operands[0];
  mr_value *x = at->op->operands[1];
  mr_value *norm = add(builder, square(builder, x), square(builder, y));
  mr_value *by_y = multiply(builder, at->given[0], divide(builder, x, norm));
  mr_value *by_x = multiply(builder, at->given[1], divide(builder, y, norm));
  at->made[0] = subtract(builder, by_y, by_x);
  return MR_OK;
}

// Operands that tie get half each.
static mr_status forward_extremum(const mr_derivation *at) {
  const mr_builder *builder = at->builder;
  mr_value *const *operands = at->op->operands;
  mr_value *result = at->op->results[0];
  mr_value *is_tied = mr_build_compare(builder, "EQ", operands[0], operands[1]);
  mr_value *share = replace_where(builder, is_tied, mr_build_like(builder, result, 1), 0.5);
  for (int side = 0; side < 2; side++) {
    mr_value *wins = mr_build_compare(builder, "EQ", operands[side], result);
    mr_value *term = multiply(builder, at->given[side], only_where(builder, wins, share));
    at->made[0] = add(builder, at->made[0], term);
  }
  return MR_OK;
}

// A bound may be a scalar.
static mr_value *spread(const mr_derivation *at, mr_value *bound) {
  if (!bound || mr_rank(bound) > 0) return bound;
  return mr_build_filled(at->builder, bound, mr_shape(at->op->results[0]));
}

// On a bound itself, nothing has a derivative.
static mr_status forward_clamp(const mr_derivation *at) {
  const mr_builder *builder = at->builder;
  mr_value *low = spread(at, at->op->operands[0]);
  mr_value *value = at->op->operands[1];
  mr_value *high = spread(at, at->op->operands[2]);
  mr_value *raised = mr_build_binary(builder, MR_OP_MAXIMUM, low, value);
  mr_value *has_room = mr_build_compare(builder, "LT", raised, high);
  mr_value *decides[] = {
      mr_build_binary(builder, MR_OP_AND, mr_build_compare(builder, "GT", low, value), has_room),
      mr_build_binary(builder, MR_OP_AND, mr_build_compare(builder, "GT", value, low), has_room),
      mr_build_compare(builder, "GT", raised, high)};
  for (int i = 0; i < 3; i++) {
    mr_value *term = only_where(builder, decides[i], spread(at, at->given[i]));
    at->made[0] = add(builder, at->made[0], term);
  }
  return MR_OK;
}

static mr_status reverse_select(const mr_derivation *at) {
  mr_value *condition = at->op->operands[0];
  mr_contribute_where(at, 1, condition, at->given[0]);
  mr_contribute_where(at, 2, mr_build_unary(at->builder, MR_OP_NOT, condition), at->given[0]);
  return MR_OK;
}

// The magnitude of a complex value as a divisor: complex, and 1 in place of 0.
static mr_value *safe_magnitude(const mr_builder *builder, mr_value *value) {
  mr_value *magnitude = mr_build_unary(builder, MR_OP_ABS, value);
  magnitude = replace_where(builder, compare_to(builder, magnitude, "EQ", 0), magnitude, 1);
  return convert_like(builder, magnitude, value);
}

static mr_status forward_abs(const mr_derivation *at) {
  const mr_builder *builder = at->builder;
  mr_value *value = at->op->operands[0];
  mr_value *tangent = at->given[0];
  if (mr_is_complex(value->type->element)) {
    mr_value *turn = divide(builder, conjugate(builder, value), safe_magnitude(builder, value));
    at->made[0] = mr_build_unary(builder, MR_OP_REAL, multiply(builder, tangent, turn));
  } else {
    mr_value *is_kept = compare_to(builder, value, "GE", 0);
    at->made[0] = mr_build_select(builder, is_kept, tangent, negate(builder, tangent));
  }
  return MR_OK;
}

// The sign of a complex number turns with its angle.
static mr_status forward_sign(const mr_derivation *at) {
  const mr_builder *builder = at->builder;
  mr_value *sign = at->op->results[0];
  mr_value *turn =
      divide(builder, conjugate(builder, sign), safe_magnitude(builder, at->op->operands[0]));
  mr_value *angle = mr_build_unary(builder, MR_OP_IMAG, multiply(builder, at->given[0], turn));
  mr_value *rotation =
      mr_build_binary(builder, MR_OP_COMPLEX, mr_build_like(builder, angle, 0), angle);
  at->made[0] = multiply(builder, sign, rotation);
  return MR_OK;
}

static mr_status reverse_complex(const mr_derivation *at) {
  const mr_builder *builder = at->builder;
  mr_contribute(at, 0, at->given[0]);
  mr_contribute(at, 1, negate(builder, mr_build_unary(builder, MR_OP_IMAG, at->given[0])));
  return MR_OK;
}

static mr_status reverse_imag(const mr_derivation *at) {
  const mr_builder *builder = at->builder;
  if (!mr_is_complex(at->op->operands[0]->type->element)) return MR_OK;
  mr_value *zero = mr_build_like(builder, at->given[0], 0);
  mr_contribute(at, 0,
                mr_build_binary(builder, MR_OP_COMPLEX, zero, negate(builder, at->given[0])));
  return MR_OK;
}

static mr_status reverse_symmetric(const mr_derivation *at) {
  mr_contribute(at, 0, mr_build_again(at->builder, at->op, at->given)->results[0]);
  return MR_OK;
}

static mr_status forward_first(const mr_derivation *at) {
  at->made[0] = at->given[0];
  return MR_OK;
}

const mr_op_derivative mr_arithmetic_derivatives[] = {
    {MR_OP_ADD, forward_add, reverse_add},
    {MR_OP_SUBTRACT, forward_subtract, reverse_subtract},
    {MR_OP_NEGATE, mr_forward_linear, reverse_negate},
    {MR_OP_MULTIPLY, mr_forward_bilinear, reverse_multiply},
    {MR_OP_DIVIDE, forward_divide, reverse_divide},
    {MR_OP_SELECT, mr_forward_linear, reverse_select},
    {MR_OP_CONVERT, mr_forward_linear, reverse_add},
    {MR_OP_REDUCE_PRECISION, mr_forward_linear, reverse_symmetric},
    {MR_OP_COMPLEX, mr_forward_linear, reverse_complex},
    {MR_OP_REAL, mr_forward_linear, reverse_add},
    {MR_OP_IMAG, mr_forward_linear, reverse_imag},
    {MR_OP_CONJ, mr_forward_linear, reverse_symmetric},
    {MR_OP_FMA, forward_fma},
    {MR_OP_REMAINDER, forward_remainder},
    {MR_OP_POWER, forward_power},
    {MR_OP_ATAN2, forward_atan2},
    {MR_OP_MAXIMUM, forward_extremum},
    {MR_OP_MINIMUM, forward_extremum},
    {MR_OP_CLAMP, forward_clamp},
    {MR_OP_ABS, forward_abs},
    {MR_OP_SIGN, forward_sign},
    {MR_OP_NEXT_AFTER, forward_first},
    {0},
};
