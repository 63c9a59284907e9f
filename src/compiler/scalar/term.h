// A notation for formulas over nodes, private to this folder.
//
// A term is a node with its graph. Wherever a macro below takes several terms, all but one may be
// plain numbers, which take the type of the others: `multiply_add(x, 2, 0.5)`.
#ifndef MESHRUN_COMPILER_SCALAR_TERM_H
#define MESHRUN_COMPILER_SCALAR_TERM_H

#include <math.h>

#include "compiler/loops/node.h"

typedef struct mr_term {
  mr_graph *graph;
  mr_node *node;
} mr_term;

// A term, or a number that has no type yet.
typedef struct mr_argument {
  mr_term term;
  double real;
  int64_t integer;
} mr_argument;

// The unevaluated sum of two floats, for twice the precision.
typedef struct mr_pair {
  mr_term high;
  mr_term low;
} mr_pair;

// In powers of (x - centre), lowest first.
typedef struct mr_polynomial {
  double centre;
  int count;
  const double *coefficients;
} mr_polynomial;

typedef struct mr_polynomials {
  mr_polynomial f32;
  mr_polynomial f64;
} mr_polynomials;

mr_argument mr_term_argument(mr_term term);
mr_argument mr_real_argument(double value);
mr_argument mr_integer_argument(int64_t value);
#define MR_ARGUMENT(value)             \
  _Generic((value), mr_term            \
           : mr_term_argument, double  \
           : mr_real_argument, float   \
           : mr_real_argument, default \
           : mr_integer_argument)(value)

mr_term mr_term_unary(mr_node_kind kind, mr_term operand);
mr_term mr_term_binary(mr_node_kind kind, mr_argument left, mr_argument right);
mr_term mr_term_multiply_add(mr_node_kind kind, mr_argument a, mr_argument b, mr_argument c);
mr_term mr_term_choose(mr_term condition, mr_argument if_true, mr_argument if_false);
mr_term mr_term_like(mr_term model, mr_argument value);

#define MR_BINARY(kind, a, b) mr_term_binary(MR_NODE_##kind, MR_ARGUMENT(a), MR_ARGUMENT(b))
#define add(a, b) MR_BINARY(ADD, a, b)
#define subtract(a, b) MR_BINARY(SUBTRACT, a, b)
#define multiply(a, b) MR_BINARY(MULTIPLY, a, b)
#define divide(a, b) MR_BINARY(DIVIDE, a, b)
#define lesser(a, b) MR_BINARY(MINIMUM, a, b)   // Gives `b` where either is NaN.
#define greater(a, b) MR_BINARY(MAXIMUM, a, b)  // Likewise.
#define bit_and(a, b) MR_BINARY(AND, a, b)
#define bit_or(a, b) MR_BINARY(OR, a, b)
#define bit_xor(a, b) MR_BINARY(XOR, a, b)
#define shift_left(a, b) MR_BINARY(SHIFT_LEFT, a, b)
#define shift_right(a, b) MR_BINARY(SHIFT_RIGHT, a, b)
#define is_equal(a, b) MR_BINARY(EQUAL, a, b)
#define is_unequal(a, b) MR_BINARY(NOT_EQUAL, a, b)
#define is_less(a, b) MR_BINARY(LESS, a, b)
#define is_at_most(a, b) MR_BINARY(LESS_EQUAL, a, b)
#define is_greater(a, b) MR_BINARY(LESS, b, a)
#define is_at_least(a, b) MR_BINARY(LESS_EQUAL, b, a)
#define copy_sign(a, b) MR_BINARY(COPY_SIGN, a, b)
#define choose(condition, a, b) mr_term_choose(condition, MR_ARGUMENT(a), MR_ARGUMENT(b))
#define constant_like(model, value) mr_term_like(model, MR_ARGUMENT(value))

// The second is for formulas that depend on a single rounding.
#define multiply_add(a, b, c) \
  mr_term_multiply_add(MR_NODE_MULTIPLY_ADD, MR_ARGUMENT(a), MR_ARGUMENT(b), MR_ARGUMENT(c))
#define fused_multiply_add(a, b, c) \
  mr_term_multiply_add(MR_NODE_FMA, MR_ARGUMENT(a), MR_ARGUMENT(b), MR_ARGUMENT(c))

static inline mr_element_type type_of(mr_term x) {
  return x.node->type;
}

static inline int width_of(mr_term x) {
  return mr_traits(type_of(x))->bits;
}

static inline int mantissa_bits_of(mr_term x) {
  return mr_traits(type_of(x))->mantissa_bits;
}

static inline int exponent_bias_of(mr_term x) {
  return mr_traits(type_of(x))->exponent_bias;
}

// Picks a number by the precision of `x`.
static inline double by_precision(mr_term x, double for_f32, double for_f64) {
  return type_of(x) == MR_F32 ? for_f32 : for_f64;
}

static inline mr_term negate(mr_term x) {
  return mr_term_unary(MR_NODE_NEGATE, x);
}

static inline mr_term absolute(mr_term x) {
  return mr_term_unary(MR_NODE_ABS, x);
}

static inline mr_term square_root(mr_term x) {
  return mr_term_unary(MR_NODE_SQRT, x);
}

static inline mr_term round_even(mr_term x) {
  return mr_term_unary(MR_NODE_ROUND_EVEN, x);
}

static inline mr_term square(mr_term x) {
  return multiply(x, x);
}

static inline mr_term is_not(mr_term condition) {
  return bit_xor(condition, 1);
}

static inline mr_term is_nan(mr_term x) {
  return is_unequal(x, x);
}

static inline mr_term is_infinite(mr_term x) {
  return is_equal(absolute(x), INFINITY);
}

static inline mr_term is_finite(mr_term x) {
  return is_less(absolute(x), INFINITY);
}

// A NaN stays one.
static inline mr_term clamp(mr_term x, double least, double greatest) {
  return lesser(greatest, greater(least, x));
}

mr_term mr_term_convert(mr_term x, mr_element_type type);
mr_term mr_term_bitcast(mr_term x, mr_element_type type);

// The bits of `x` as an integer of its width.
mr_term mr_unsigned_bits(mr_term x);
mr_term mr_signed_bits(mr_term x);

// The sign bit of a float in its place, and `x` negated where the top bit of `bits` is set.
mr_term mr_sign_bit(mr_term x);
mr_term mr_flip_sign(mr_term x, mr_term bits);

// See mr_node_fallback.
mr_term mr_term_fallback(mr_term is_rare, mr_term slow, mr_term usual);

// Call a function of kernels/math_functions.h, and round its result to the type of `x`.
mr_term mr_call_unary(const char *name, mr_term x);
mr_term mr_call_binary(const char *name, mr_term x, mr_term y);

mr_term mr_polynomial_at(const mr_polynomials *polynomials, mr_term x);

// x + x^3 P(x^2).
mr_term mr_odd_polynomial_at(const mr_polynomials *polynomials, mr_term x);

// Without error, unless they overflow or underflow.
mr_pair mr_exact_sum(mr_term a, mr_term b);
mr_pair mr_exact_product(mr_term a, mr_term b);

#endif
