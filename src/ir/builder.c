#include "ir/builder.h"

#include "ir/clone.h"

static mr_arena *arena_of(const mr_builder *builder) {
  return builder->module->arena;
}

mr_builder mr_builder_before(mr_module *module, mr_op *op) {
  return (mr_builder){module, op->block, op, op->location};
}

mr_builder mr_builder_in_new_region(const mr_builder *builder, mr_op *op, int argument_count,
                                    const mr_type *const *argument_types) {
  mr_block *region = mr_block_create(builder->module);
  for (int i = 0; i < argument_count; i++) {
    mr_block_add_argument(builder->module, region, argument_types[i]);
  }
  mr_op_add_region(builder->module, op, region);
  return (mr_builder){builder->module, region, NULL, builder->location};
}

mr_op *mr_build_op(const mr_builder *builder, mr_opcode opcode, int operand_count,
                   mr_value *const *operands, int result_count,
                   const mr_type *const *result_types) {
  mr_op *op =
      mr_op_create(builder->module, opcode, operand_count, operands, result_count, result_types);
  op->location = builder->location;
  mr_block_insert(builder->block, builder->before, op);
  return op;
}

mr_value *mr_build_value(const mr_builder *builder, mr_opcode opcode, int operand_count,
                         mr_value *const *operands, const mr_type *type, const char *attribute_name,
                         const mr_attribute *attribute) {
  mr_op *op = mr_build_op(builder, opcode, operand_count, operands, 1, &type);
  if (attribute_name) mr_op_set_attribute(builder->module, op, attribute_name, attribute);
  return op->results[0];
}

mr_op *mr_build_return(const mr_builder *builder, int count, mr_value *const *values) {
  mr_opcode opcode = builder->block->function ? MR_OP_FUNCTION_RETURN : MR_OP_RETURN;
  return mr_build_op(builder, opcode, count, values, 0, NULL);
}

void mr_build_inlined(const mr_builder *builder, const mr_block *block, mr_value *const *arguments,
                      mr_value **out_results) {
  mr_cloner cloner = {.target = builder->module,
                      .scratch = mr_arena_create_child(arena_of(builder))};
  for (int i = 0; i < block->arguments.count; i++) {
    mr_cloner_map(&cloner, block->arguments.items[i], arguments[i]);
  }
  for (const mr_op *op = block->first; op != block->last; op = op->next) {
    mr_op *copy = mr_clone_op(&cloner, op);
    if (!copy->location) copy->location = builder->location;
    mr_block_insert(builder->block, builder->before, copy);
  }
  for (int i = 0; i < block->last->operand_count; i++) {
    out_results[i] = mr_cloner_lookup(&cloner, block->last->operands[i]);
  }
  mr_arena_destroy(cloner.scratch);
}

mr_value *mr_build_constant(const mr_builder *builder, const mr_attribute *dense) {
  return mr_build_value(builder, MR_OP_CONSTANT, 0, NULL, dense->type, "value", dense);
}

// For a complex type, `bits` are those of the real part.
static mr_value *build_splat(const mr_builder *builder, mr_element_type element, mr_integers shape,
                             uint64_t bits) {
  void *data = mr_arena_allocate(arena_of(builder), 1, mr_element_type_size(element));
  mr_store_bits(mr_real_type(element), data, 0, bits);
  const mr_type *type = mr_tensor_type(arena_of(builder), element, shape);
  return mr_build_constant(builder, mr_splat_attribute(arena_of(builder), type, data));
}

mr_value *mr_build_real(const mr_builder *builder, mr_element_type element, mr_integers shape,
                        double value) {
  mr_element_type real = mr_real_type(element);
  if (!mr_is_float(real)) return mr_build_integer(builder, element, shape, (int64_t)value);
  return build_splat(builder, element, shape, mr_float_encode(real, value));
}

mr_value *mr_build_integer(const mr_builder *builder, mr_element_type element, mr_integers shape,
                           int64_t value) {
  if (mr_is_float(mr_real_type(element)))
    return mr_build_real(builder, element, shape, (double)value);
  return build_splat(builder, element, shape, element == MR_BOOL ? value != 0 : (uint64_t)value);
}

mr_value *mr_build_like(const mr_builder *builder, const mr_value *model, double value) {
  return mr_build_real(builder, model->type->element, mr_shape(model), value);
}

static const mr_type *with_element(const mr_builder *builder, const mr_value *model,
                                   mr_element_type element) {
  if (model->type->element == element) return model->type;
  return mr_type_with_element(arena_of(builder), model->type, element);
}

static const mr_type *with_shape(const mr_builder *builder, const mr_value *model,
                                 const int64_t *sizes, int rank) {
  return mr_type_with_shape(arena_of(builder), model->type, (mr_integers){sizes, rank});
}

