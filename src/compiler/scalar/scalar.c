#include "compiler/scalar/scalar.h"

#include <string.h>

#include "compiler/scalar/complex.h"
#include "compiler/scalar/conversion.h"
#include "compiler/scalar/integer.h"
#include "compiler/scalar/real.h"

static mr_term first_part(mr_graph *graph, mr_scalar scalar) {
  return (mr_term){graph, scalar.parts[0]};
}

static mr_complex both_parts(mr_graph *graph, mr_scalar scalar) {
  return (mr_complex){{graph, scalar.parts[0]}, {graph, scalar.parts[1]}};
}

static mr_scalar real_scalar(mr_element_type type, mr_term x) {
  return (mr_scalar){type, {x.node, NULL}};
}

static mr_scalar complex_scalar(mr_element_type type, mr_complex z) {
  return (mr_scalar){type, {z.real.node, z.imaginary.node}};
}

mr_node *mr_scalar_decode(mr_graph *graph, mr_element_type type, mr_node *stored) {
  return mr_element_decode(type, (mr_term){graph, stored}).node;
}

mr_node *mr_scalar_encode(mr_graph *graph, mr_element_type type, mr_node *working) {
  return mr_element_encode(type, (mr_term){graph, working}).node;
}

mr_scalar mr_scalar_constant(mr_graph *graph, mr_element_type type, const void *element) {
  mr_scalar result = {type};
  for (int part = 0; part < mr_part_count(type); part++) {
    uint64_t bits = mr_load_bits(mr_real_type(type), element, part);
    mr_node *stored = mr_node_bits(graph, mr_storage_type(type), bits);
    result.parts[part] = mr_scalar_decode(graph, type, stored);
  }
  return result;
}

mr_scalar mr_scalar_convert(mr_graph *graph, mr_scalar operand, mr_element_type type) {
  if (operand.type == type) return operand;
  mr_term real = mr_element_convert(first_part(graph, operand), mr_real_type(type));
  if (!mr_is_complex(type)) return real_scalar(type, real);
  mr_term imaginary =
      mr_is_complex(operand.type)
          ? mr_element_convert(both_parts(graph, operand).imaginary, mr_real_type(type))
          : constant_like(real, 0);
  return complex_scalar(type, (mr_complex){real, imaginary});
}

static mr_scalar bitcast(mr_graph *graph, mr_scalar operand, mr_element_type type) {
  if (operand.type == type) return operand;
  mr_term stored = mr_element_encode(operand.type, first_part(graph, operand));
  return real_scalar(type, mr_element_decode(type, mr_term_bitcast(stored, mr_storage_type(type))));
}

static mr_term compare_terms(const char *direction, mr_term x, mr_term y) {
  if (strcmp(direction, "EQ") == 0) return is_equal(x, y);
  if (strcmp(direction, "NE") == 0) return is_unequal(x, y);
  if (strcmp(direction, "LT") == 0) return is_less(x, y);
  if (strcmp(direction, "LE") == 0) return is_at_most(x, y);
  return strcmp(direction, "GT") == 0 ? is_greater(x, y) : is_at_least(x, y);
}

static mr_term compare_complex(const char *direction, mr_complex z, mr_complex w) {
  if (direction[0] == 'L') return mr_complex_precedes(z, w, direction[1] == 'E');
  if (direction[0] == 'G') return mr_complex_precedes(w, z, direction[1] == 'E');
  mr_term are_equal = bit_and(is_equal(z.real, w.real), is_equal(z.imaginary, w.imaginary));
  return direction[0] == 'E' ? are_equal : is_not(are_equal);
}

static mr_term compare(mr_graph *graph, const mr_op *op, mr_scalar left, mr_scalar right) {
  const char *direction = mr_get_text(op->attributes, "comparison_direction", "EQ");
  if (mr_is_complex(left.type)) {
    return compare_complex(direction, both_parts(graph, left), both_parts(graph, right));
  }
  mr_term x = first_part(graph, left);
  mr_term y = first_part(graph, right);
  if (left.type == MR_BOOL) {
    return compare_terms(direction, mr_term_convert(x, MR_U8), mr_term_convert(y, MR_U8));
  }
  if (mr_is_float(left.type) && mr_get_text_is(op->attributes, "compare_type", "TOTALORDER")) {
    return compare_terms(direction, mr_total_order_rank(x), mr_total_order_rank(y));
  }
  return compare_terms(direction, x, y);
}

