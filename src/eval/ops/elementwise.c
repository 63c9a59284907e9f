// Ops that work element by element.
#include <math.h>
#include <string.h>

#include "eval/ops/arithmetic.h"
#include "eval/ops/ops.h"

// Some operands of select and clamp are scalars.
static int64_t position_in(const mr_tensor *operand, int64_t index) {
  return operand->type->shape.count ? index : 0;
}

static mr_number operand_at(const mr_step *step, int operand, int64_t index) {
  if (operand >= step->op->operand_count) return (mr_number){0};
  return mr_tensor_get(&step->in[operand], position_in(&step->in[operand], index));
}

static mr_number apply(mr_opcode opcode, mr_element_type type, mr_number a, mr_number b) {
  if (mr_is_float(type)) return (mr_number){.real = mr_real_arithmetic(opcode, a.real, b.real)};
  if (!mr_is_complex(type)) {
    return (mr_number){.integer = mr_integer_arithmetic(opcode, type, a.integer, b.integer)};
  }
  mr_wide result = mr_complex_arithmetic(opcode, __builtin_complex(a.real, a.imaginary),
                                         __builtin_complex(b.real, b.imaginary));
  return (mr_number){.real = (double)creall(result), .imaginary = (double)cimagl(result)};
}

static void evaluate_arithmetic(const mr_step *step) {
  mr_element_type type = step->in->type->element;
  if (step->op->opcode == MR_OP_REMAINDER && mr_is_complex(type)) {
    mr_step_fail(step, MR_UNIMPLEMENTED,
                 "the specification gives it no meaning on complex numbers");
    return;
  }
  for (int64_t i = 0; i < step->out->count; i++) {
    mr_number result =
        apply(step->op->opcode, type, operand_at(step, 0, i), operand_at(step, 1, i));
    mr_tensor_set(step->out, i, result);
  }
}

static void evaluate_clamp(const mr_step *step) {
  mr_element_type type = step->out->type->element;
  for (int64_t i = 0; i < step->out->count; i++) {
    mr_number raised = apply(MR_OP_MAXIMUM, type, operand_at(step, 1, i), operand_at(step, 0, i));
    mr_tensor_set(step->out, i, apply(MR_OP_MINIMUM, type, raised, operand_at(step, 2, i)));
  }
}

static void evaluate_fma(const mr_step *step) {
  mr_element_type type = step->out->type->element;
  for (int64_t i = 0; i < step->out->count; i++) {
    mr_number a = operand_at(step, 0, i);
    mr_number b = operand_at(step, 1, i);
    mr_number sum = operand_at(step, 2, i);
    if (type == MR_F32) {
      sum.real = fmaf((float)a.real, (float)b.real, (float)sum.real);
    } else if (mr_is_float(type)) {
      sum.real = fma(a.real, b.real, sum.real);
    } else {
      sum = apply(MR_OP_ADD, type, apply(MR_OP_MULTIPLY, type, a, b), sum);
    }
    mr_tensor_set(step->out, i, sum);
  }
}

static void evaluate_select(const mr_step *step) {
  for (int64_t i = 0; i < step->out->count; i++) {
    bool condition = step->in->data[position_in(step->in, i)];
    mr_tensor_move(step->out, i, &step->in[condition ? 1 : 2], i);
  }
}

typedef enum ordering { LESS = 1, EQUAL = 2, GREATER = 4, UNORDERED = 8 } ordering;

static ordering order_reals(double a, double b) {
  if (isunordered(a, b)) return UNORDERED;
  if (a == b) return EQUAL;
  return a < b ? LESS : GREATER;
}

static ordering order_elements(const mr_step *step, int64_t index, bool is_total) {
  mr_element_type type = step->in->type->element;
  mr_number a = operand_at(step, 0, index);
  mr_number b = operand_at(step, 1, index);
  if (is_total && mr_is_float(type)) {
    a.integer = mr_total_order_key(type, mr_load_bits(type, step->in[0].data, index));
    b.integer = mr_total_order_key(type, mr_load_bits(type, step->in[1].data, index));
  } else if (mr_is_float(mr_real_type(type))) {
    return a.real == b.real ? order_reals(a.imaginary, b.imaginary) : order_reals(a.real, b.real);
  }
  if (a.integer == b.integer) return EQUAL;
  if (type == MR_U64) return (uint64_t)a.integer < (uint64_t)b.integer ? LESS : GREATER;
  return a.integer < b.integer ? LESS : GREATER;
}

static void evaluate_compare(const mr_step *step) {
  static const struct {
    const char *name;
    unsigned accepted;
  } directions[] = {{"LT", LESS},         {"GT", GREATER},         {"EQ", EQUAL},
                    {"LE", LESS | EQUAL}, {"GE", GREATER | EQUAL}, {"NE", ~(unsigned)EQUAL}};
  const char *direction = mr_get_text(step->op->attributes, "comparison_direction", "");
  size_t row = 0;
  while (row + 1 < MR_COUNT_OF(directions) && strcmp(directions[row].name, direction) != 0) row++;
  bool is_total = mr_get_text_is(step->op->attributes, "compare_type", "TOTALORDER");
  for (int64_t i = 0; i < step->out->count; i++) {
    step->out->data[i] =
        (char)((order_elements(step, i, is_total) & directions[row].accepted) != 0);
  }
}

