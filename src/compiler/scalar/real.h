// Elementwise ops on floats.
#ifndef MESHRUN_COMPILER_SCALAR_REAL_H
#define MESHRUN_COMPILER_SCALAR_REAL_H

#include "compiler/scalar/term.h"
#include "ir/opcode.h"

// Operands and result are in the working form of `type`. A unary op ignores `y`.
mr_term mr_real_apply(mr_opcode opcode, mr_element_type type, mr_term x, mr_term y);

// A signed integer that sorts as IEEE's total order does.
mr_term mr_total_order_rank(mr_term x);

#endif
