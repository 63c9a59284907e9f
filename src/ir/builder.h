// Making ops on static shapes. The functions infer result types and trust their arguments.
// Those that would change nothing, such as a reshape to the same shape, return their operand.
#ifndef MESHRUN_IR_BUILDER_H
#define MESHRUN_IR_BUILDER_H

#include "ir/module.h"

typedef struct mr_builder {
  mr_module *module;
  mr_block *block;
  mr_op *before;  // NULL appends to the block.
  const mr_location *location;
} mr_builder;

// Inserts before `op`, with its location.
mr_builder mr_builder_before(mr_module *module, mr_op *op);

// Adds a region with these argument types to `op`, and appends to that.
mr_builder mr_builder_in_new_region(const mr_builder *builder, mr_op *op, int argument_count,
                                    const mr_type *const *argument_types);

mr_op *mr_build_op(const mr_builder *builder, mr_opcode opcode, int operand_count,
                   mr_value *const *operands, int result_count, const mr_type *const *result_types);

// An op with one result and at most one attribute: `attribute_name` may be NULL.
mr_value *mr_build_value(const mr_builder *builder, mr_opcode opcode, int operand_count,
                         mr_value *const *operands, const mr_type *type, const char *attribute_name,
                         const mr_attribute *attribute);

// Ends a function's body or a region.
mr_op *mr_build_return(const mr_builder *builder, int count, mr_value *const *values);

// Copies the ops of `block` here, with `arguments` for its own, and gives what it returns.
void mr_build_inlined(const mr_builder *builder, const mr_block *block, mr_value *const *arguments,
                      mr_value **out_results);

mr_value *mr_build_constant(const mr_builder *builder, const mr_attribute *dense);

// Constants with all elements equal, of any element type.
mr_value *mr_build_real(const mr_builder *builder, mr_element_type element, mr_integers shape,
                        double value);
mr_value *mr_build_integer(const mr_builder *builder, mr_element_type element, mr_integers shape,
                           int64_t value);
mr_value *mr_build_like(const mr_builder *builder, const mr_value *model, double value);

mr_value *mr_build_unary(const mr_builder *builder, mr_opcode opcode, mr_value *operand);
mr_value *mr_build_binary(const mr_builder *builder, mr_opcode opcode, mr_value *left,
                          mr_value *right);

// `direction` is one of "EQ", "NE", "LT", "LE", "GT" and "GE".
mr_value *mr_build_compare(const mr_builder *builder, const char *direction, mr_value *left,
                           mr_value *right);
mr_value *mr_build_select(const mr_builder *builder, mr_value *condition, mr_value *if_true,
                          mr_value *if_false);
mr_value *mr_build_convert(const mr_builder *builder, mr_value *operand, mr_element_type element);

// To a type of the same width.
mr_value *mr_build_bitcast(const mr_builder *builder, mr_value *operand, mr_element_type element);

mr_value *mr_build_iota(const mr_builder *builder, mr_element_type element, mr_integers shape,
                        int axis);
mr_value *mr_build_broadcast(const mr_builder *builder, mr_value *operand, mr_integers shape,
                             mr_integers axes);
mr_value *mr_build_reshape(const mr_builder *builder, mr_value *operand, mr_integers shape);
mr_value *mr_build_transpose(const mr_builder *builder, mr_value *operand, mr_integers permutation);
mr_value *mr_build_reverse(const mr_builder *builder, mr_value *operand, mr_integers axes);

// These lists have an entry for each axis. `strides` and `interior` may be NULL.
mr_value *mr_build_slice(const mr_builder *builder, mr_value *operand, const int64_t *starts,
                         const int64_t *limits, const int64_t *strides);
mr_value *mr_build_pad(const mr_builder *builder, mr_value *operand, mr_value *padding_value,
                       const int64_t *low, const int64_t *high, const int64_t *interior);
mr_value *mr_build_dynamic_slice(const mr_builder *builder, mr_value *operand,
                                 mr_value *const *starts, const int64_t *sizes);
mr_value *mr_build_dynamic_update_slice(const mr_builder *builder, mr_value *operand,
                                        mr_value *update, mr_value *const *starts);

mr_value *mr_build_slice_axis(const mr_builder *builder, mr_value *operand, int axis, int64_t start,
                              int64_t limit);
mr_value *mr_build_concatenate(const mr_builder *builder, int count, mr_value *const *operands,
                               int axis);

// Gives `op` a region that applies a binary opcode to two scalars.
void mr_build_combiner(const mr_builder *builder, mr_op *op, mr_opcode combiner,
                       mr_element_type element);
mr_value *mr_build_reduce(const mr_builder *builder, mr_opcode combiner, mr_value *operand,
                          mr_value *initial, mr_integers axes);

typedef struct mr_dot_axes {
  mr_integers left_batch;
  mr_integers right_batch;
  mr_integers left_contracting;
  mr_integers right_contracting;
} mr_dot_axes;

mr_dot_axes mr_op_dot_axes(const mr_op *dot);
mr_dot_axes mr_dot_axes_from(const mr_attribute *numbers);
mr_value *mr_build_dot(const mr_builder *builder, mr_value *left, mr_value *right, mr_dot_axes axes,
                       mr_element_type element);

// See opcode.h. `parameters` is copied.
mr_op *mr_build_kernel_call(const mr_builder *builder, const char *kernel, mr_bytes parameters,
                            int operand_count, mr_value *const *operands, int result_count,
                            const mr_type *const *result_types);

#endif