mr_value *mr_build_unary(const mr_builder *builder, mr_opcode opcode, mr_value *operand) {
  mr_element_type element = operand->type->element;
  if (opcode == MR_OP_ABS || opcode == MR_OP_REAL || opcode == MR_OP_IMAG) {
    element = mr_real_type(element);
  } else if (opcode == MR_OP_IS_FINITE || opcode == MR_OP_IS_INF || opcode == MR_OP_IS_NEG_INF ||
             opcode == MR_OP_IS_POS_INF) {
    element = MR_BOOL;
  }
  const mr_type *type = with_element(builder, operand, element);
  return mr_build_value(builder, opcode, 1, &operand, type, NULL, NULL);
}

mr_value *mr_build_binary(const mr_builder *builder, mr_opcode opcode, mr_value *left,
                          mr_value *right) {
  mr_element_type element = left->type->element;
  if (opcode == MR_OP_COMPLEX) element = element == MR_F32 ? MR_C64 : MR_C128;
  const mr_type *type = with_element(builder, left, element);
  return mr_build_value(builder, opcode, 2, (mr_value *[]){left, right}, type, NULL, NULL);
}

mr_value *mr_build_compare(const mr_builder *builder, const char *direction, mr_value *left,
                           mr_value *right) {
  return mr_build_value(
      builder, MR_OP_COMPARE, 2, (mr_value *[]){left, right}, with_element(builder, left, MR_BOOL),
      "comparison_direction",
      mr_enum_attribute(arena_of(builder), "stablehlo.comparison_direction", direction));
}

mr_value *mr_build_select(const mr_builder *builder, mr_value *condition, mr_value *if_true,
                          mr_value *if_false) {
  mr_value *operands[] = {condition, if_true, if_false};
  return mr_build_value(builder, MR_OP_SELECT, 3, operands, if_true->type, NULL, NULL);
}

static mr_value *change_element(const mr_builder *builder, mr_opcode opcode, mr_value *operand,
                                mr_element_type element) {
  if (operand->type->element == element) return operand;
  const mr_type *type = with_element(builder, operand, element);
  return mr_build_value(builder, opcode, 1, &operand, type, NULL, NULL);
}

mr_value *mr_build_convert(const mr_builder *builder, mr_value *operand, mr_element_type element) {
  return change_element(builder, MR_OP_CONVERT, operand, element);
}

mr_value *mr_build_bitcast(const mr_builder *builder, mr_value *operand, mr_element_type element) {
  return change_element(builder, MR_OP_BITCAST_CONVERT, operand, element);
}

static const mr_attribute *list_attribute(const mr_builder *builder, const int64_t *items,
                                          int count) {
  return mr_integers_attribute(arena_of(builder), (mr_integers){items, count});
}

static void set_list(const mr_builder *builder, mr_value *value, const char *name,
                     const int64_t *items, int count) {
  mr_op_set_attribute(builder->module, value->producer, name,
                      list_attribute(builder, items, count));
}

static bool is_identity(mr_integers axes) {
  for (int i = 0; i < axes.count; i++) {
    if (axes.items[i] != i) return false;
  }
  return true;
}

mr_value *mr_build_iota(const mr_builder *builder, mr_element_type element, mr_integers shape,
                        int axis) {
  const mr_type *type = mr_tensor_type(arena_of(builder), element, shape);
  return mr_build_value(builder, MR_OP_IOTA, 0, NULL, type, "iota_dimension",
                        mr_integer_attribute(arena_of(builder), MR_I64, axis));
}

mr_value *mr_build_broadcast(const mr_builder *builder, mr_value *operand, mr_integers shape,
                             mr_integers axes) {
  if (mr_integers_equal(shape, mr_shape(operand)) && is_identity(axes)) return operand;
  const mr_type *type = with_shape(builder, operand, shape.items, shape.count);
  return mr_build_value(builder, MR_OP_BROADCAST_IN_DIM, 1, &operand, type, "broadcast_dimensions",
                        list_attribute(builder, axes.items, axes.count));
}

mr_value *mr_build_reshape(const mr_builder *builder, mr_value *operand, mr_integers shape) {
  if (mr_integers_equal(shape, mr_shape(operand))) return operand;
  const mr_type *type = with_shape(builder, operand, shape.items, shape.count);
  return mr_build_value(builder, MR_OP_RESHAPE, 1, &operand, type, NULL, NULL);
}

