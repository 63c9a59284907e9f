#include "compiler/passes/parts.h"

#include "compiler/passes/match.h"
#include "ir/clone.h"

static int64_t entry(const mr_op *op, const char *name, int axis, int64_t absent) {
  return mr_integers_at(mr_get_integers(op->attributes, name), axis, absent);
}

// Divides the operands that are not scalars along `axis`, if they all have `size` there.
static bool divide_alike(const mr_op *op, int axis, int64_t size, mr_division *division) {
  for (int i = 0; i < op->operand_count; i++) {
    if (mr_rank(op->operands[i]) == 0) continue;
    if (mr_dimension(op->operands[i], axis) != size) return false;
    division->operand_axes[i] = axis;
  }
  return true;
}

// Whether an op whose results have the rank of its operands mixes no positions along the axis.
static bool leaves_axis_alone(const mr_op *op, int axis) {
  switch (op->opcode) {
    case MR_OP_SLICE:
    case MR_OP_DYNAMIC_SLICE:
    case MR_OP_DYNAMIC_UPDATE_SLICE:
    case MR_OP_IOTA:
      return true;
    case MR_OP_CONSTANT:
      return mr_value_constant(op->results[0])->is_splat;
    case MR_OP_PAD:
      return !entry(op, "edge_padding_low", axis, 0) && !entry(op, "interior_padding", axis, 0);
    case MR_OP_REVERSE:
      return !mr_integers_contain(mr_get_integers(op->attributes, "dimensions"), axis);
    case MR_OP_CONCATENATE:
    case MR_OP_SCAN:
      return mr_get_integer(op->attributes, "dimension", 0) != axis;
    case MR_OP_REDUCE_WINDOW: {
      mr_window_axis window = mr_op_window_axis(op, axis);
      return window.size == 1 && window.stride == 1 && window.base_dilation == 1 && !window.low;
    }
    default:
      return mr_op_is_elementwise(op);
  }
}

static bool divide_reshape(const mr_op *op, int axis, mr_division *division) {
  const mr_value *operand = op->operands[0];
  int64_t before = mr_integers_product((mr_integers){mr_shape(op->results[0]).items, axis});
  int64_t passed = 1;
  for (int source = 0; source < mr_rank(operand); source++) {
    division->operand_axes[0] = source;
    if (passed == before && mr_dimension(operand, source) > 1) return true;
    passed *= mr_dimension(operand, source);
  }
  return false;
}

static bool divide_dot(const mr_op *op, int axis, mr_division *division) {
  mr_dot_axes axes = mr_op_dot_axes(op);
  if (axis < axes.left_batch.count) {
    division->operand_axes[0] = (int)axes.left_batch.items[axis];
    division->operand_axes[1] = (int)axes.right_batch.items[axis];
    return true;
  }
  mr_axes left = mr_other_axes(mr_rank(op->operands[0]), axes.left_batch, axes.left_contracting);
  mr_axes right = mr_other_axes(mr_rank(op->operands[1]), axes.right_batch, axes.right_contracting);
  int place = axis - axes.left_batch.count;
  if (place < left.count) {
    division->operand_axes[0] = (int)left.items[place];
  } else {
    division->operand_axes[1] = (int)right.items[place - left.count];
  }
  return true;
}

static bool divide_convolution(const mr_op *op, int axis, mr_division *division) {
  mr_convolution_layout layout = mr_op_convolution_layout(op);
  division->operand_axes[0] = (int)layout.input_batch;
  return axis == layout.output_batch && layout.batch_groups == 1;
}

static bool divide_gather(const mr_op *op, int axis, mr_division *division) {
  mr_indexing_layout layout = mr_op_indexing_layout(op);
  const mr_value *operand = op->operands[0];
  int window = mr_integers_find(layout.window, axis);
  if (window >= 0) {
    // A window that spans a whole axis starts at 0 there, whatever the index says.
    mr_axes windowed = mr_other_axes(mr_rank(operand), layout.collapsed, layout.operand_batch);
    division->operand_axes[0] = (int)windowed.items[window];
    return mr_dimension(operand, windowed.items[window]) == mr_dimension(op->results[0], axis);
  }
  mr_axes positions = mr_other_axes(mr_rank(op->results[0]), layout.window, MR_NO_INTEGERS);
  int place = mr_integers_find(mr_axes_list(&positions), axis);
  place += place >= layout.vector_axis;
  division->operand_axes[1] = place;
  int batch = mr_integers_find(layout.indices_batch, place);
  if (batch >= 0) division->operand_axes[0] = (int)layout.operand_batch.items[batch];
  return true;
}

