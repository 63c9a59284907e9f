// What the elementwise ops compute on single numbers.
#ifndef MESHRUN_EVAL_OPS_ARITHMETIC_H
#define MESHRUN_EVAL_OPS_ARITHMETIC_H

#include "eval/tensor.h"
#include "ir/opcode.h"

// Operands that an op lacks are ignored. The result has yet to be wrapped or rounded to `type`.
int64_t mr_integer_arithmetic(mr_opcode opcode, mr_element_type type, int64_t a, int64_t b);
double mr_real_arithmetic(mr_opcode opcode, double a, double b);
mr_wide mr_complex_arithmetic(mr_opcode opcode, mr_wide a, mr_wide b);

// The schoolbook product, without C's recovery of infinities.
mr_wide mr_wide_multiply(mr_wide a, mr_wide b);

// An integer that orders float encodings as IEEE 754's totalOrder does.
int64_t mr_total_order_key(mr_element_type type, uint64_t bits);

#endif
