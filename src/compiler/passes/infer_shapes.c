// Result shapes from static operands. The op verified while its shapes were dynamic, so its ranks
// and axes are sound; its sizes are checked by verifying it again afterwards.
#include "compiler/passes/dynamic_shapes.h"
#include "compiler/passes/match.h"
#include "ir/geometry.h"

mr_status mr_refine_value(mr_module *module, const mr_op *op, mr_value *value, mr_integers shape) {
  bool fits = mr_rank(value) == shape.count;
  for (int axis = 0; fits && axis < shape.count; axis++) {
    int64_t declared = mr_dimension(value, axis);
    fits = shape.items[axis] >= 0 && (declared == MR_DYNAMIC || declared == shape.items[axis]);
  }
  if (fits && mr_type_is_static(value->type)) return MR_OK;
  mr_type refined = *mr_type_with_shape(module->arena, value->type, shape);
  refined.encoding = NULL;
  if (fits) {
    value->type = mr_arena_copy(module->arena, &refined, sizeof refined);
    return MR_OK;
  }
  const char *expected = mr_type_text(module->arena, value->type);
  const char *found = mr_type_text(module->arena, &refined);
  if (!op) return mr_status_create(MR_INVALID_ARGUMENT, "expected %s, but got %s", expected, found);
  return mr_op_error(op, MR_INVALID_ARGUMENT, "expected %s, but these shapes give %s", expected,
                     found);
}

bool mr_match_integers(const mr_value *value, mr_axes *out_list) {
  const mr_attribute *dense = mr_value_constant(value);
  if (!dense || !mr_is_integer(value->type->element)) return false;
  if (mr_element_count(value) > (int64_t)MR_COUNT_OF(out_list->items)) return false;
  out_list->count = 0;
  for (int i = 0; i < mr_element_count(value); i++) mr_axes_add(out_list, mr_dense_index(dense, i));
  return true;
}

static void add_sizes(mr_axes *shape, const mr_value *value, mr_integers skipped,
                      mr_integers also_skipped) {
  mr_axes axes = mr_other_axes(mr_rank(value), skipped, also_skipped);
  for (int i = 0; i < axes.count; i++) mr_axes_add(shape, mr_dimension(value, axes.items[i]));
}

// A size that overflows becomes -1, which no type takes.
static int64_t checked(__int128 size) {
  return size < 0 || size > INT64_MAX ? -1 : (int64_t)size;
}

static void infer_pad(const mr_op *op, mr_axes *shape) {
  mr_integers low = mr_get_integers(op->attributes, "edge_padding_low");
  mr_integers high = mr_get_integers(op->attributes, "edge_padding_high");
  mr_integers interior = mr_get_integers(op->attributes, "interior_padding");
  for (int axis = 0; axis < shape->count; axis++) {
    int64_t size = shape->items[axis];
    __int128 gaps = (__int128)mr_max(size - 1, 0) * mr_integers_at(interior, axis, 0);
    shape->items[axis] =
        checked(gaps + size + mr_integers_at(low, axis, 0) + mr_integers_at(high, axis, 0));
  }
}

static void infer_slice(const mr_op *op, mr_axes *shape) {
  mr_integers starts = mr_get_integers(op->attributes, "start_indices");
  mr_integers limits = mr_get_integers(op->attributes, "limit_indices");
  mr_integers strides = mr_get_integers(op->attributes, "strides");
  for (int axis = 0; axis < shape->count; axis++) {
    __int128 span = (__int128)mr_integers_at(limits, axis, 0) - mr_integers_at(starts, axis, 0);
    int64_t stride = mr_max(mr_integers_at(strides, axis, 1), 1);
    shape->items[axis] = checked((span + stride - 1) / stride);
  }
}

static void infer_concatenate(const mr_op *op, mr_axes *shape) {
  int64_t axis = mr_get_integer(op->attributes, "dimension", 0);
  __int128 size = 0;
  for (int i = 0; i < op->operand_count; i++) size += mr_dimension(op->operands[i], axis);
  shape->items[axis] = checked(size);
}

static mr_axes infer_gather(const mr_op *op) {
  mr_indexing_layout layout = mr_op_indexing_layout(op);
  mr_integers sizes = mr_get_integers(op->attributes, "slice_sizes");
  mr_axes window_axes = mr_other_axes(sizes.count, layout.collapsed, layout.operand_batch);
  mr_axes window = mr_axes_select(sizes, mr_axes_list(&window_axes));
  mr_axes batch = {0};
  add_sizes(&batch, op->operands[1], MR_INTEGERS(layout.vector_axis), MR_NO_INTEGERS);
  mr_axes shape = {0};
  for (int axis = 0, next_window = 0; axis < mr_rank(op->results[0]); axis++) {
    bool is_window = mr_integers_contain(layout.window, axis);
    mr_axes_add(&shape, is_window ? window.items[next_window++] : batch.items[axis - next_window]);
  }
  return shape;
}

static mr_axes infer_dot(const mr_op *op) {
  mr_dot_axes axes = mr_op_dot_axes(op);
  mr_axes shape = mr_axes_select(mr_shape(op->operands[0]), axes.left_batch);
  add_sizes(&shape, op->operands[0], axes.left_batch, axes.left_contracting);
  add_sizes(&shape, op->operands[1], axes.right_batch, axes.right_contracting);
  return shape;
}

