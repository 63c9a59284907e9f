#include "compiler/passes/build.h"

#include "compiler/passes/match.h"
#include "ir/clone.h"

mr_axes mr_axes_from(mr_integers list) {
  mr_axes axes = {0};
  for (int i = 0; i < list.count; i++) mr_axes_add(&axes, list.items[i]);
  return axes;
}

mr_axes mr_other_axes(int rank, mr_integers first, mr_integers second) {
  mr_axes axes = {0};
  for (int axis = 0; axis < rank; axis++) {
    if (mr_integers_contain(first, axis) || mr_integers_contain(second, axis)) continue;
    mr_axes_add(&axes, axis);
  }
  return axes;
}

mr_axes mr_axes_select(mr_integers list, mr_integers positions) {
  mr_axes selected = {0};
  for (int i = 0; i < positions.count; i++) mr_axes_add(&selected, list.items[positions.items[i]]);
  return selected;
}

void mr_set_integer(const mr_builder *builder, mr_op *op, const char *name, int64_t value) {
  mr_module *module = builder->module;
  mr_op_set_attribute(module, op, name, mr_integer_attribute(module->arena, MR_I64, value));
}

void mr_set_integers(const mr_builder *builder, mr_op *op, const char *name, mr_integers values) {
  mr_module *module = builder->module;
  mr_op_set_attribute(module, op, name, mr_integers_attribute(module->arena, values));
}

mr_value *mr_build_similar(const mr_builder *builder, const mr_op *model, mr_value *const *operands,
                           mr_integers shape) {
  const mr_type *type = mr_type_with_shape(builder->module->arena, model->results[0]->type, shape);
  mr_op *op = mr_build_op(builder, model->opcode, model->operand_count, operands, 1, &type);
  op->attributes = model->attributes;
  return op->results[0];
}

void mr_copy_region(const mr_builder *builder, mr_op *op, const mr_block *region) {
  mr_module *module = builder->module;
  mr_cloner cloner = {.target = module, .scratch = mr_arena_create_child(module->arena)};
  mr_op_add_region(module, op, mr_clone_block(&cloner, region));
  mr_arena_destroy(cloner.scratch);
}

mr_status mr_add_called_region(const mr_builder *builder, mr_op *op, const mr_op *call) {
  const mr_attribute *called = mr_get(call->attributes, "called_computations");
  const char *name = called && called->count == 1 ? called->fields[0].value->text : NULL;
  const mr_function *function = name ? mr_module_find_function(builder->module, name) : NULL;
  if (!function || !function->body->last || function == mr_module_entry(builder->module)) {
    return mr_op_error(call, MR_INVALID_ARGUMENT, "expected one function in called_computations");
  }
  mr_copy_region(builder, op, function->body);
  mr_op *terminator = op->regions[op->region_count - 1]->last;
  terminator->opcode = MR_OP_RETURN;
  terminator->name = mr_opcode_name(MR_OP_RETURN);
  return MR_OK;
}

void mr_replace_with_block(const mr_builder *builder, mr_op *op, mr_block *block,
                           mr_value *const *arguments) {
  for (int i = 0; i < block->arguments.count; i++) {
    mr_value_replace_uses(block->arguments.items[i], arguments[i]);
  }
  while (block->first != block->last)
    mr_block_insert(builder->block, builder->before, block->first);
  mr_op_replace(op, block->last->operands);
}

mr_value *mr_build_filled(const mr_builder *builder, mr_value *element, mr_integers shape) {
  mr_value *scalar = mr_build_reshape(builder, element, MR_NO_INTEGERS);
  return mr_build_broadcast(builder, scalar, shape, MR_NO_INTEGERS);
}

mr_value *mr_build_zeros(const mr_builder *builder, const mr_type *type) {
  static const uint64_t zero[2] = {0};
  return mr_build_constant(builder, mr_splat_attribute(builder->module->arena, type, zero));
}

