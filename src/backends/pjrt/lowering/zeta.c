#include "backends/pjrt/lowering/zeta.h"

#include <math.h>

#include "kernels/math_functions.h"

// Either the rest is negligible after these terms, or its series converges to double precision.
enum { SUMMED_TERMS = 12 };

#define APPLY(opcode, x, y) mr_build_binary(b, MR_OP_##opcode, x, y)
#define WITH(opcode, x, number) APPLY(opcode, x, mr_build_like(b, x, number))
#define IS(x, direction, number) mr_build_compare(b, direction, x, mr_build_like(b, x, number))

static mr_value *is_whole(const mr_builder *b, mr_value *x) {
  return mr_build_compare(b, "EQ", x, mr_build_unary(b, MR_OP_FLOOR, x));
}

static mr_value *is_even(const mr_builder *b, mr_value *x) {
  return is_whole(b, WITH(MULTIPLY, x, 0.5));
}

static mr_value *number_where(const mr_builder *b, mr_value *condition, double number,
                              mr_value *otherwise) {
  return mr_build_select(b, condition, mr_build_like(b, otherwise, number), otherwise);
}

// The Euler-Maclaurin formula, with its series in Horner's form.
static mr_value *tail(const mr_builder *b, mr_value *exponent, mr_value *offset) {
  mr_value *square = APPLY(MULTIPLY, offset, offset);
  mr_value *series = mr_build_like(b, offset, mr_bernoulli_ratios[MR_BERNOULLI_COUNT - 1]);
  for (int k = MR_BERNOULLI_COUNT - 2; k >= 0; k--) {
    mr_value *rise =
        APPLY(MULTIPLY, WITH(ADD, exponent, 2 * k + 1), WITH(ADD, exponent, 2 * k + 2));
    series =
        WITH(ADD, APPLY(MULTIPLY, series, APPLY(DIVIDE, rise, square)), mr_bernoulli_ratios[k]);
  }
  series = APPLY(MULTIPLY, series, APPLY(DIVIDE, exponent, square));
  mr_value *excess = WITH(SUBTRACT, exponent, 1);
  mr_value *factor =
      APPLY(ADD, APPLY(DIVIDE, mr_build_like(b, offset, 1), excess),
            APPLY(ADD, APPLY(DIVIDE, mr_build_like(b, offset, 0.5), offset), series));
  mr_value *leading = APPLY(POWER, offset, mr_build_unary(b, MR_OP_NEGATE, excess));
  return number_where(b, IS(leading, "EQ", 0), 0, APPLY(MULTIPLY, leading, factor));
}

static mr_value *zeta_of_positive(const mr_builder *b, mr_value *exponent, mr_value *offset) {
  mr_value *negated = mr_build_unary(b, MR_OP_NEGATE, exponent);
  mr_value *sum = tail(b, exponent, WITH(ADD, offset, SUMMED_TERMS));
  for (int k = SUMMED_TERMS - 1; k >= 0; k--) {
    sum = APPLY(ADD, sum, APPLY(POWER, WITH(ADD, offset, k), negated));
  }
  return sum;
}

static mr_value *zeta(const mr_builder *b, mr_value *exponent, mr_value *offset) {
  mr_value *is_positive = IS(offset, "GT", 0);
  mr_value *fraction = APPLY(SUBTRACT, offset, mr_build_unary(b, MR_OP_FLOOR, offset));
  mr_value *usual =
      zeta_of_positive(b, exponent, mr_build_select(b, is_positive, offset, fraction));

  // The terms with negative bases are the difference of two sums over positive ones.
  mr_value *nearest = APPLY(SUBTRACT, mr_build_unary(b, MR_OP_CEIL, offset), offset);
  mr_value *beyond = APPLY(SUBTRACT, mr_build_like(b, offset, 1), offset);
  mr_value *negative = APPLY(SUBTRACT, zeta_of_positive(b, exponent, nearest),
                             zeta_of_positive(b, exponent, beyond));
  mr_value *even = is_even(b, exponent);
  mr_value *reflected =
      mr_build_select(b, even, APPLY(ADD, usual, negative), APPLY(SUBTRACT, usual, negative));
  mr_value *not_a_number = mr_build_like(b, offset, NAN);
  mr_value *pole = number_where(b, even, INFINITY, not_a_number);
  reflected = mr_build_select(b, is_whole(b, offset), pole, reflected);
  reflected = mr_build_select(b, is_whole(b, exponent), reflected, not_a_number);

  mr_value *result = mr_build_select(b, is_positive, usual, reflected);
  result = mr_build_select(b, IS(exponent, "GT", 1), result, not_a_number);
  return number_where(b, IS(exponent, "EQ", 1), INFINITY, result);
}

static mr_value *polygamma(const mr_builder *b, mr_value *order, mr_value *x) {
  mr_value *next = WITH(ADD, order, 1);
  mr_value *factorial = mr_build_unary(b, MR_OP_EXPONENTIAL, mr_build_unary(b, MR_OP_LGAMMA, next));
  factorial = mr_build_unary(b, MR_OP_ROUND_NEAREST_EVEN, factorial);
  mr_value *size = APPLY(MULTIPLY, factorial, APPLY(ZETA, next, x));
  mr_value *result =
      mr_build_select(b, is_even(b, order), mr_build_unary(b, MR_OP_NEGATE, size), size);
  result = mr_build_select(b, is_whole(b, order), result, mr_build_like(b, x, NAN));
  return mr_build_select(b, IS(order, "EQ", 0), mr_build_unary(b, MR_OP_DIGAMMA, x), result);
}

mr_value *mr_build_zeta_or_polygamma(const mr_builder *builder, const mr_op *op) {
  mr_element_type element = op->results[0]->type->element;
  mr_element_type working = element == MR_F64 ? MR_F64 : MR_F32;
  mr_value *first = mr_build_convert(builder, op->operands[0], working);
  mr_value *second = mr_build_convert(builder, op->operands[1], working);
  mr_value *result = (op->opcode == MR_OP_ZETA ? zeta : polygamma)(builder, first, second);
  return mr_build_convert(builder, result, element);
}