static void evaluate_classification(const mr_step *step) {
  mr_opcode opcode = step->op->opcode;
  for (int64_t i = 0; i < step->out->count; i++) {
    double value = operand_at(step, 0, i).real;
    bool holds = opcode == MR_OP_IS_FINITE ? isfinite(value) : isinf(value);
    if (opcode == MR_OP_IS_POS_INF) holds &= value > 0;
    if (opcode == MR_OP_IS_NEG_INF) holds &= value < 0;
    step->out->data[i] = (char)holds;
  }
}

static void evaluate_complex(const mr_step *step) {
  for (int64_t i = 0; i < step->out->count; i++) {
    mr_number parts = {0, operand_at(step, 0, i).real, operand_at(step, 1, i).real};
    mr_tensor_set(step->out, i, parts);
  }
}

static void evaluate_next_after(const mr_step *step) {
  mr_element_type type = step->out->type->element;
  uint64_t sign_bit = (uint64_t)1 << (mr_traits(type)->bits - 1);
  for (int64_t i = 0; i < step->out->count; i++) {
    double from = operand_at(step, 0, i).real;
    double to = operand_at(step, 1, i).real;
    uint64_t bits = mr_load_bits(type, step->in->data, i);
    if (isunordered(from, to) || from == to) {
      bits = mr_float_encode(type, from == to ? to : NAN);
    } else if (from == 0) {
      bits = to < 0 ? sign_bit | 1 : 1;
    } else {
      bits = (from < to) == (from > 0) ? bits + 1 : bits - 1;
      if (bits == sign_bit) bits = mr_float_encode(type, -0.0);
    }
    mr_store_bits(type, step->out->data, i, bits);
  }
}

// Rounds the encoding to nearest even, as XLA does, so a subnormal keeps its place in the format.
static uint64_t round_mantissa(uint64_t bits, int64_t dropped_bits) {
  if (dropped_bits <= 0) return bits;
  uint64_t last_kept = (uint64_t)1 << dropped_bits;
  return (bits + last_kept / 2 - 1 + ((bits >> dropped_bits) & 1)) & ~(last_kept - 1);
}

static void evaluate_reduce_precision(const mr_step *step) {
  mr_element_type type = step->out->type->element;
  mr_element_type working = mr_traits(type)->bits <= 8 ? MR_F32 : type;
  int64_t exponent_bits = mr_step_integer(step, "exponent_bits");
  int64_t dropped_bits = mr_traits(working)->mantissa_bits - mr_step_integer(step, "mantissa_bits");
  for (int64_t i = 0; i < step->out->count; i++) {
    double value = operand_at(step, 0, i).real;
    // Without a mantissa there is no NaN, and infinity has its place.
    if (isnan(value) && mr_step_integer(step, "mantissa_bits") == 0) value = INFINITY;
    if (isfinite(value)) {
      value =
          mr_float_decode(working, round_mantissa(mr_float_encode(working, value), dropped_bits));
    }
    if (exponent_bits < mr_traits(working)->exponent_bits) {
      int bias = (1 << (exponent_bits - 1)) - 1;
      if (fabs(value) >= ldexp(1, bias + 1)) value = copysign(INFINITY, value);
      if (fabs(value) < ldexp(1, 1 - bias)) value = copysign(0, value);
    }
    mr_tensor_set(step->out, i, (mr_number){.real = value});
  }
}

void mr_evaluate_conversion(const mr_step *step) {
  for (int64_t i = 0; i < step->out->count; i++) mr_tensor_move(step->out, i, step->in, i);
}

// Elements narrower than a byte take a whole one in memory, so these go bit by bit.
static void evaluate_bitcast(const mr_step *step) {
  mr_element_type from = mr_real_type(step->in->type->element);
  mr_element_type to = mr_real_type(step->out->type->element);
  int from_bits = mr_traits(from)->bits;
  int to_bits = mr_traits(to)->bits;
  if (from_bits >= 8 && to_bits >= 8) {
    mr_tensor_copy(step->out, step->in);
    return;
  }
  int64_t part_count = step->out->count * (mr_is_complex(step->out->type->element) ? 2 : 1);
  for (int64_t i = 0; i < part_count; i++) {
    uint64_t bits = 0;
    for (int bit = 0; bit < to_bits; bit++) {
      int64_t source = i * to_bits + bit;
      uint64_t word = mr_load_bits(from, step->in->data, source / from_bits);
      bits |= (word >> (source % from_bits) & 1) << bit;
    }
    mr_store_bits(to, step->out->data, i, bits);
  }
}

mr_step_function mr_elementwise_step(const mr_op *op) {
  switch (op->opcode) {
    case MR_OP_BITCAST_CONVERT:
      return evaluate_bitcast;
    case MR_OP_CLAMP:
      return evaluate_clamp;
    case MR_OP_COMPARE:
      return evaluate_compare;
    case MR_OP_COMPLEX:
      return evaluate_complex;
    case MR_OP_CONVERT:
    case MR_OP_UNIFORM_DEQUANTIZE:
    case MR_OP_UNIFORM_QUANTIZE:
      return mr_evaluate_conversion;
    case MR_OP_FMA:
      return evaluate_fma;
    case MR_OP_IS_FINITE:
    case MR_OP_IS_INF:
    case MR_OP_IS_NEG_INF:
    case MR_OP_IS_POS_INF:
      return evaluate_classification;
    case MR_OP_NEXT_AFTER:
      return evaluate_next_after;
    case MR_OP_REDUCE_PRECISION:
      return evaluate_reduce_precision;
    case MR_OP_SELECT:
      return evaluate_select;
    default:
      return mr_opcode_has_trait(op->opcode, MR_ELEMENTWISE) ? evaluate_arithmetic : NULL;
  }
}