mr_value *mr_build_with_integer(const mr_builder *builder, mr_opcode opcode, mr_value *left,
                                int64_t right) {
  mr_value *splat = mr_build_integer(builder, left->type->element, mr_shape(left), right);
  return mr_build_binary(builder, opcode, left, splat);
}

mr_value *mr_build_element(const mr_builder *builder, mr_value *tensor, int64_t position) {
  mr_value *flat = mr_build_reshape(builder, tensor, MR_INTEGERS(mr_element_count(tensor)));
  mr_value *element = mr_build_slice_axis(builder, flat, 0, position, position + 1);
  return mr_build_reshape(builder, element, MR_NO_INTEGERS);
}

// Gives the sizes of the window at `position`, and its starts.
static mr_axes window_at(const mr_builder *builder, const mr_value *tensor, int axis,
                         mr_value *position, mr_value **out_starts) {
  mr_axes sizes = mr_axes_from(mr_shape(tensor));
  sizes.items[axis] = 1;
  for (int i = 0; i < sizes.count; i++) {
    out_starts[i] = i == axis ? position : mr_build_like(builder, position, 0);
  }
  return sizes;
}

mr_value *mr_build_slice_at(const mr_builder *builder, mr_value *tensor, int axis,
                            mr_value *position) {
  mr_value *starts[MR_MAX_RANK];
  mr_axes sizes = window_at(builder, tensor, axis, position, starts);
  mr_axes others = mr_other_axes(sizes.count, MR_INTEGERS(axis), MR_NO_INTEGERS);
  mr_axes shape = mr_axes_select(mr_shape(tensor), mr_axes_list(&others));
  mr_value *window = mr_build_dynamic_slice(builder, tensor, starts, sizes.items);
  return mr_build_reshape(builder, window, mr_axes_list(&shape));
}

mr_value *mr_build_update_at(const mr_builder *builder, mr_value *tensor, int axis,
                             mr_value *position, mr_value *update) {
  mr_value *starts[MR_MAX_RANK];
  mr_axes sizes = window_at(builder, tensor, axis, position, starts);
  mr_value *window = mr_build_reshape(builder, update, mr_axes_list(&sizes));
  return mr_build_dynamic_update_slice(builder, tensor, window, starts);
}

mr_value *mr_build_gather(const mr_builder *builder, mr_value *operand, mr_value *indices,
                          mr_indexing_layout layout, mr_integers sizes, mr_integers shape) {
  mr_arena *arena = builder->module->arena;
  mr_field fields[] = {
      {"offset_dims", mr_integers_attribute(arena, layout.window)},
      {"collapsed_slice_dims", mr_integers_attribute(arena, layout.collapsed)},
      {"operand_batching_dims", mr_integers_attribute(arena, layout.operand_batch)},
      {"start_indices_batching_dims", mr_integers_attribute(arena, layout.indices_batch)},
      {"start_index_map", mr_integers_attribute(arena, layout.index_map)},
      {"index_vector_dim", mr_integer_attribute(arena, MR_I64, layout.vector_axis)},
  };
  mr_value *gather =
      mr_build_value(builder, MR_OP_GATHER, 2, (mr_value *[]){operand, indices},
                     mr_type_with_shape(arena, operand->type, shape), "dimension_numbers",
                     mr_struct_attribute(arena, "stablehlo.gather", MR_COUNT_OF(fields), fields));
  mr_set_integers(builder, gather->producer, "slice_sizes", sizes);
  return gather;
}

mr_axes mr_scatter_window(const mr_op *op) {
  const mr_value *update = op->operands[op->result_count + 1];
  mr_indexing_layout layout = mr_op_indexing_layout(op);
  mr_axes sizes = {0};
  for (int axis = 0, next = 0; axis < mr_rank(op->operands[0]); axis++) {
    bool is_unit = mr_integers_contain(layout.collapsed, axis) ||
                   mr_integers_contain(layout.operand_batch, axis);
    mr_axes_add(&sizes, is_unit ? 1 : mr_dimension(update, layout.window.items[next++]));
  }
  return sizes;
}

