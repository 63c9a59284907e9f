#include "backends/pjrt/lowering/formulas.h"

#include <string.h>

#include "compiler/passes/build.h"
#include "compiler/passes/match.h"
#include "compiler/scalar/scalar.h"

typedef struct speller {
  const mr_builder *builder;
  mr_integers shape;
  mr_value *parameters[6];  // Two parts for each of three operands.
  mr_value **values;        // By node id.
} speller;

#define APPLY(opcode, x, y) mr_build_binary(b, MR_OP_##opcode, x, y)

static const mr_opcode plain_ops[MR_NODE_KIND_COUNT] = {
    [MR_NODE_ADD] = MR_OP_ADD,
    [MR_NODE_SUBTRACT] = MR_OP_SUBTRACT,
    [MR_NODE_MULTIPLY] = MR_OP_MULTIPLY,
    [MR_NODE_DIVIDE] = MR_OP_DIVIDE,
    [MR_NODE_REMAINDER] = MR_OP_REMAINDER,
    [MR_NODE_AND] = MR_OP_AND,
    [MR_NODE_OR] = MR_OP_OR,
    [MR_NODE_XOR] = MR_OP_XOR,
    [MR_NODE_SHIFT_LEFT] = MR_OP_SHIFT_LEFT,
    [MR_NODE_NEGATE] = MR_OP_NEGATE,
    [MR_NODE_ABS] = MR_OP_ABS,
    [MR_NODE_SQRT] = MR_OP_SQRT,
    [MR_NODE_FLOOR] = MR_OP_FLOOR,
    [MR_NODE_CEIL] = MR_OP_CEIL,
    [MR_NODE_ROUND_EVEN] = MR_OP_ROUND_NEAREST_EVEN,
    [MR_NODE_COUNT_ONES] = MR_OP_POPCNT,
    [MR_NODE_LEADING_ZEROS] = MR_OP_COUNT_LEADING_ZEROS,
};

static const char *const directions[MR_NODE_KIND_COUNT] = {[MR_NODE_EQUAL] = "EQ",
                                                           [MR_NODE_NOT_EQUAL] = "NE",
                                                           [MR_NODE_LESS] = "LT",
                                                           [MR_NODE_LESS_EQUAL] = "LE"};

static mr_element_type element_of(const mr_value *x) {
  return x->type->element;
}

static mr_value *build_bits(const mr_builder *b, mr_element_type element, mr_integers shape,
                            uint64_t bits) {
  mr_arena *arena = b->module->arena;
  uint64_t *stored = MR_NEW(arena, uint64_t);
  mr_store_bits(element, stored, 0, bits);
  return mr_build_constant(
      b, mr_splat_attribute(arena, mr_tensor_type(arena, element, shape), stored));
}

static mr_value *masked_bits(const mr_builder *b, mr_value *x, uint64_t mask) {
  mr_element_type word = mr_element_type_of(MR_KIND_UNSIGNED, mr_traits(element_of(x))->bits);
  return APPLY(AND, mr_build_bitcast(b, x, word), build_bits(b, word, mr_shape(x), mask));
}

static mr_value *copy_sign(const mr_builder *b, mr_value *magnitude, mr_value *sign) {
  uint64_t sign_bit = (uint64_t)1 << (mr_traits(element_of(sign))->bits - 1);
  mr_value *bits =
      APPLY(OR, masked_bits(b, magnitude, sign_bit - 1), masked_bits(b, sign, sign_bit));
  return mr_build_bitcast(b, bits, element_of(sign));
}

// XLA would join the constants of (x + a) + b, and formulas round by just that. It does not look
// through this op, which changes nothing.
static mr_value *keep_rounding(const mr_builder *b, mr_value *x) {
  const mr_element_traits *traits = mr_traits(element_of(x));
  mr_value *kept =
      mr_build_value(b, MR_OP_REDUCE_PRECISION, 1, &x, x->type, "exponent_bits",
                     mr_integer_attribute(b->module->arena, MR_I32, traits->exponent_bits));
  mr_op_set_attribute(b->module, kept->producer, "mantissa_bits",
                      mr_integer_attribute(b->module->arena, MR_I32, traits->mantissa_bits));
  return kept;
}

static bool has_constant_operand(const mr_op *op) {
  return op && op->operand_count == 2 &&
         (mr_value_constant(op->operands[0]) || mr_value_constant(op->operands[1]));
}

static mr_value *arithmetic(const mr_builder *b, mr_opcode opcode, mr_value *x, mr_value *y) {
  if (mr_is_float(element_of(x))) {
    if (mr_value_constant(y) && has_constant_operand(x->producer)) x = keep_rounding(b, x);
    if (mr_value_constant(x) && has_constant_operand(y->producer)) y = keep_rounding(b, y);
  }
  return mr_build_binary(b, opcode, x, y);
}

