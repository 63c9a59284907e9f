// Elementwise ops on booleans and integers.
#ifndef MESHRUN_COMPILER_SCALAR_INTEGER_H
#define MESHRUN_COMPILER_SCALAR_INTEGER_H

#include "compiler/scalar/term.h"
#include "ir/opcode.h"

// Operands and result are in the working form of `type`. A unary op ignores `y`.
mr_term mr_integer_apply(mr_opcode opcode, mr_element_type type, mr_term x, mr_term y);

#endif
