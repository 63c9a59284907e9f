// What each elementwise op means on each element type, as scalar expressions.
#ifndef MESHRUN_COMPILER_SCALAR_SCALAR_H
#define MESHRUN_COMPILER_SCALAR_SCALAR_H

#include "compiler/loops/node.h"
#include "ir/module.h"

// One element, held in nodes of its working type: narrow floats as their exact MR_F32 value,
// integers of under 8 bits extended to 8, and a complex number as two parts.
typedef struct mr_scalar {
  mr_element_type type;
  mr_node *parts[2];  // The second is NULL unless the type is complex.
} mr_scalar;

static inline int mr_part_count(mr_element_type type) {
  return mr_is_complex(type) ? 2 : 1;
}

// The type of the nodes that hold a part while it is worked on, and while it is in memory.
// In memory, booleans and narrow floats are unsigned integers.
mr_element_type mr_working_type(mr_element_type type);
mr_element_type mr_storage_type(mr_element_type type);

// One part, from its storage type to its working type and back. Encoding rounds if it must.
mr_node *mr_scalar_decode(mr_graph *graph, mr_element_type type, mr_node *stored);
mr_node *mr_scalar_encode(mr_graph *graph, mr_element_type type, mr_node *working);

// From an element in an array's layout.
mr_scalar mr_scalar_constant(mr_graph *graph, mr_element_type type, const void *element);

// As stablehlo.convert. To the same type, it does nothing.
mr_scalar mr_scalar_convert(mr_graph *graph, mr_scalar operand, mr_element_type type);

// Applies an op of engine form that is elementwise, or a bitcast_convert, giving a scalar of the
// op's result type, rounded to it.
//
// Floating-point operands may come in a wider type than the op declares, all in the same one:
// reductions accumulate narrow floats in MR_F32. The op then works in that type, and so does a
// result that would have had the operands' type.
mr_scalar mr_scalar_apply(mr_graph *graph, const mr_op *op, const mr_scalar *operands);

// addend + left * right, in the one type of all three, as a step of a contraction.
mr_scalar mr_scalar_multiply_add(mr_graph *graph, mr_scalar left, mr_scalar right,
                                 mr_scalar addend);

// Roughly how many instructions mr_scalar_apply takes, for deciding whether to compute twice.
int mr_scalar_cost(const mr_op *op);

#endif