// Along an axis of the batch, or one that every window spans.
static bool divide_scatter(const mr_op *op, int axis, mr_division *division) {
  mr_indexing_layout layout = mr_op_indexing_layout(op);
  if (op->result_count != 1 || mr_integers_contain(layout.index_map, axis) ||
      mr_integers_contain(layout.collapsed, axis))
    return false;
  const mr_value *updates = op->operands[2];
  int *axes = division->operand_axes;
  axes[0] = axis;
  int batch = mr_integers_find(layout.operand_batch, axis);
  if (batch >= 0) {
    mr_axes positions = mr_other_axes(mr_rank(updates), layout.window, MR_NO_INTEGERS);
    axes[1] = (int)layout.indices_batch.items[batch];
    axes[2] = (int)positions.items[axes[1] - (axes[1] > layout.vector_axis)];
  } else {
    mr_axes windowed =
        mr_other_axes(mr_rank(op->operands[0]), layout.collapsed, layout.operand_batch);
    axes[2] = (int)layout.window.items[mr_integers_find(mr_axes_list(&windowed), axis)];
  }
  return mr_dimension(updates, axes[2]) == mr_dimension(op->operands[0], axis);
}

static bool start_division(const mr_op *op, int axis, mr_division *division) {
  division->result_axis = axis;
  for (int i = 0; i < MR_MOST_DIVIDED_OPERANDS; i++) division->operand_axes[i] = MR_WHOLE;
  return op->result_count && op->operand_count <= MR_MOST_DIVIDED_OPERANDS && mr_op_is_plain(op) &&
         mr_op_is_pure(op) && mr_element_count(op->results[0]) > 0;
}

bool mr_divide_by_result(const mr_op *op, int axis, mr_division *out_division) {
  if (!start_division(op, axis, out_division)) return false;
  int64_t size = mr_dimension(op->results[0], axis);
  if (size == 1) return false;
  switch (op->opcode) {
    case MR_OP_BROADCAST_IN_DIM: {
      int source = mr_integers_find(mr_get_integers(op->attributes, "broadcast_dimensions"), axis);
      if (source >= 0 && mr_dimension(op->operands[0], source) > 1)
        out_division->operand_axes[0] = source;
      return true;
    }
    case MR_OP_TRANSPOSE:
      out_division->operand_axes[0] = (int)entry(op, "permutation", axis, 0);
      return true;
    case MR_OP_REDUCE: {
      mr_integers reduced = mr_get_integers(op->attributes, "dimensions");
      mr_axes kept = mr_other_axes(mr_rank(op->operands[0]), reduced, MR_NO_INTEGERS);
      return divide_alike(op, (int)kept.items[axis], size, out_division);
    }
    case MR_OP_RESHAPE:
      return divide_reshape(op, axis, out_division);
    case MR_OP_DOT_GENERAL:
      return divide_dot(op, axis, out_division);
    case MR_OP_CONVOLUTION:
      return divide_convolution(op, axis, out_division);
    case MR_OP_GATHER:
      return divide_gather(op, axis, out_division);
    case MR_OP_SCATTER:
      return divide_scatter(op, axis, out_division);
    default:
      return leaves_axis_alone(op, axis) && divide_alike(op, axis, size, out_division);
  }
}

mr_opcode mr_partial_combiner(const mr_op *op) {
  return op->opcode == MR_OP_REDUCE ? mr_match_combiner(op->regions[0]) : MR_OP_ADD;
}

// For an axis that the op sums over.
static bool divide_sum(const mr_op *op, int operand, int axis, mr_division *division) {
  if (!start_division(op, MR_WHOLE, division) || op->result_count != 1) return false;
  // Partial results in a narrow type would be rounded.
  mr_element_type type = op->results[0]->type->element;
  if (type == MR_BOOL || (mr_is_float(type) && type != MR_F32 && type != MR_F64)) return false;
  division->operand_axes[operand] = axis;
  if (op->opcode == MR_OP_REDUCE) {
    mr_opcode combiner = mr_partial_combiner(op);
    return mr_opcode_has_trait(combiner, MR_COMMUTATIVE) &&
           mr_is_identity_of(combiner, op->operands[1]) && op->operands[1]->type->element == type &&
           mr_integers_contain(mr_get_integers(op->attributes, "dimensions"), axis);
  }
  if (op->opcode != MR_OP_DOT_GENERAL) return false;
  mr_dot_axes axes = mr_op_dot_axes(op);
  mr_integers contracting[] = {axes.left_contracting, axes.right_contracting};
  int place = mr_integers_find(contracting[operand], axis);
  if (place >= 0) division->operand_axes[!operand] = (int)contracting[!operand].items[place];
  return place >= 0;
}

bool mr_divide_by_operand(const mr_op *op, int operand, int axis, mr_division *out_division) {
  for (int i = 0; op->result_count && i < mr_rank(op->results[0]); i++) {
    if (mr_divide_by_result(op, i, out_division) && out_division->operand_axes[operand] == axis)
      return true;
  }
  return divide_sum(op, operand, axis, out_division);
}

