// Ops that can compute a part of their results, along one axis, from parts of their operands.
#ifndef MESHRUN_COMPILER_PASSES_PARTS_H
#define MESHRUN_COMPILER_PASSES_PARTS_H

#include "compiler/passes/build.h"

// In place of an axis: the value is not divided.
#define MR_WHOLE (-1)

#define MR_MOST_DIVIDED_OPERANDS 16

// The axes along which an op's values are divided, all in the same proportions. Only a reshape
// relates axes of different sizes.
typedef struct mr_division {
  int result_axis;  // With MR_WHOLE, each part gives a partial result, which is yet to be combined.
  int operand_axes[MR_MOST_DIVIDED_OPERANDS];
} mr_division;

// Each is false if the op cannot be divided there. Only the second finds partial results.
bool mr_divide_by_result(const mr_op *op, int axis, mr_division *out_division);
bool mr_divide_by_operand(const mr_op *op, int operand, int axis, mr_division *out_division);

// The op that combines the partial results of `op`.
mr_opcode mr_partial_combiner(const mr_op *op);

// A part of each divided axis: `count` of its `total` equal units, from unit `first` on.
typedef struct mr_part {
  mr_value *first;  // An i64 scalar.
  int64_t count;
  int64_t total;
} mr_part;

// A copy of `op` that computes the part, from those parts of its operands.
mr_op *mr_build_part(const mr_builder *builder, const mr_op *op, const mr_division *division,
                     mr_part part, mr_value *const *operands);

// Read and write the part of a tensor. With MR_WHOLE, the first returns the tensor.
mr_value *mr_build_read_part(const mr_builder *builder, mr_value *tensor, int axis, mr_part part);
mr_value *mr_build_write_part(const mr_builder *builder, mr_value *tensor, int axis, mr_part part,
                              mr_value *update);

#endif
