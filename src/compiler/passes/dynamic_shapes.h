// The two steps that refine_shapes.c takes on an op whose operands have become static.
#ifndef MESHRUN_COMPILER_PASSES_DYNAMIC_SHAPES_H
#define MESHRUN_COMPILER_PASSES_DYNAMIC_SHAPES_H

#include "compiler/passes/build.h"

// Fills in the dynamic sizes of `value`. An error if `shape` contradicts the others.
mr_status mr_refine_value(mr_module *module, const mr_op *op, mr_value *value, mr_integers shape);

// The elements of a constant integer tensor of at most 2 * MR_MAX_RANK.
bool mr_match_integers(const mr_value *value, mr_axes *out_list);

// Turns an op that takes sizes as operands into its static form, in place, if they are known.
mr_status mr_make_op_static(const mr_builder *builder, mr_op *op);

// Gives the op's results the shapes that follow from its operands, for the ops that it knows.
mr_status mr_infer_shapes(mr_module *module, mr_op *op);

#endif