static mr_value *upper_half(const mr_builder *b, mr_value *x) {
  int dropped = (mr_traits(element_of(x))->mantissa_bits + 2) / 2;
  return mr_build_bitcast(b, masked_bits(b, x, UINT64_MAX << dropped), element_of(x));
}

// Adds back what the product and the sum lose: Dekker's product and Knuth's sum.
static mr_value *fused_multiply_add(const mr_builder *b, mr_value *x, mr_value *y, mr_value *z) {
  mr_value *x_parts[2] = {upper_half(b, x)};
  mr_value *y_parts[2] = {upper_half(b, y)};
  x_parts[1] = APPLY(SUBTRACT, x, x_parts[0]);
  y_parts[1] = APPLY(SUBTRACT, y, y_parts[0]);
  // Passing through its bits keeps the product from being fused into a later sum.
  mr_value *product = APPLY(MULTIPLY, x, y);
  product = copy_sign(b, product, product);
  mr_value *lost = mr_build_unary(b, MR_OP_NEGATE, product);
  for (int i = 0; i < 4; i++)
    lost = APPLY(ADD, lost, APPLY(MULTIPLY, x_parts[i / 2], y_parts[i % 2]));
  mr_value *sum = keep_rounding(b, APPLY(ADD, product, z));
  mr_value *z_share = APPLY(SUBTRACT, sum, product);
  mr_value *product_error = APPLY(SUBTRACT, product, APPLY(SUBTRACT, sum, z_share));
  lost = APPLY(ADD, lost, APPLY(ADD, product_error, APPLY(SUBTRACT, z, z_share)));
  mr_value *size = mr_build_unary(b, MR_OP_ABS, lost);
  mr_value *counts = APPLY(AND, mr_build_compare(b, "GT", size, mr_build_like(b, x, 0)),
                           mr_build_unary(b, MR_OP_IS_FINITE, size));
  return mr_build_select(b, counts, APPLY(ADD, sum, lost), sum);
}

// From the four products of the halves.
static mr_value *multiply_high(const mr_builder *b, mr_value *x, mr_value *y) {
  int half = mr_traits(element_of(x))->bits / 2;
  mr_opcode shift =
      mr_is_signed(element_of(x)) ? MR_OP_SHIFT_RIGHT_ARITHMETIC : MR_OP_SHIFT_RIGHT_LOGICAL;
  int64_t mask = ((int64_t)1 << half) - 1;
  mr_value *x_low = mr_build_with_integer(b, MR_OP_AND, x, mask);
  mr_value *y_low = mr_build_with_integer(b, MR_OP_AND, y, mask);
  mr_value *x_high = mr_build_with_integer(b, shift, x, half);
  mr_value *y_high = mr_build_with_integer(b, shift, y, half);
  mr_value *carry =
      mr_build_with_integer(b, MR_OP_SHIFT_RIGHT_LOGICAL, APPLY(MULTIPLY, x_low, y_low), half);
  mr_value *first = APPLY(ADD, APPLY(MULTIPLY, x_high, y_low), carry);
  mr_value *second =
      APPLY(ADD, APPLY(MULTIPLY, x_low, y_high), mr_build_with_integer(b, MR_OP_AND, first, mask));
  mr_value *carries = APPLY(ADD, mr_build_with_integer(b, shift, first, half),
                            mr_build_with_integer(b, shift, second, half));
  return APPLY(ADD, APPLY(MULTIPLY, x_high, y_high), carries);
}

static mr_value *call(const mr_builder *b, const char *name, mr_value *x, mr_value *y) {
  if (strcmp(name, "sin") == 0) return mr_build_unary(b, MR_OP_SINE, x);
  if (strcmp(name, "cos") == 0) return mr_build_unary(b, MR_OP_COSINE, x);
  if (strcmp(name, "tan") == 0) return APPLY(DIVIDE, call(b, "sin", x, y), call(b, "cos", x, y));
  return strcmp(name, "fmod") == 0 ? APPLY(REMAINDER, x, y) : NULL;
}