static mr_scalar select_scalar(mr_graph *graph, const mr_scalar *operands) {
  mr_scalar result = {operands[1].type};
  for (int part = 0; part < mr_part_count(result.type); part++) {
    result.parts[part] = mr_node_ternary(graph, MR_NODE_SELECT, operands[0].parts[0],
                                         operands[1].parts[part], operands[2].parts[part]);
  }
  return result;
}

// An op that needs nothing but its opcode. A unary one ignores `right`.
static mr_scalar apply_opcode(mr_graph *graph, mr_opcode opcode, mr_scalar left, mr_scalar right) {
  mr_element_type type = left.type;
  if (mr_is_complex(type)) {
    mr_complex result = mr_complex_apply(opcode, both_parts(graph, left), both_parts(graph, right));
    bool is_real = opcode == MR_OP_ABS || opcode == MR_OP_REAL || opcode == MR_OP_IMAG;
    return is_real ? real_scalar(mr_real_type(type), result.real) : complex_scalar(type, result);
  }
  mr_term x = first_part(graph, left);
  mr_term y = first_part(graph, right);
  if (!mr_is_float(type)) return real_scalar(type, mr_integer_apply(opcode, type, x, y));
  mr_term result = mr_real_apply(opcode, type, x, y);
  return real_scalar(type_of(result) == MR_BOOL ? MR_BOOL : type, result);
}

// Rounds once. The product of narrow floats is exact in f64, and their sum is made odd there if it
// is not, which the conversion then rounds correctly.
static mr_scalar fused(mr_graph *graph, const mr_scalar *operands) {
  mr_element_type type = operands[0].type;
  if (!mr_is_float(type))
    return mr_scalar_multiply_add(graph, operands[0], operands[1], operands[2]);
  mr_term a = first_part(graph, operands[0]);
  mr_term b = first_part(graph, operands[1]);
  mr_term c = first_part(graph, operands[2]);
  if (type == type_of(a)) return real_scalar(type, fused_multiply_add(a, b, c));
  mr_term product = multiply(mr_term_convert(a, MR_F64), mr_term_convert(b, MR_F64));
  mr_pair sum = mr_exact_sum(product, mr_term_convert(c, MR_F64));
  mr_term bits = mr_unsigned_bits(sum.high);
  mr_term went_outward = shift_right(bit_xor(bits, mr_unsigned_bits(sum.low)), 63);
  mr_term odd = mr_term_bitcast(bit_or(subtract(bits, went_outward), 1), MR_F64);
  mr_term is_inexact = is_greater(absolute(sum.low), 0);
  return real_scalar(type, mr_element_convert(choose(is_inexact, odd, sum.high), type));
}

static const mr_op *product_behind(const mr_value *value) {
  const mr_op *negation = mr_value_made_by(value, MR_OP_NEGATE);
  if (negation) value = negation->operands[0];
  const mr_op *product = mr_value_made_by(value, MR_OP_MULTIPLY);
  return product ? product : mr_value_made_by(value, MR_OP_SQUARE);
}

static bool is_square(const mr_value *value) {
  const mr_op *product = mr_value_made_by(value, MR_OP_MULTIPLY);
  if (!product) return mr_value_made_by(value, MR_OP_SQUARE) != NULL;
  return product->operands[0] == product->operands[1];
}

// Whether operand `index` of a sum or difference is a product to leave unrounded. One with another
// use stays rounded, so that all see one value. So do two products that might cancel exactly.
static bool fuses_operand(const mr_op *op, const mr_scalar *operands, int index) {
  const mr_value *value = op->operands[index];
  const mr_value *other = op->operands[1 - index];
  if (operands[index].type != MR_F32 && operands[index].type != MR_F64) return false;
  if (operands[index].parts[0]->kind != MR_NODE_MULTIPLY) return false;
  if (!product_behind(value) || !mr_value_has_one_use(value)) return false;
  if (op->opcode == MR_OP_ADD && is_square(value) && is_square(other)) return true;
  return !product_behind(other) && operands[index].parts[0] != operands[1 - index].parts[0];
}

