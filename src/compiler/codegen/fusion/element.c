#include "compiler/codegen/fusion/element.h"

#include <string.h>

int mr_buffer_number(mr_expander *expander, const mr_value *value) {
  mr_arena *arena = expander->graph->arena;
  const int *known = mr_map_get(&expander->buffer_numbers, value);
  if (known) return *known;
  int number = expander->buffers.count;
  MR_PUSH(arena, &expander->buffers, value);
  mr_map_put(arena, &expander->buffer_numbers, value, mr_arena_copy(arena, &number, sizeof number));
  return number;
}

mr_scalar mr_element_load(mr_expander *expander, const mr_value *value, mr_node *flat_index) {
  mr_graph *graph = expander->graph;
  mr_scalar scalar = {value->type->element};
  const mr_attribute *constant = mr_value_constant(value);
  if (constant && (constant->is_splat || mr_node_is_constant(flat_index))) {
    return mr_scalar_constant(graph, scalar.type, mr_dense_element(constant, flat_index->least));
  }
  int parts = mr_part_count(scalar.type);
  int buffer = mr_buffer_number(expander, value);
  for (int part = 0; part < parts; part++) {
    mr_node *index = mr_index_affine(graph, flat_index, parts, part);
    mr_node *stored = mr_node_load(graph, mr_storage_type(scalar.type), buffer,
                                   mr_element_count(value) * parts, index);
    scalar.parts[part] = mr_scalar_decode(graph, scalar.type, stored);
  }
  return scalar;
}

mr_scalar mr_select_scalar(mr_graph *graph, mr_node *condition, mr_scalar if_true,
                           mr_scalar if_false) {
  for (int part = 0; part < mr_part_count(if_true.type); part++) {
    if_true.parts[part] = mr_node_ternary(graph, MR_NODE_SELECT, condition, if_true.parts[part],
                                          if_false.parts[part]);
  }
  return if_true;
}

static bool is_false(const mr_node *condition) {
  return mr_node_is_constant(condition) && !condition->bits;
}

mr_node *mr_unpad_index(mr_graph *graph, mr_node *padded, int64_t low, int64_t dilation,
                        int64_t size, mr_node **is_inside) {
  mr_node *shifted = mr_index_affine(graph, padded, 1, -low);
  mr_node *hole = mr_index_modulo(graph, shifted, dilation);
  mr_node *is_element = mr_index_nonnegative(graph, mr_index_affine(graph, hole, -1, 0));
  mr_node *is_within = mr_index_within(graph, shifted, 0, (size - 1) * dilation);
  *is_inside = mr_node_binary(graph, MR_NODE_AND, *is_inside,
                              mr_node_binary(graph, MR_NODE_AND, is_within, is_element));
  return mr_index_clamp(graph, mr_index_quotient(graph, shifted, dilation), 0, size - 1);
}

mr_node *mr_slice_start(mr_expander *expander, const mr_value *start, int64_t axis_size,
                        int64_t size) {
  if (axis_size == size) return mr_index_constant(expander->graph, 0);
  return mr_index_clamp(expander->graph, mr_element(expander, start, NULL).parts[0], 0,
                        axis_size - size);
}

void mr_locate_window(mr_expander *expander, const mr_indexing_layout *indexing,
                      const mr_value *indices, int operand_rank, int rank, mr_node *const *index,
                      mr_node **out_offsets, mr_node **out_starts) {
  mr_node *zero = mr_index_constant(expander->graph, 0);
  mr_node *position[MR_MAX_RANK + 1];
  for (int axis = 0, next = 0; axis < rank; axis++) {
    if (mr_integers_contain(indexing->window, axis)) continue;
    next += next == indexing->vector_axis;
    position[next++] = index[axis];
  }
  for (int axis = 0, window = 0; axis < operand_rank; axis++) {
    int batch = mr_integers_find(indexing->operand_batch, axis);
    out_starts[axis] = NULL;
    if (batch >= 0) {
      out_offsets[axis] = position[indexing->indices_batch.items[batch]];
    } else if (mr_integers_contain(indexing->collapsed, axis)) {
      out_offsets[axis] = zero;
    } else {
      out_offsets[axis] = index[indexing->window.items[window++]];
    }
  }
  for (int i = 0; i < indexing->index_map.count; i++) {
    position[indexing->vector_axis] = mr_index_constant(expander->graph, i);
    out_starts[indexing->index_map.items[i]] = mr_element(expander, indices, position).parts[0];
  }
}