mr_value *mr_build_transpose(const mr_builder *builder, mr_value *operand,
                             mr_integers permutation) {
  if (is_identity(permutation)) return operand;
  int64_t sizes[MR_MAX_RANK];
  for (int i = 0; i < permutation.count; i++)
    sizes[i] = mr_dimension(operand, permutation.items[i]);
  const mr_type *type = with_shape(builder, operand, sizes, permutation.count);
  return mr_build_value(builder, MR_OP_TRANSPOSE, 1, &operand, type, "permutation",
                        list_attribute(builder, permutation.items, permutation.count));
}

mr_value *mr_build_reverse(const mr_builder *builder, mr_value *operand, mr_integers axes) {
  if (axes.count == 0) return operand;
  return mr_build_value(builder, MR_OP_REVERSE, 1, &operand, operand->type, "dimensions",
                        list_attribute(builder, axes.items, axes.count));
}

mr_value *mr_build_slice(const mr_builder *builder, mr_value *operand, const int64_t *starts,
                         const int64_t *limits, const int64_t *strides) {
  int rank = mr_rank(operand);
  int64_t steps[MR_MAX_RANK];
  int64_t sizes[MR_MAX_RANK];
  for (int i = 0; i < rank; i++) {
    steps[i] = strides ? strides[i] : 1;
    sizes[i] = mr_divide_up(limits[i] - starts[i], steps[i]);
  }
  if (mr_integers_equal((mr_integers){sizes, rank}, mr_shape(operand))) return operand;
  const mr_type *type = with_shape(builder, operand, sizes, rank);
  mr_value *slice = mr_build_value(builder, MR_OP_SLICE, 1, &operand, type, NULL, NULL);
  set_list(builder, slice, "start_indices", starts, rank);
  set_list(builder, slice, "limit_indices", limits, rank);
  set_list(builder, slice, "strides", steps, rank);
  return slice;
}

mr_value *mr_build_slice_axis(const mr_builder *builder, mr_value *operand, int axis, int64_t start,
                              int64_t limit) {
  int64_t starts[MR_MAX_RANK] = {0};
  int64_t limits[MR_MAX_RANK] = {0};
  for (int i = 0; i < mr_rank(operand); i++) limits[i] = mr_dimension(operand, i);
  starts[axis] = start;
  limits[axis] = limit;
  return mr_build_slice(builder, operand, starts, limits, NULL);
}

mr_value *mr_build_pad(const mr_builder *builder, mr_value *operand, mr_value *padding_value,
                       const int64_t *low, const int64_t *high, const int64_t *interior) {
  int rank = mr_rank(operand);
  int64_t gaps[MR_MAX_RANK];
  int64_t sizes[MR_MAX_RANK];
  bool pads = false;
  for (int i = 0; i < rank; i++) {
    int64_t size = mr_dimension(operand, i);
    gaps[i] = interior ? interior[i] : 0;
    sizes[i] = low[i] + size + mr_max(size - 1, 0) * gaps[i] + high[i];
    pads |= low[i] || high[i] || gaps[i];
  }
  if (!pads) return operand;
  mr_value *padded = mr_build_value(builder, MR_OP_PAD, 2, (mr_value *[]){operand, padding_value},
                                    with_shape(builder, operand, sizes, rank), NULL, NULL);
  set_list(builder, padded, "edge_padding_low", low, rank);
  set_list(builder, padded, "edge_padding_high", high, rank);
  set_list(builder, padded, "interior_padding", gaps, rank);
  return padded;
}

mr_value *mr_build_dynamic_slice(const mr_builder *builder, mr_value *operand,
                                 mr_value *const *starts, const int64_t *sizes) {
  int rank = mr_rank(operand);
  mr_value *operands[MR_MAX_RANK + 1] = {operand};
  for (int i = 0; i < rank; i++) operands[i + 1] = starts[i];
  return mr_build_value(builder, MR_OP_DYNAMIC_SLICE, rank + 1, operands,
                        with_shape(builder, operand, sizes, rank), "slice_sizes",
                        list_attribute(builder, sizes, rank));
}

mr_value *mr_build_dynamic_update_slice(const mr_builder *builder, mr_value *operand,
                                        mr_value *update, mr_value *const *starts) {
  int rank = mr_rank(operand);
  mr_value *operands[MR_MAX_RANK + 2] = {operand, update};
  for (int i = 0; i < rank; i++) operands[i + 2] = starts[i];
  return mr_build_value(builder, MR_OP_DYNAMIC_UPDATE_SLICE, rank + 2, operands, operand->type,
                        NULL, NULL);
}

