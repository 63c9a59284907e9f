// The evaluator's families of ops. Each gives the function for an op, or NULL if it is another's.
#ifndef MESHRUN_EVAL_OPS_OPS_H
#define MESHRUN_EVAL_OPS_OPS_H

#include "eval/routine.h"

mr_step_function mr_batch_norm_step(const mr_op *op);
mr_step_function mr_control_step(const mr_op *op);
mr_step_function mr_elementwise_step(const mr_op *op);
mr_step_function mr_indexing_step(const mr_op *op);
mr_step_function mr_movement_step(const mr_op *op);
mr_step_function mr_numerical_step(const mr_op *op);
mr_step_function mr_product_step(const mr_op *op);
mr_step_function mr_random_step(const mr_op *op);
mr_step_function mr_reduction_step(const mr_op *op);
mr_step_function mr_sorting_step(const mr_op *op);

// Converts, quantizes or dequantizes the first operand into the first result.
void mr_evaluate_conversion(const mr_step *step);

// Runs the body for each index of a tensor in row-major order, with its flat position.
#define MR_FOR_EACH_INDEX(index, flat, tensor)                             \
  for (int64_t index[MR_MAX_RANK] = {0}, flat = 0; flat < (tensor)->count; \
       flat++, mr_next_index((tensor)->type->shape, index))

#endif