static void map_gather(mr_expander *expander, const mr_op *op, mr_node *const *index,
                       mr_node **source) {
  mr_indexing_layout indexing = mr_op_indexing_layout(op);
  const mr_value *operand = op->operands[0];
  mr_integers sizes = mr_get_integers(op->attributes, "slice_sizes");
  mr_node *starts[MR_MAX_RANK];
  mr_locate_window(expander, &indexing, op->operands[1], mr_rank(operand), mr_rank(op->results[0]),
                   index, source, starts);
  for (int axis = 0; axis < mr_rank(operand); axis++) {
    if (!starts[axis]) continue;
    int64_t last_start = mr_dimension(operand, axis) - mr_max(sizes.items[axis], 1);
    mr_node *start = mr_index_clamp(expander->graph, starts[axis], 0, last_start);
    source[axis] = mr_index_add(expander->graph, source[axis], start, 1);
  }
}

// The index along one axis of the operand, for the ops that treat each axis by itself.
static mr_node *map_axis(mr_expander *expander, const mr_op *op, mr_node *const *index, int axis) {
  mr_graph *graph = expander->graph;
  const mr_attribute *attributes = op->attributes;
  int64_t size = mr_dimension(op->operands[0], axis);
  switch (op->opcode) {
    case MR_OP_BROADCAST_IN_DIM:
      if (size == 1) return mr_index_constant(graph, 0);
      return index[mr_get_integers(attributes, "broadcast_dimensions").items[axis]];
    case MR_OP_TRANSPOSE:
      return index[mr_integers_find(mr_get_integers(attributes, "permutation"), axis)];
    case MR_OP_REVERSE:
      if (!mr_integers_contain(mr_get_integers(attributes, "dimensions"), axis)) return index[axis];
      return mr_index_affine(graph, index[axis], -1, size - 1);
    case MR_OP_SLICE:
      return mr_index_affine(graph, index[axis],
                             mr_integers_at(mr_get_integers(attributes, "strides"), axis, 1),
                             mr_get_integers(attributes, "start_indices").items[axis]);
    default: {
      mr_node *start = mr_slice_start(expander, op->operands[1 + axis], size,
                                      mr_dimension(op->results[0], axis));
      return mr_index_add(graph, index[axis], start, 1);
    }
  }
}

static mr_scalar expand_pad(mr_expander *expander, const mr_op *op, mr_node *const *index) {
  mr_graph *graph = expander->graph;
  const mr_value *operand = op->operands[0];
  mr_integers low = mr_get_integers(op->attributes, "edge_padding_low");
  mr_integers interior = mr_get_integers(op->attributes, "interior_padding");
  mr_node *is_inside = mr_node_bool(graph, true);
  mr_node *source[MR_MAX_RANK];
  for (int axis = 0; axis < mr_rank(operand); axis++) {
    source[axis] = mr_unpad_index(graph, index[axis], mr_integers_at(low, axis, 0),
                                  mr_integers_at(interior, axis, 0) + 1,
                                  mr_dimension(operand, axis), &is_inside);
  }
  mr_scalar padding = mr_element(expander, op->operands[1], NULL);
  if (is_false(is_inside)) return padding;
  return mr_select_scalar(graph, is_inside, mr_element(expander, operand, source), padding);
}

static mr_scalar expand_concatenate(mr_expander *expander, const mr_op *op, mr_node *const *index) {
  mr_graph *graph = expander->graph;
  int64_t axis = mr_get_integer(op->attributes, "dimension", 0);
  mr_node *source[MR_MAX_RANK];
  memcpy(source, index, (size_t)mr_rank(op->results[0]) * sizeof *source);
  mr_scalar result = {0};
  int64_t start = 0;
  for (int i = 0; i < op->operand_count && start <= index[axis]->greatest; i++) {
    int64_t size = mr_dimension(op->operands[i], axis);
    start += size;
    if (start <= index[axis]->least) continue;
    mr_node *shifted = mr_index_affine(graph, index[axis], 1, size - start);
    source[axis] = mr_index_clamp(graph, shifted, 0, size - 1);
    mr_scalar piece = mr_element(expander, op->operands[i], source);
    result = result.type
                 ? mr_select_scalar(graph, mr_index_nonnegative(graph, shifted), piece, result)
                 : piece;
  }
  return result;
}

static mr_scalar expand_update_slice(mr_expander *expander, const mr_op *op,
                                     mr_node *const *index) {
  mr_graph *graph = expander->graph;
  const mr_value *update = op->operands[1];
  mr_node *is_inside = mr_node_bool(graph, true);
  mr_node *source[MR_MAX_RANK];
  for (int axis = 0; axis < mr_rank(update); axis++) {
    int64_t size = mr_dimension(update, axis);
    mr_node *start =
        mr_slice_start(expander, op->operands[2 + axis], mr_dimension(op->operands[0], axis), size);
    source[axis] =
        mr_unpad_index(graph, mr_index_add(graph, index[axis], start, -1), 0, 1, size, &is_inside);
  }
  mr_scalar old = mr_element(expander, op->operands[0], index);
  if (is_false(is_inside)) return old;
  return mr_select_scalar(graph, is_inside, mr_element(expander, update, source), old);
}