// NULL if StableHLO has no way to say it.
static mr_value *spell_kind(const speller *work, const mr_node *node, mr_value *const *operands) {
  const mr_builder *b = work->builder;
  mr_value *x = operands[0];
  mr_value *y = operands[1];
  if (directions[node->kind]) return mr_build_compare(b, directions[node->kind], x, y);
  mr_opcode opcode = plain_ops[node->kind];
  if (opcode) return y ? arithmetic(b, opcode, x, y) : mr_build_unary(b, opcode, x);
  switch (node->kind) {
    case MR_NODE_CONSTANT:
      return build_bits(b, node->type, work->shape, node->bits);
    case MR_NODE_PARAMETER:
      return work->parameters[node->bits];
    case MR_NODE_MULTIPLY_HIGH:
      return multiply_high(b, x, y);
    case MR_NODE_MINIMUM:
      return mr_build_select(b, mr_build_compare(b, "LT", x, y), x, y);
    case MR_NODE_MAXIMUM:
      return mr_build_select(b, mr_build_compare(b, "GT", x, y), x, y);
    case MR_NODE_SHIFT_RIGHT:
      return mr_is_signed(node->type) ? APPLY(SHIFT_RIGHT_ARITHMETIC, x, y)
                                      : APPLY(SHIFT_RIGHT_LOGICAL, x, y);
    case MR_NODE_COPY_SIGN:
      return copy_sign(b, x, y);
    case MR_NODE_TRUNCATE:
      return copy_sign(b, mr_build_unary(b, MR_OP_FLOOR, mr_build_unary(b, MR_OP_ABS, x)), x);
    case MR_NODE_FMA:
      return fused_multiply_add(b, x, y, operands[2]);
    case MR_NODE_MULTIPLY_ADD:
      return arithmetic(b, MR_OP_ADD, arithmetic(b, MR_OP_MULTIPLY, x, y), operands[2]);
    case MR_NODE_SELECT:
    case MR_NODE_FALLBACK:
      return mr_build_select(b, x, y, operands[2]);
    case MR_NODE_CONVERT:
      return mr_build_convert(b, x, node->type);
    case MR_NODE_BITCAST:
      return mr_build_bitcast(b, x, node->type);
    case MR_NODE_HALF_TO_FLOAT:
      return mr_build_convert(b, mr_build_bitcast(b, x, MR_F16), MR_F32);
    case MR_NODE_FLOAT_TO_HALF:
      return mr_build_bitcast(b, mr_build_convert(b, x, MR_F16), MR_U16);
    case MR_NODE_CALL:
      return call(b, node->name, x, y);
    default:
      return NULL;
  }
}

static mr_value *spell(speller *work, const mr_node *node) {
  if (work->values[node->id]) return work->values[node->id];
  mr_value *operands[3] = {0};
  for (int i = 0; i < node->operand_count && i < 3; i++) {
    operands[i] = spell(work, node->operands[i]);
    if (!operands[i]) return NULL;
  }
  return work->values[node->id] = spell_kind(work, node, operands);
}

static mr_scalar take_operand(speller *work, mr_graph *graph, int index, mr_value *operand) {
  mr_element_type element = element_of(operand);
  mr_scalar scalar = {element};
  for (int part = 0; part < mr_part_count(element); part++) {
    mr_value *value = operand;
    if (mr_is_complex(element)) {
      value = mr_build_unary(work->builder, part ? MR_OP_IMAG : MR_OP_REAL, operand);
    }
    int place = 2 * index + part;
    mr_element_type working = mr_working_type(element);
    work->parameters[place] = mr_build_convert(work->builder, value, working);
    scalar.parts[part] =
        mr_node_intern(graph, &(mr_node){MR_NODE_PARAMETER, working, .bits = (uint64_t)place});
  }
  return scalar;
}

mr_status mr_replace_with_formula(const mr_builder *builder, mr_op *op) {
  const mr_type *type = op->results[0]->type;
  mr_arena *scratch = mr_arena_create_child(builder->module->arena);
  mr_graph *graph = mr_graph_create(scratch);
  speller work = {builder, type->shape};
  mr_scalar operands[3];
  for (int i = 0; i < op->operand_count; i++) {
    operands[i] = take_operand(&work, graph, i, op->operands[i]);
  }
  mr_scalar result = mr_scalar_apply(graph, op, operands);
  work.values = MR_NEW_ARRAY(scratch, mr_value *, graph->node_count);
  mr_value *parts[2] = {spell(&work, result.parts[0])};
  parts[1] = result.parts[1] ? spell(&work, result.parts[1]) : parts[0];
  mr_arena_destroy(scratch);
  if (!parts[0] || !parts[1]) {
    return mr_op_error(op, MR_UNIMPLEMENTED, "the plugin's version of StableHLO cannot say this");
  }
  mr_value *value = mr_is_complex(type->element)
                        ? mr_build_value(builder, MR_OP_COMPLEX, 2, parts, type, NULL, NULL)
                        : mr_build_convert(builder, parts[0], type->element);
  mr_op_replace(op, &value);
  return MR_OK;
}
