#include "compiler/scalar/scalar.h"

enum { ROUNDING_COST = 4, DIVISION_COST = 8, CALL_COST = 1000 };

// For f32. Ops that are left out take one instruction.
static const int16_t real_costs[MR_OP_COUNT] = {
    [MR_OP_ACOS] = 30,
    [MR_OP_ACOSH] = 50,
    [MR_OP_ASIN] = 30,
    [MR_OP_ASIN_ACOS_KERNEL] = 80,
    [MR_OP_ASINH] = 55,
    [MR_OP_ATAN] = 25,
    [MR_OP_ATAN2] = 35,
    [MR_OP_ATANH] = 45,
    [MR_OP_BESSEL_I1E] = 65,
    [MR_OP_CBRT] = 60,
    [MR_OP_CHLO_TAN] = 35,
    [MR_OP_CLAMP] = 2,
    [MR_OP_COSH] = 25,
    [MR_OP_COSINE] = 25,
    [MR_OP_DIGAMMA] = 75,
    [MR_OP_DIVIDE] = DIVISION_COST,
    [MR_OP_ERF] = 25,
    [MR_OP_ERF_INV] = 30,
    [MR_OP_ERFC] = 45,
    [MR_OP_EXP2] = 18,
    [MR_OP_EXPONENTIAL] = 18,
    [MR_OP_EXPONENTIAL_MINUS_ONE] = 20,
    [MR_OP_LGAMMA] = 70,
    [MR_OP_LOG] = 28,
    [MR_OP_LOG2] = 28,
    [MR_OP_LOG_PLUS_ONE] = 32,
    [MR_OP_LOGISTIC] = 22,
    [MR_OP_MAXIMUM] = 2,
    [MR_OP_MINIMUM] = 2,
    [MR_OP_NEXT_AFTER] = 20,
    [MR_OP_POLYGAMMA] = CALL_COST,
    [MR_OP_POWER] = 80,
    [MR_OP_REDUCE_PRECISION] = 10,
    [MR_OP_REMAINDER] = 18,
    [MR_OP_ROUND_NEAREST_AFZ] = 4,
    [MR_OP_RSQRT] = 2 * DIVISION_COST,
    [MR_OP_SIGN] = 4,
    [MR_OP_SINE] = 25,
    [MR_OP_SINH] = 32,
    [MR_OP_SQRT] = DIVISION_COST,
    [MR_OP_TAN] = 35,
    [MR_OP_TANH] = 24,
    [MR_OP_ZETA] = CALL_COST,
};

static int complex_cost(mr_opcode opcode) {
  switch (opcode) {
    case MR_OP_REAL:
    case MR_OP_IMAG:
      return 0;
    case MR_OP_MULTIPLY:
    case MR_OP_SQUARE:
      return 6;
    case MR_OP_ABS:
      return 25;
    default:
      return real_costs[opcode] ? 5 * real_costs[opcode] : 2;
  }
}

int mr_scalar_cost(const mr_op *op) {
  mr_element_type result = op->results[0]->type->element;
  if (op->operand_count == 0 || op->opcode == MR_OP_COMPLEX) return 0;
  if (mr_is_complex(op->operands[0]->type->element)) return complex_cost(op->opcode);
  int cost = real_costs[op->opcode] ? real_costs[op->opcode] : 1;
  // Doubles need longer polynomials.
  if (result == MR_F64 && cost > 2 * DIVISION_COST) return cost * 3 / 2;
  bool is_rounded = mr_is_float(result) && mr_working_type(result) != result;
  return is_rounded ? cost + ROUNDING_COST : cost;
}