mr_value *mr_build_concatenate(const mr_builder *builder, int count, mr_value *const *operands,
                               int axis) {
  if (count == 1) return operands[0];
  int rank = mr_rank(operands[0]);
  int64_t sizes[MR_MAX_RANK] = {0};
  for (int i = 0; i < rank; i++) sizes[i] = mr_dimension(operands[0], i);
  for (int i = 1; i < count; i++) sizes[axis] += mr_dimension(operands[i], axis);
  return mr_build_value(builder, MR_OP_CONCATENATE, count, operands,
                        with_shape(builder, operands[0], sizes, rank), "dimension",
                        mr_integer_attribute(arena_of(builder), MR_I64, axis));
}

void mr_build_combiner(const mr_builder *builder, mr_op *op, mr_opcode combiner,
                       mr_element_type element) {
  const mr_type *scalar = mr_tensor_type(arena_of(builder), element, MR_NO_INTEGERS);
  mr_builder inner = mr_builder_in_new_region(builder, op, 2, (const mr_type *[]){scalar, scalar});
  mr_value **arguments = inner.block->arguments.items;
  mr_value *combined = mr_build_binary(&inner, combiner, arguments[0], arguments[1]);
  mr_build_return(&inner, 1, &combined);
}

// Appends the sizes of the axes that are in neither list, and returns the new count.
static int append_other_sizes(const mr_value *value, mr_integers first, mr_integers second,
                              int64_t *sizes, int count) {
  for (int axis = 0; axis < mr_rank(value); axis++) {
    if (mr_integers_contain(first, axis) || mr_integers_contain(second, axis)) continue;
    sizes[count++] = mr_dimension(value, axis);
  }
  return count;
}

mr_value *mr_build_reduce(const mr_builder *builder, mr_opcode combiner, mr_value *operand,
                          mr_value *initial, mr_integers axes) {
  int64_t sizes[MR_MAX_RANK];
  int rank = append_other_sizes(operand, axes, MR_NO_INTEGERS, sizes, 0);
  mr_value *reduced = mr_build_value(builder, MR_OP_REDUCE, 2, (mr_value *[]){operand, initial},
                                     with_shape(builder, operand, sizes, rank), "dimensions",
                                     list_attribute(builder, axes.items, axes.count));
  mr_build_combiner(builder, reduced->producer, combiner, operand->type->element);
  return reduced;
}

mr_dot_axes mr_op_dot_axes(const mr_op *dot) {
  return mr_dot_axes_from(mr_get(dot->attributes, "dot_dimension_numbers"));
}

mr_dot_axes mr_dot_axes_from(const mr_attribute *numbers) {
  return (mr_dot_axes){mr_get_integers(numbers, "lhs_batching_dimensions"),
                       mr_get_integers(numbers, "rhs_batching_dimensions"),
                       mr_get_integers(numbers, "lhs_contracting_dimensions"),
                       mr_get_integers(numbers, "rhs_contracting_dimensions")};
}

mr_value *mr_build_dot(const mr_builder *builder, mr_value *left, mr_value *right, mr_dot_axes axes,
                       mr_element_type element) {
  mr_arena *arena = arena_of(builder);
  int64_t sizes[2 * MR_MAX_RANK];
  int rank = axes.left_batch.count;
  for (int i = 0; i < rank; i++) sizes[i] = mr_dimension(left, axes.left_batch.items[i]);
  rank = append_other_sizes(left, axes.left_batch, axes.left_contracting, sizes, rank);
  rank = append_other_sizes(right, axes.right_batch, axes.right_contracting, sizes, rank);
  mr_field fields[] = {
      {"lhs_batching_dimensions", mr_integers_attribute(arena, axes.left_batch)},
      {"rhs_batching_dimensions", mr_integers_attribute(arena, axes.right_batch)},
      {"lhs_contracting_dimensions", mr_integers_attribute(arena, axes.left_contracting)},
      {"rhs_contracting_dimensions", mr_integers_attribute(arena, axes.right_contracting)},
  };
  return mr_build_value(builder, MR_OP_DOT_GENERAL, 2, (mr_value *[]){left, right},
                        mr_tensor_type(arena, element, (mr_integers){sizes, rank}),
                        "dot_dimension_numbers",
                        mr_struct_attribute(arena, "stablehlo.dot", MR_COUNT_OF(fields), fields));
}

mr_op *mr_build_kernel_call(const mr_builder *builder, const char *kernel, mr_bytes parameters,
                            int operand_count, mr_value *const *operands, int result_count,
                            const mr_type *const *result_types) {
  mr_arena *arena = arena_of(builder);
  mr_op *call =
      mr_build_op(builder, MR_OP_KERNEL_CALL, operand_count, operands, result_count, result_types);
  mr_field fields[] = {{"kernel", mr_string_attribute(arena, kernel)},
                       {"parameters", mr_bytes_attribute(arena, parameters.data, parameters.size)}};
  call->attributes = mr_dictionary_attribute(arena, MR_COUNT_OF(fields), fields);
  return call;
}