static mr_scalar add_or_subtract(mr_graph *graph, const mr_op *op, const mr_scalar *operands) {
  for (int index = 0; index < 2; index++) {
    if (!fuses_operand(op, operands, index)) continue;
    mr_node *const *factors = operands[index].parts[0]->operands;
    mr_term a = {graph, factors[0]};
    mr_term b = {graph, factors[1]};
    mr_term c = first_part(graph, operands[1 - index]);
    if (op->opcode == MR_OP_SUBTRACT && index == 0) c = negate(c);
    if (op->opcode == MR_OP_SUBTRACT && index == 1) b = negate(b);
    return real_scalar(operands[0].type, multiply_add(a, b, c));
  }
  return apply_opcode(graph, op->opcode, operands[0], operands[1]);
}

static mr_scalar reduce_precision(mr_graph *graph, const mr_op *op, mr_scalar operand) {
  int64_t exponent_bits = mr_get_integer(op->attributes, "exponent_bits", 1);
  int64_t mantissa_bits = mr_get_integer(op->attributes, "mantissa_bits", 0);
  mr_term x = first_part(graph, operand);
  return real_scalar(operand.type,
                     mr_element_reduce_precision(operand.type, x, exponent_bits, mantissa_bits));
}

// Undoes the widening of an operand, for the ops whose meaning depends on its format.
static mr_scalar as_declared(mr_graph *graph, const mr_op *op, const mr_scalar *operands,
                             int index) {
  return mr_scalar_convert(graph, operands[index], op->operands[index]->type->element);
}

mr_scalar mr_scalar_apply(mr_graph *graph, const mr_op *op, const mr_scalar *operands) {
  mr_element_type result_type = op->results[0]->type->element;
  switch (op->opcode) {
    case MR_OP_ADD:
    case MR_OP_SUBTRACT:
      return add_or_subtract(graph, op, operands);
    case MR_OP_CONVERT:
      return mr_scalar_convert(graph, operands[0], result_type);
    case MR_OP_BITCAST_CONVERT:
      return bitcast(graph, as_declared(graph, op, operands, 0), result_type);
    case MR_OP_COMPARE:
      return real_scalar(MR_BOOL, compare(graph, op, operands[0], operands[1]));
    case MR_OP_SELECT:
      return select_scalar(graph, operands);
    case MR_OP_CLAMP: {
      mr_scalar raised = apply_opcode(graph, MR_OP_MAXIMUM, operands[1], operands[0]);
      return apply_opcode(graph, MR_OP_MINIMUM, raised, operands[2]);
    }
    case MR_OP_COMPLEX:
      return (mr_scalar){result_type, {operands[0].parts[0], operands[1].parts[0]}};
    case MR_OP_FMA:
      return fused(graph, operands);
    case MR_OP_REDUCE_PRECISION:
      return reduce_precision(graph, op, operands[0]);
    case MR_OP_NEXT_AFTER: {
      mr_scalar next = apply_opcode(graph, op->opcode, as_declared(graph, op, operands, 0),
                                    as_declared(graph, op, operands, 1));
      return mr_scalar_convert(graph, next, operands[0].type);
    }
    default:
      return apply_opcode(graph, op->opcode, operands[0], operands[op->operand_count - 1]);
  }
}

mr_scalar mr_scalar_multiply_add(mr_graph *graph, mr_scalar left, mr_scalar right,
                                 mr_scalar addend) {
  mr_element_type type = left.type;
  if (mr_is_complex(type)) {
    mr_complex z = both_parts(graph, left);
    mr_complex w = both_parts(graph, right);
    mr_complex total = both_parts(graph, addend);
    // Each part of the total waits for one sum a step, and z times its conjugate stays real.
    mr_term real = multiply_add(z.real, w.real, negate(multiply(z.imaginary, w.imaginary)));
    mr_term imaginary = add(multiply(z.real, w.imaginary), multiply(z.imaginary, w.real));
    return complex_scalar(type,
                          (mr_complex){add(total.real, real), add(total.imaginary, imaginary)});
  }
  if (mr_is_float(type)) {
    mr_term total =
        multiply_add(first_part(graph, left), first_part(graph, right), first_part(graph, addend));
    return real_scalar(type, mr_element_narrow(type, total));
  }
  return apply_opcode(graph, MR_OP_ADD, addend, apply_opcode(graph, MR_OP_MULTIPLY, left, right));
}
