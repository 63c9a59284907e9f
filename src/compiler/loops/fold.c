#include "compiler/loops/fold.h"

#include <string.h>

#include "kernels/math_functions.h"

int64_t mr_node_integer_value(const mr_node *constant) {
  if (constant->type == MR_INDEX) return (int64_t)constant->bits;
  return mr_load_integer(constant->type, &constant->bits, 0);
}

double mr_node_real_value(const mr_node *constant) {
  return mr_load_real(constant->type, &constant->bits, 0);
}

static uint64_t fold_division(mr_node_kind kind, bool is_signed, int64_t a, int64_t b) {
  bool is_quotient = kind == MR_NODE_DIVIDE;
  if (b == 0) return 0;  // Only on the side of a select that is not taken.
  if (!is_signed) return is_quotient ? (uint64_t)a / (uint64_t)b : (uint64_t)a % (uint64_t)b;
  if (b == -1) return is_quotient ? -(uint64_t)a : 0;
  return (uint64_t)(is_quotient ? a / b : a % b);
}

static uint64_t fold_integers(const mr_node *node) {
  mr_element_type type = node->operands[0]->type;
  bool is_signed = mr_is_signed(type);
  int width = mr_traits(type)->bits;
  int64_t a = mr_node_integer_value(node->operands[0]);
  int64_t b = mr_node_integer_value(node->operands[node->operand_count - 1]);
  uint64_t a_bits = node->operands[0]->bits;
  uint64_t b_bits = node->operands[node->operand_count - 1]->bits;
  bool is_less = is_signed ? a < b : a_bits < b_bits;
  switch (node->kind) {
    case MR_NODE_ADD:
      return a_bits + b_bits;
    case MR_NODE_SUBTRACT:
      return a_bits - b_bits;
    case MR_NODE_MULTIPLY:
      return a_bits * b_bits;
    case MR_NODE_DIVIDE:
    case MR_NODE_REMAINDER:
      return fold_division(node->kind, is_signed, a, b);
    case MR_NODE_MULTIPLY_HIGH:
      if (is_signed) return (uint64_t)((__int128)a * b >> width);
      return (uint64_t)((unsigned __int128)a_bits * b_bits >> width);
    case MR_NODE_MINIMUM:
      return is_less ? a_bits : b_bits;
    case MR_NODE_MAXIMUM:
      return is_less ? b_bits : a_bits;
    case MR_NODE_AND:
      return a_bits & b_bits;
    case MR_NODE_OR:
      return a_bits | b_bits;
    case MR_NODE_XOR:
      return a_bits ^ b_bits;
    case MR_NODE_SHIFT_LEFT:
      return a_bits << (b_bits & 63);
    case MR_NODE_SHIFT_RIGHT:
      return is_signed ? (uint64_t)(a >> (b & 63)) : a_bits >> (b & 63);
    case MR_NODE_EQUAL:
      return a == b;
    case MR_NODE_NOT_EQUAL:
      return a != b;
    case MR_NODE_LESS:
      return is_less;
    case MR_NODE_LESS_EQUAL:
      return is_less || a == b;
    case MR_NODE_COUNT_ONES:
      return (uint64_t)__builtin_popcountll(a_bits);
    default:
      return (uint64_t)(a_bits ? __builtin_clzll(a_bits) - (64 - width) : width);
  }
}

static double fold_call(const char *name, double a, double b) {
#define CALL_UNARY(function) \
  if (strcmp(name, #function) == 0) return function(a);
#define CALL_BINARY(function) \
  if (strcmp(name, #function) == 0) return function(a, b);
  MR_UNARY_MATH_FUNCTIONS(CALL_UNARY)
  MR_BINARY_MATH_FUNCTIONS(CALL_BINARY)
  return NAN;
}

// For f32, rounding the double result of one basic operation again gives the right answer.
static double fold_arithmetic(const mr_node *node, double a, double b, double c) {
  switch (node->kind) {
    case MR_NODE_ADD:
      return a + b;
    case MR_NODE_SUBTRACT:
      return a - b;
    case MR_NODE_MULTIPLY:
      return a * b;
    case MR_NODE_DIVIDE:
      return a / b;
    case MR_NODE_SQRT:
      return sqrt(a);
    case MR_NODE_FLOOR:
      return floor(a);
    case MR_NODE_CEIL:
      return ceil(a);
    case MR_NODE_TRUNCATE:
      return trunc(a);
    case MR_NODE_ROUND_EVEN:
      return nearbyint(a);
    case MR_NODE_CALL:
      return fold_call(node->name, a, b);
    default:
      return node->type == MR_F32 ? fmaf((float)a, (float)b, (float)c) : fma(a, b, c);
  }
}

static uint64_t fold_floats(const mr_node *node) {
  double values[3] = {0};
  for (int i = 0; i < node->operand_count; i++) values[i] = mr_node_real_value(node->operands[i]);
  uint64_t a_bits = node->operands[0]->bits;
  uint64_t b_bits = node->operands[node->operand_count - 1]->bits;
  uint64_t sign = (uint64_t)1 << (mr_traits(node->operands[0]->type)->bits - 1);
  switch (node->kind) {
    case MR_NODE_MINIMUM:
      return values[0] < values[1] ? a_bits : b_bits;
    case MR_NODE_MAXIMUM:
      return values[0] > values[1] ? a_bits : b_bits;
    case MR_NODE_EQUAL:
      return values[0] == values[1];
    case MR_NODE_NOT_EQUAL:
      return values[0] != values[1];
    case MR_NODE_LESS:
      return values[0] < values[1];
    case MR_NODE_LESS_EQUAL:
      return values[0] <= values[1];
    case MR_NODE_COPY_SIGN:
      return (a_bits & ~sign) | (b_bits & sign);
    case MR_NODE_NEGATE:
      return a_bits ^ sign;
    case MR_NODE_ABS:
      return a_bits & ~sign;
    default:
      return mr_float_encode(node->type, fold_arithmetic(node, values[0], values[1], values[2]));
  }
}

static uint64_t fold_conversion(const mr_node *operand, mr_element_type type) {
  if (mr_is_float(operand->type)) {
    double value = mr_node_real_value(operand);
    if (mr_is_float(type)) return mr_float_encode(type, value);
    if (type == MR_BOOL) return value != 0;
    if (!(value >= -0x1p63 && value < 0x1p64)) return 0;
    return value < 0 ? (uint64_t)(int64_t)value : (uint64_t)value;
  }
  int64_t value = mr_node_integer_value(operand);
  bool is_unsigned = operand->type == MR_U64;
  if (type == MR_F32)
    return mr_float_encode(type, is_unsigned ? (float)operand->bits : (float)value);
  if (type == MR_F64)
    return mr_float_encode(type, is_unsigned ? (double)operand->bits : (double)value);
  return type == MR_BOOL ? value != 0 : (uint64_t)value;
}

uint64_t mr_fold(const mr_node *node) {
  const mr_node *first = node->operands[0];
  switch (node->kind) {
    case MR_NODE_CONVERT:
      return fold_conversion(first, node->type);
    case MR_NODE_BITCAST:
      return first->bits;
    case MR_NODE_HALF_TO_FLOAT:
      return mr_float_encode(MR_F32, mr_float_decode(MR_F16, first->bits));
    case MR_NODE_FLOAT_TO_HALF:
      return mr_float_encode(MR_F16, mr_node_real_value(first));
    default:
      return mr_is_float(first->type) ? fold_floats(node) : fold_integers(node);
  }
}
