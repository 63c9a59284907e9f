#include "compiler/passes/products/view.h"

// Chains are short once simplified. The limit only bounds the recursion.
enum { DEEPEST_CHAIN = 16 };

bool mr_is_narrow_type(mr_element_type type) {
  return type == MR_BF16 || type == MR_F16 || type == MR_I8;
}

mr_view mr_dense_view(mr_value *value) {
  mr_view view = {.base = value};
  mr_row_major_strides(mr_shape(value), view.strides);
  return view;
}

// Fails where an axis of the new shape would span elements that are not evenly spaced.
static bool reshape_view(const mr_view *source, mr_integers from, mr_integers to, mr_view *view) {
  int next = from.count - 1;
  int64_t run_size = 1;
  int64_t run_stride = 1;
  for (int axis = to.count - 1; axis >= 0; axis--) {
    while (run_size % to.items[axis] != 0) {
      while (from.items[next] == 1) next--;
      if (run_size == 1) run_stride = source->strides[next];
      if (source->strides[next] != run_stride * run_size) return false;
      run_size *= from.items[next--];
    }
    view->strides[axis] = run_stride;
    run_stride *= to.items[axis];
    run_size /= to.items[axis];
  }
  return true;
}

static void slice_view(const mr_op *slice, mr_view *view) {
  mr_integers starts = mr_get_integers(slice->attributes, "start_indices");
  mr_integers steps = mr_get_integers(slice->attributes, "strides");
  for (int axis = 0; axis < starts.count; axis++) {
    view->offset += starts.items[axis] * view->strides[axis];
    if (mr_dimension(slice->results[0], axis) > 1)
      view->strides[axis] *= mr_integers_at(steps, axis, 1);
  }
}

static mr_value *build_clamped_start(const mr_builder *builder, mr_value *start, int64_t greatest) {
  mr_element_type wide = mr_is_unsigned(start->type->element) ? MR_U64 : MR_I64;
  mr_value *clamped = mr_build_convert(builder, start, wide);
  clamped = mr_build_binary(builder, MR_OP_MAXIMUM, clamped, mr_build_like(builder, clamped, 0));
  clamped = mr_build_binary(builder, MR_OP_MINIMUM, clamped,
                            mr_build_integer(builder, wide, MR_NO_INTEGERS, greatest));
  return mr_build_convert(builder, clamped, MR_I64);
}

static void dynamic_slice_view(const mr_builder *builder, const mr_op *slice, mr_view *view) {
  for (int axis = 0; axis < mr_rank(slice->results[0]); axis++) {
    int64_t slack = mr_dimension(slice->operands[0], axis) - mr_dimension(slice->results[0], axis);
    if (slack == 0) continue;
    mr_value *start = build_clamped_start(builder, slice->operands[1 + axis], slack);
    mr_value *stride = mr_build_integer(builder, MR_I64, MR_NO_INTEGERS, view->strides[axis]);
    mr_value *offset = mr_build_binary(builder, MR_OP_MULTIPLY, start, stride);
    if (view->dynamic_offset)
      offset = mr_build_binary(builder, MR_OP_ADD, view->dynamic_offset, offset);
    view->dynamic_offset = offset;
  }
}

static bool is_exact_widening(const mr_op *convert) {
  mr_element_type from = convert->operands[0]->type->element;
  mr_element_type to = convert->results[0]->type->element;
  return mr_is_narrow_type(from) && (to == MR_F32 || (from == MR_I8 && mr_is_narrow_type(to)));
}

// A base must be stored whole, which is a loss where only a sliver of it had to be computed.
static bool is_sliver_of_computed(const mr_view *source, const mr_op *slice) {
  const mr_op *producer = source->base->producer;
  bool could_fuse = producer && (mr_opcode_has_trait(producer->opcode, MR_ELEMENTWISE) ||
                                 mr_opcode_has_trait(producer->opcode, MR_INDEX_MAP));
  return could_fuse && mr_value_block(source->base) == slice->block &&
         mr_value_has_one_use(source->base) &&
         mr_type_element_count(source->base->type) >
             2 * mr_type_element_count(slice->results[0]->type);
}

static bool apply_op(const mr_builder *builder, const mr_op *op, const mr_view *source,
                     mr_view *view) {
  mr_integers from = mr_shape(op->operands[0]);
  mr_integers to = mr_shape(op->results[0]);
  switch (op->opcode) {
    case MR_OP_TRANSPOSE: {
      mr_integers permutation = mr_get_integers(op->attributes, "permutation");
      for (int i = 0; i < to.count; i++) view->strides[i] = source->strides[permutation.items[i]];
      return true;
    }
    case MR_OP_BROADCAST_IN_DIM: {
      mr_integers axes = mr_get_integers(op->attributes, "broadcast_dimensions");
      for (int i = 0; i < to.count; i++) {
        int axis = mr_integers_find(axes, i);
        view->strides[i] = axis >= 0 && from.items[axis] > 1 ? source->strides[axis] : 0;
      }
      return true;
    }
    case MR_OP_RESHAPE:
      return reshape_view(source, from, to, view);
    case MR_OP_SLICE:
      slice_view(op, view);
      return !is_sliver_of_computed(source, op);
    case MR_OP_DYNAMIC_SLICE:
      dynamic_slice_view(builder, op, view);
      return !is_sliver_of_computed(source, op);
    default:
      return true;
  }
}

static bool can_look_through(const mr_op *op, bool may_narrow) {
  switch (op->opcode) {
    case MR_OP_TRANSPOSE:
    case MR_OP_BROADCAST_IN_DIM:
    case MR_OP_RESHAPE:
    case MR_OP_SLICE:
    case MR_OP_DYNAMIC_SLICE:
      return true;
    case MR_OP_CONVERT:
      return may_narrow && is_exact_widening(op);
    default:
      return false;
  }
}

static mr_view find_view(const mr_builder *builder, mr_value *value, bool may_narrow, int depth) {
  const mr_op *op = value->producer;
  if (!op || depth == DEEPEST_CHAIN || !can_look_through(op, may_narrow))
    return mr_dense_view(value);
  mr_view source = find_view(builder, op->operands[0], may_narrow, depth + 1);
  mr_view view = source;
  return apply_op(builder, op, &source, &view) ? view : mr_dense_view(value);
}

mr_view mr_find_view(const mr_builder *builder, mr_value *value, bool may_narrow) {
  return find_view(builder, value, may_narrow, 0);
}