static mr_scalar expand_iota(mr_expander *expander, const mr_op *op, mr_node *const *index) {
  mr_node *position = index[mr_get_integer(op->attributes, "iota_dimension", 0)];
  mr_element_type type = position->greatest <= INT32_MAX ? MR_I32 : MR_I64;
  if (op->results[0]->type->element == MR_I64) type = MR_I64;
  mr_scalar count = {type, {mr_node_convert(expander->graph, position, type)}};
  return mr_scalar_convert(expander->graph, count, op->results[0]->type->element);
}

static mr_scalar expand_index_map(mr_expander *expander, const mr_op *op, mr_node *const *index) {
  mr_node *source[MR_MAX_RANK];
  switch (op->opcode) {
    case MR_OP_IOTA:
      return expand_iota(expander, op, index);
    case MR_OP_PAD:
      return expand_pad(expander, op, index);
    case MR_OP_CONCATENATE:
      return expand_concatenate(expander, op, index);
    case MR_OP_DYNAMIC_UPDATE_SLICE:
      return expand_update_slice(expander, op, index);
    case MR_OP_RESHAPE:
      return mr_element_flat(expander, op->operands[0],
                             mr_index_flatten(expander->graph, mr_shape(op->results[0]), index));
    case MR_OP_GATHER:
      map_gather(expander, op, index, source);
      break;
    default:
      for (int axis = 0; axis < mr_rank(op->operands[0]); axis++)
        source[axis] = map_axis(expander, op, index, axis);
  }
  return mr_element(expander, op->operands[0], source);
}

static void expand(mr_expander *expander, const mr_op *op, mr_node *const *index,
                   mr_scalar *out_results) {
  if (mr_is_reduction(op)) {
    expander->expand_reduction(expander, op, index, out_results);
  } else if (mr_opcode_has_trait(op->opcode, MR_INDEX_MAP)) {
    out_results[0] = expand_index_map(expander, op, index);
  } else {
    mr_scalar operands[3];
    for (int i = 0; i < op->operand_count; i++)
      operands[i] = mr_element(expander, op->operands[i], index);
    out_results[0] = mr_scalar_apply(expander->graph, op, operands);
  }
}

static bool is_computed(const mr_expander *expander, const mr_value *value) {
  const mr_op *op = value->producer;
  if (!op || op->opcode == MR_OP_CONSTANT) return false;
  if (expander->region) return op->block == expander->region;
  if (!expander->roles) return false;
  const mr_op_role *role = &expander->roles[op->id];
  return role->is_fused || (role->group && role->group == expander->group);
}

mr_scalar mr_element(mr_expander *expander, const mr_value *value, mr_node *const *index) {
  mr_graph *graph = expander->graph;
  if (expander->region && value->block == expander->region)
    return expander->region_arguments[value->index];
  if (!is_computed(expander, value)) {
    return mr_element_load(expander, value, mr_index_flatten(graph, mr_shape(value), index));
  }
  const mr_op *op = value->producer;
  int key[MR_MAX_RANK + 2] = {op->id, expander->region ? expander->region_serial : 0};
  for (int axis = 0; axis < mr_rank(value); axis++) key[2 + axis] = index[axis]->id;
  size_t key_size = (size_t)(2 + mr_rank(value)) * sizeof *key;
  mr_scalar *results = mr_map_find(&expander->elements, key, key_size);
  if (!results) {
    results = MR_NEW_ARRAY(graph->arena, mr_scalar, op->result_count);
    expand(expander, op, index, results);
    *mr_map_slot(graph->arena, &expander->elements, key, key_size) = results;
  }
  return results[value->index];
}

mr_scalar mr_element_flat(mr_expander *expander, const mr_value *value, mr_node *flat_index) {
  bool is_argument = expander->region && value->block == expander->region;
  if (!is_argument && !is_computed(expander, value))
    return mr_element_load(expander, value, flat_index);
  mr_node *index[MR_MAX_RANK];
  mr_index_unflatten(expander->graph, mr_shape(value), flat_index, index);
  return mr_element(expander, value, index);
}

void mr_apply_region(mr_expander *expander, const mr_block *region, const mr_scalar *arguments,
                     mr_scalar *out_results) {
  expander->region = region;
  expander->region_arguments = arguments;
  expander->region_serial++;
  for (int i = 0; i < region->last->operand_count; i++) {
    out_results[i] = mr_element(expander, region->last->operands[i], NULL);
  }
  expander->region = NULL;
}