bool mr_region_is_elementwise(const mr_block *region) {
  for (const mr_op *op = region->first; op != region->last; op = op->next) {
    if (op->opcode != MR_OP_CONSTANT && !mr_op_is_elementwise(op)) return false;
    if (mr_rank(op->results[0]) != 0) return false;
  }
  return true;
}

// A value from outside the region is the same at each index.
static mr_value *mapped_value(const mr_builder *builder, const mr_cloner *cloner, mr_value *value,
                              mr_integers shape) {
  mr_value *mapped = mr_cloner_lookup(cloner, value);
  return mapped == value ? mr_build_filled(builder, value, shape) : mapped;
}

void mr_build_mapped(const mr_builder *builder, const mr_block *region, mr_integers shape,
                     mr_value *const *arguments, mr_value **out_results) {
  mr_module *module = builder->module;
  mr_cloner cloner = {.target = module, .scratch = mr_arena_create_child(module->arena)};
  for (int i = 0; i < region->arguments.count; i++) {
    mr_value *argument = region->arguments.items[i];
    mr_cloner_map(&cloner, argument,
                  mr_build_convert(builder, arguments[i], argument->type->element));
  }
  for (const mr_op *op = region->first; op != region->last; op = op->next) {
    mr_value **operands = MR_NEW_ARRAY(cloner.scratch, mr_value *, op->operand_count);
    for (int i = 0; i < op->operand_count; i++) {
      operands[i] = mapped_value(builder, &cloner, op->operands[i], shape);
    }
    bool is_constant = op->opcode == MR_OP_CONSTANT;
    mr_value *result =
        mr_build_similar(builder, op, operands, is_constant ? MR_NO_INTEGERS : shape);
    if (is_constant) result = mr_build_filled(builder, result, shape);
    mr_cloner_map(&cloner, op->results[0], result);
  }
  for (int i = 0; i < region->last->operand_count; i++) {
    out_results[i] = mapped_value(builder, &cloner, region->last->operands[i], shape);
  }
  mr_arena_destroy(cloner.scratch);
}

mr_op *mr_build_counted_loop(const mr_builder *builder, int64_t trip_count, int carry_count,
                             mr_value *const *carries, mr_builder *out_body) {
  mr_arena *arena = builder->module->arena;
  int count = carry_count + 1;
  mr_value **operands = MR_NEW_ARRAY(arena, mr_value *, count);
  const mr_type **types = MR_NEW_ARRAY(arena, const mr_type *, count);
  for (int i = 0; i < count; i++) {
    operands[i] = i ? carries[i - 1] : mr_build_integer(builder, MR_I64, MR_NO_INTEGERS, 0);
    types[i] = operands[i]->type;
  }
  mr_op *loop = mr_build_op(builder, MR_OP_WHILE, count, operands, count, types);
  mr_builder condition = mr_builder_in_new_region(builder, loop, count, types);
  mr_value *limit = mr_build_integer(&condition, MR_I64, MR_NO_INTEGERS, trip_count);
  mr_value *goes_on =
      mr_build_compare(&condition, "LT", condition.block->arguments.items[0], limit);
  mr_build_return(&condition, 1, &goes_on);
  *out_body = mr_builder_in_new_region(builder, loop, count, types);
  return loop;
}

void mr_finish_counted_loop(const mr_builder *body, mr_value *const *carries) {
  int count = body->block->arguments.count;
  mr_value **results = MR_NEW_ARRAY(body->module->arena, mr_value *, count);
  results[0] = mr_build_with_integer(body, MR_OP_ADD, body->block->arguments.items[0], 1);
  for (int i = 1; i < count; i++) results[i] = carries[i - 1];
  mr_build_return(body, count, results);
}
