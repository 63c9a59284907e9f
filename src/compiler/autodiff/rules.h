// The derivatives of each family of ops. Each table is in the file of its name.
#ifndef MESHRUN_COMPILER_AUTODIFF_RULES_H
#define MESHRUN_COMPILER_AUTODIFF_RULES_H

#include "compiler/autodiff/sweep.h"

extern const mr_op_derivative mr_arithmetic_derivatives[];
extern const mr_op_derivative mr_branch_derivatives[];
extern const mr_op_derivative mr_collective_derivatives[];
extern const mr_op_derivative mr_convolution_derivatives[];
extern const mr_op_derivative mr_indexing_derivatives[];
extern const mr_op_derivative mr_loop_derivatives[];
extern const mr_op_derivative mr_movement_derivatives[];
extern const mr_op_derivative mr_product_derivatives[];
extern const mr_op_derivative mr_reduction_derivatives[];

// Rules for ops that are not known by their opcode alone. Each gives NULL for any other op.
const mr_op_derivative *mr_find_annotation_derivative(const mr_op *op);
const mr_op_derivative *mr_find_custom_derivative(const mr_sweep *sweep, const mr_op *op);
const mr_op_derivative *mr_find_matrix_derivative(const mr_sweep *sweep, const mr_op *op);
const mr_op_derivative *mr_find_function_derivative(const mr_op *op);
const mr_op_derivative *mr_find_manual_derivative(const mr_op *op);
const mr_op_derivative *mr_find_surrogate_derivative(const mr_op *op);

// The rule for any op, or the error that it has none.
mr_status mr_find_derivative(const mr_sweep *sweep, const mr_op *op,
                             const mr_op_derivative **out_rule);

#endif
