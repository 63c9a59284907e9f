#include "compiler/scalar/term.h"

// Longer polynomials run as two interleaved chains, which halves their latency.
enum { LONGEST_CHAIN = 10 };

mr_argument mr_term_argument(mr_term term) {
  return (mr_argument){.term = term};
}

mr_argument mr_real_argument(double value) {
  return (mr_argument){.real = value};
}

mr_argument mr_integer_argument(int64_t value) {
  return (mr_argument){.real = (double)value, .integer = value};
}

mr_term mr_term_like(mr_term model, mr_argument value) {
  if (value.term.node) return value.term;
  mr_element_type type = type_of(model);
  if (mr_is_float(type)) return (mr_term){model.graph, mr_node_real(model.graph, type, value.real)};
  return (mr_term){model.graph, mr_node_integer(model.graph, type, value.integer)};
}

static mr_term first_term(mr_argument a, mr_argument b) {
  return a.term.node ? a.term : b.term;
}

mr_term mr_term_unary(mr_node_kind kind, mr_term operand) {
  return (mr_term){operand.graph, mr_node_unary(operand.graph, kind, operand.node)};
}

mr_term mr_term_binary(mr_node_kind kind, mr_argument left, mr_argument right) {
  mr_term model = first_term(left, right);
  mr_node *a = mr_term_like(model, left).node;
  mr_node *b = mr_term_like(model, right).node;
  return (mr_term){model.graph, mr_node_binary(model.graph, kind, a, b)};
}

mr_term mr_term_multiply_add(mr_node_kind kind, mr_argument a, mr_argument b, mr_argument c) {
  mr_term model = first_term(a, b);
  mr_node *left = mr_term_like(model, a).node;
  mr_node *right = mr_term_like(model, b).node;
  mr_node *addend = mr_term_like(model, c).node;
  return (mr_term){model.graph, mr_node_ternary(model.graph, kind, left, right, addend)};
}

mr_term mr_term_choose(mr_term condition, mr_argument if_true, mr_argument if_false) {
  mr_term model = first_term(if_true, if_false);
  mr_node *a = mr_term_like(model, if_true).node;
  mr_node *b = mr_term_like(model, if_false).node;
  return (mr_term){model.graph, mr_node_ternary(model.graph, MR_NODE_SELECT, condition.node, a, b)};
}

mr_term mr_term_convert(mr_term x, mr_element_type type) {
  return type_of(x) == type ? x : (mr_term){x.graph, mr_node_convert(x.graph, x.node, type)};
}

mr_term mr_term_bitcast(mr_term x, mr_element_type type) {
  return type_of(x) == type ? x : (mr_term){x.graph, mr_node_bitcast(x.graph, x.node, type)};
}

mr_term mr_unsigned_bits(mr_term x) {
  return mr_term_bitcast(x, mr_element_type_of(MR_KIND_UNSIGNED, width_of(x)));
}

mr_term mr_signed_bits(mr_term x) {
  return mr_term_bitcast(x, mr_element_type_of(MR_KIND_SIGNED, width_of(x)));
}

static mr_term top_bit(mr_term bits) {
  return bit_and(bits, (uint64_t)1 << (width_of(bits) - 1));
}

mr_term mr_sign_bit(mr_term x) {
  return top_bit(mr_unsigned_bits(x));
}

mr_term mr_flip_sign(mr_term x, mr_term bits) {
  return mr_term_bitcast(bit_xor(mr_unsigned_bits(x), mr_sign_bit(bits)), type_of(x));
}

mr_term mr_term_fallback(mr_term is_rare, mr_term slow, mr_term usual) {
  return (mr_term){usual.graph, mr_node_fallback(usual.graph, is_rare.node, slow.node, usual.node)};
}

mr_term mr_call_unary(const char *name, mr_term x) {
  mr_node *operand = mr_term_convert(x, MR_F64).node;
  return mr_term_convert((mr_term){x.graph, mr_node_call(x.graph, name, 1, &operand)}, type_of(x));
}

mr_term mr_call_binary(const char *name, mr_term x, mr_term y) {
  mr_node *operands[] = {mr_term_convert(x, MR_F64).node, mr_term_convert(y, MR_F64).node};
  return mr_term_convert((mr_term){x.graph, mr_node_call(x.graph, name, 2, operands)}, type_of(x));
}

// Horner's rule over the coefficients first, first + step, and so on.
static mr_term horner(const mr_polynomial *polynomial, int first, int step, mr_term x) {
  int last = first + (polynomial->count - 1 - first) / step * step;
  mr_term total = constant_like(x, polynomial->coefficients[last]);
  for (int i = last - step; i >= first; i -= step) {
    total = multiply_add(total, x, polynomial->coefficients[i]);
  }
  return total;
}

mr_term mr_polynomial_at(const mr_polynomials *polynomials, mr_term x) {
  const mr_polynomial *polynomial = type_of(x) == MR_F32 ? &polynomials->f32 : &polynomials->f64;
  if (polynomial->centre != 0) x = subtract(x, polynomial->centre);
  if (polynomial->count <= LONGEST_CHAIN) return horner(polynomial, 0, 1, x);
  // The two lowest terms come last and alone, since their rounding errors count most.
  mr_term even = horner(polynomial, 2, 2, square(x));
  mr_term odd = horner(polynomial, 3, 2, square(x));
  mr_term upper = multiply_add(multiply_add(odd, x, even), x, polynomial->coefficients[1]);
  return multiply_add(upper, x, polynomial->coefficients[0]);
}

mr_term mr_odd_polynomial_at(const mr_polynomials *polynomials, mr_term x) {
  return multiply_add(multiply(x, square(x)), mr_polynomial_at(polynomials, square(x)), x);
}

mr_pair mr_exact_sum(mr_term a, mr_term b) {
  mr_term sum = add(a, b);
  mr_term share_of_b = subtract(sum, a);
  mr_term share_of_a = subtract(sum, share_of_b);
  return (mr_pair){sum, add(subtract(a, share_of_a), subtract(b, share_of_b))};
}

mr_pair mr_exact_product(mr_term a, mr_term b) {
  mr_term product = multiply(a, b);
  return (mr_pair){product, fused_multiply_add(a, b, negate(product))};
}