static mr_axes shape_of_part(const mr_value *tensor, int axis, mr_part part) {
  mr_axes shape = mr_axes_from(mr_shape(tensor));
  shape.items[axis] = shape.items[axis] / part.total * part.count;
  return shape;
}

static mr_value *build_start(const mr_builder *builder, const mr_value *tensor, int axis,
                             mr_part part) {
  return mr_build_with_integer(builder, MR_OP_MULTIPLY, part.first,
                               mr_dimension(tensor, axis) / part.total);
}

static void set_entry(const mr_builder *builder, mr_op *op, const char *name, int axis,
                      int64_t value) {
  mr_axes list = mr_axes_from(mr_get_integers(op->attributes, name));
  list.items[axis] = value;
  mr_set_integers(builder, op, name, mr_axes_list(&list));
}

// Counts from the part's start, in integers, which a narrow float could not do exactly.
static mr_op *build_iota_part(const mr_builder *builder, const mr_value *iota, int axis,
                              mr_part part) {
  mr_axes sizes = shape_of_part(iota, axis, part);
  mr_integers shape = mr_axes_list(&sizes);
  mr_element_type type = mr_dimension(iota, axis) <= INT32_MAX ? MR_I32 : MR_I64;
  mr_value *start = mr_build_convert(builder, build_start(builder, iota, axis, part), type);
  mr_value *count = mr_build_binary(builder, MR_OP_ADD, mr_build_iota(builder, type, shape, axis),
                                    mr_build_filled(builder, start, shape));
  return mr_build_convert(builder, count, iota->type->element)->producer;
}

// Brings the attributes that repeat a size into line with the result's new type.
static void resize_attributes(const mr_builder *builder, mr_op *op, const mr_division *division) {
  int axis = division->result_axis;
  const mr_value *result = op->results[0];
  if (op->opcode == MR_OP_SLICE) {
    set_entry(builder, op, "limit_indices", axis, mr_dimension(result, axis));
  } else if (op->opcode == MR_OP_DYNAMIC_SLICE) {
    set_entry(builder, op, "slice_sizes", axis, mr_dimension(result, axis));
  } else if (op->opcode == MR_OP_GATHER && division->operand_axes[1] == MR_WHOLE) {
    set_entry(builder, op, "slice_sizes", division->operand_axes[0], mr_dimension(result, axis));
  } else if (op->opcode == MR_OP_CONSTANT) {
    const void *element = mr_value_constant(result)->data;
    mr_op_set_attribute(builder->module, op, "value",
                        mr_splat_attribute(builder->module->arena, result->type, element));
  }
}

mr_op *mr_build_part(const mr_builder *builder, const mr_op *op, const mr_division *division,
                     mr_part part, mr_value *const *operands) {
  int axis = division->result_axis;
  if (op->opcode == MR_OP_IOTA && mr_get_integer(op->attributes, "iota_dimension", 0) == axis)
    return build_iota_part(builder, op->results[0], axis, part);
  mr_arena *arena = builder->module->arena;
  mr_cloner cloner = {.target = builder->module, .scratch = arena};
  mr_op *copy = mr_clone_op(&cloner, op);
  mr_op_set_operands(builder->module, copy, op->operand_count, operands);
  mr_block_insert(builder->block, builder->before, copy);
  if (axis == MR_WHOLE) return copy;
  mr_axes shape = shape_of_part(op->results[0], axis, part);
  for (int i = 0; i < copy->result_count; i++)
    copy->results[i]->type = mr_type_with_shape(arena, op->results[i]->type, mr_axes_list(&shape));
  resize_attributes(builder, copy, division);
  return copy;
}

static void build_starts(const mr_builder *builder, const mr_value *tensor, int axis, mr_part part,
                         mr_value **out_starts) {
  mr_value *zero = mr_build_like(builder, part.first, 0);
  for (int i = 0; i < mr_rank(tensor); i++) out_starts[i] = zero;
  out_starts[axis] = build_start(builder, tensor, axis, part);
}

mr_value *mr_build_read_part(const mr_builder *builder, mr_value *tensor, int axis, mr_part part) {
  if (axis == MR_WHOLE) return tensor;
  mr_value *starts[MR_MAX_RANK];
  build_starts(builder, tensor, axis, part, starts);
  mr_axes shape = shape_of_part(tensor, axis, part);
  return mr_build_dynamic_slice(builder, tensor, starts, shape.items);
}

mr_value *mr_build_write_part(const mr_builder *builder, mr_value *tensor, int axis, mr_part part,
                              mr_value *update) {
  mr_value *starts[MR_MAX_RANK];
  build_starts(builder, tensor, axis, part, starts);
  return mr_build_dynamic_update_slice(builder, tensor, update, starts);
}