static int64_t count_windows(const mr_op *op, int axis, int64_t input_size) {
  mr_window_axis window = mr_op_window_axis(op, axis);
  return mr_window_count(&window, input_size);
}

static void infer_convolution(const mr_op *op, mr_axes *shape) {
  mr_convolution_layout layout = mr_op_convolution_layout(op);
  const mr_value *input = op->operands[0];
  shape->items[layout.output_batch] = mr_dimension(input, layout.input_batch) / layout.batch_groups;
  shape->items[layout.output_feature] = mr_dimension(op->operands[1], layout.kernel_output_feature);
  for (int i = 0; i < layout.output_spatial.count; i++) {
    shape->items[layout.output_spatial.items[i]] =
        count_windows(op, i, mr_dimension(input, layout.input_spatial.items[i]));
  }
}

static void infer_fft(const mr_op *op, mr_axes *shape) {
  mr_integers lengths = mr_get_integers(op->attributes, "fft_length");
  if (lengths.count == 0) return;
  int64_t length = lengths.items[lengths.count - 1];
  int64_t *last = &shape->items[shape->count - 1];
  if (mr_get_text_is(op->attributes, "fft_type", "RFFT")) *last = length ? length / 2 + 1 : 0;
  if (mr_get_text_is(op->attributes, "fft_type", "IRFFT")) *last = length;
}

// Changes `shape`, which starts as the first operand's, for the ops that move or combine axes.
static bool infer_from_first(const mr_op *op, mr_axes *shape) {
  const mr_value *first = op->operands[0];
  const mr_value *result = op->results[0];
  switch (op->opcode) {
    case MR_OP_BITCAST_CONVERT:
      if (mr_rank(result) > shape->count) mr_axes_add(shape, mr_dimension(result, shape->count));
      shape->count = mr_rank(result);
      return true;
    case MR_OP_CONCATENATE:
      infer_concatenate(op, shape);
      return true;
    case MR_OP_CONVOLUTION:
      infer_convolution(op, shape);
      return true;
    case MR_OP_DOT_GENERAL:
      *shape = infer_dot(op);
      return true;
    case MR_OP_DYNAMIC_SLICE:
      *shape = mr_axes_from(mr_get_integers(op->attributes, "slice_sizes"));
      return true;
    case MR_OP_FFT:
      infer_fft(op, shape);
      return true;
    case MR_OP_GATHER:
      *shape = infer_gather(op);
      return true;
    case MR_OP_PAD:
      infer_pad(op, shape);
      return true;
    case MR_OP_REDUCE:
      shape->count = 0;
      add_sizes(shape, first, mr_get_integers(op->attributes, "dimensions"), MR_NO_INTEGERS);
      return true;
    case MR_OP_REDUCE_WINDOW:
      for (int i = 0; i < shape->count; i++)
        shape->items[i] = count_windows(op, i, shape->items[i]);
      return true;
    case MR_OP_SLICE:
      infer_slice(op, shape);
      return true;
    case MR_OP_TOP_K:
      shape->items[shape->count - 1] = mr_get_integer(op->attributes, "k", 0);
      return true;
    case MR_OP_TRANSPOSE:
      *shape = mr_axes_select(mr_shape(first), mr_get_integers(op->attributes, "permutation"));
      return true;
    default:
      return false;
  }
}

// The operand whose shape a result has, or -1.
static int model_operand(const mr_op *op, int result) {
  switch (op->opcode) {
    case MR_OP_CLAMP:
    case MR_OP_SELECT:
    case MR_OP_TRIANGULAR_SOLVE:
      return 1;
    case MR_OP_BATCH_NORM_GRAD:
    case MR_OP_BATCH_NORM_TRAINING:
      return result > 0;
    case MR_OP_ALL_REDUCE:
    case MR_OP_BATCH_NORM_INFERENCE:
    case MR_OP_CHOLESKY:
    case MR_OP_COLLECTIVE_BROADCAST:
    case MR_OP_COLLECTIVE_PERMUTE:
    case MR_OP_CONSTANT_LIKE:
    case MR_OP_DYNAMIC_UPDATE_SLICE:
    case MR_OP_MAP:
    case MR_OP_OPTIMIZATION_BARRIER:
    case MR_OP_REVERSE:
    case MR_OP_SCATTER:
    case MR_OP_SELECT_AND_SCATTER:
    case MR_OP_SORT:
      return result;
    default:
      if (mr_op_is_annotation(op)) return result < op->operand_count ? result : -1;
      return mr_opcode_has_trait(op->opcode, MR_ELEMENTWISE) ? 0 : -1;
  }
}

mr_status mr_infer_shapes(mr_module *module, mr_op *op) {
  for (int i = 0; i < op->result_count && op->operand_count > 0; i++) {
    if (mr_type_is_static(op->results[i]->type)) continue;
    int model = model_operand(op, i);
    mr_axes shape = mr_axes_from(mr_shape(op->operands[model < 0 ? 0 : model]));
    if (model < 0 && !infer_from_first(op, &shape)) continue;
    MR_TRY(mr_refine_value(module, op, op->results[i], mr_axes_list(&shape)));
  }
  return MR_OK;
}
