// Ops that move elements by a fixed pattern, or make them from indices, and their dynamic forms.
#include <string.h>

#include "eval/ops/ops.h"

// Where the elements of some shape lie in a tensor.
typedef struct placement {
  const mr_tensor *tensor;
  int64_t start;
  int64_t strides[MR_MAX_RANK];
} placement;

static placement whole(const mr_tensor *tensor) {
  placement place = {tensor};
  mr_row_major_strides(tensor->type->shape, place.strides);
  return place;
}

static char *address(const placement *place, int rank, const int64_t *index) {
  int64_t offset = place->start;
  for (int i = 0; i < rank; i++) offset += index[i] * place->strides[i];
  return place->tensor->data + offset * place->tensor->element_size;
}

static void copy_elements(mr_integers shape, const placement *target, const placement *source) {
  if (mr_integers_contain(shape, 0)) return;
  int64_t index[MR_MAX_RANK] = {0};
  do {
    memcpy(address(target, shape.count, index), address(source, shape.count, index),
           target->tensor->element_size);
  } while (mr_next_index(shape, index));
}

static void fill_result(const mr_step *step, const placement *source) {
  placement target = whole(step->out);
  copy_elements(step->out->type->shape, &target, source);
}

static bool expect_sizes_agree(const mr_step *step, bool agree) {
  if (!agree)
    mr_step_fail(step, MR_INVALID_ARGUMENT, "its operands do not give the result's shape");
  return agree;
}

// A list that is an attribute of the static form of an op, and an operand of the dynamic one.
static void read_list(const mr_step *step, const char *name, int operand, int64_t *out_items) {
  for (int i = 0; i < step->in->type->shape.count; i++) {
    out_items[i] = operand < step->op->operand_count ? mr_tensor_get_index(&step->in[operand], i)
                                                     : mr_step_integers(step, name).items[i];
  }
}

// The dynamic forms state the result's shape in their last operand.
static bool has_stated_shape(const mr_step *step, int static_operand_count) {
  if (step->op->operand_count == static_operand_count) return true;
  mr_integers shape = step->out->type->shape;
  bool agree = true;
  for (int i = 0; i < shape.count; i++) {
    agree &= mr_tensor_get_index(&step->in[static_operand_count], i) == shape.items[i];
  }
  return expect_sizes_agree(step, agree);
}

static void evaluate_broadcast(const mr_step *step) {
  if (!has_stated_shape(step, 1)) return;
  mr_integers shape = step->in->type->shape;
  mr_integers axes = mr_step_integers(step, "broadcast_dimensions");
  int new_axes = step->out->type->shape.count - shape.count;
  placement operand = whole(step->in);
  placement source = {step->in};
  for (int i = 0; i < shape.count; i++) {
    int64_t axis = step->op->opcode == MR_OP_BROADCAST ? new_axes + i : axes.items[i];
    source.strides[axis] = shape.items[i] == 1 ? 0 : operand.strides[i];
  }
  fill_result(step, &source);
}

static void evaluate_reshape(const mr_step *step) {
  if (has_stated_shape(step, 1)) mr_tensor_copy(step->out, step->in);
}

static void evaluate_transpose(const mr_step *step) {
  mr_integers permutation = mr_step_integers(step, "permutation");
  placement operand = whole(step->in);
  placement source = {step->in};
  for (int i = 0; i < permutation.count; i++) {
    source.strides[i] = operand.strides[permutation.items[i]];
  }
  fill_result(step, &source);
}

static void evaluate_reverse(const mr_step *step) {
  mr_integers axes = mr_step_integers(step, "dimensions");
  placement source = whole(step->in);
  for (int i = 0; i < axes.count; i++) {
    int64_t axis = axes.items[i];
    source.start += (step->in->type->shape.items[axis] - 1) * source.strides[axis];
    source.strides[axis] = -source.strides[axis];
  }
  fill_result(step, &source);
}

static void evaluate_slice(const mr_step *step) {
  int64_t starts[MR_MAX_RANK];
  int64_t limits[MR_MAX_RANK];
  int64_t strides[MR_MAX_RANK];
  read_list(step, "start_indices", 1, starts);
  read_list(step, "limit_indices", 2, limits);
  read_list(step, "strides", 3, strides);
  placement source = whole(step->in);
  for (int i = 0; i < step->in->type->shape.count; i++) {
    int64_t size = step->out->type->shape.items[i];
    int64_t room = step->in->type->shape.items[i];
    int64_t extent = limits[i] - starts[i];
    bool fits = strides[i] > 0 && extent >= 0 && extent <= room;
    if (!expect_sizes_agree(step, fits && size == (extent ? (extent - 1) / strides[i] + 1 : 0))) {
      return;
    }
    source.start += mr_max(0, mr_min(starts[i], room - extent)) * source.strides[i];
    source.strides[i] *= size > 1 ? strides[i] : 0;
  }
  fill_result(step, &source);
}

// The part of `tensor` that has the shape `part`, with its start moved inside.
static placement clamped_part(const mr_tensor *tensor, mr_integers part, const mr_tensor *starts) {
  placement place = whole(tensor);
  for (int i = 0; i < part.count; i++) {
    int64_t last_start = tensor->type->shape.items[i] - part.items[i];
    int64_t start = mr_max(0, mr_min(mr_tensor_get_index(&starts[i], 0), last_start));
    place.start += start * place.strides[i];
  }
  return place;
}

static void evaluate_dynamic_slice(const mr_step *step) {
  placement source = clamped_part(step->in, step->out->type->shape, &step->in[1]);
  fill_result(step, &source);
}

static void evaluate_dynamic_update_slice(const mr_step *step) {
  mr_integers shape = step->in[1].type->shape;
  placement target = clamped_part(step->out, shape, &step->in[2]);
  placement source = whole(&step->in[1]);
  mr_tensor_copy(step->out, step->in);
  copy_elements(shape, &target, &source);
}

static void evaluate_concatenate(const mr_step *step) {
  int64_t axis = mr_step_integer(step, "dimension");
  placement target = whole(step->out);
  for (int i = 0; i < step->op->operand_count; i++) {
    placement source = whole(&step->in[i]);
    copy_elements(step->in[i].type->shape, &target, &source);
    target.start += step->in[i].type->shape.items[axis] * target.strides[axis];
  }
}

static void evaluate_pad(const mr_step *step) {
  int64_t low[MR_MAX_RANK];
  int64_t high[MR_MAX_RANK];
  int64_t interior[MR_MAX_RANK];
  read_list(step, "edge_padding_low", 2, low);
  read_list(step, "edge_padding_high", 3, high);
  read_list(step, "interior_padding", 4, interior);
  mr_integers shape = step->out->type->shape;
  for (int i = 0; i < shape.count; i++) {
    int64_t size = step->in->type->shape.items[i];
    __int128 padded = (__int128)mr_max(size - 1, 0) * interior[i] + size + low[i] + high[i];
    if (!expect_sizes_agree(step, interior[i] >= 0 && padded == shape.items[i])) return;
  }
  fill_result(step, &(placement){&step->in[1]});
  MR_FOR_EACH_INDEX (index, flat, step->in) {
    int64_t target[MR_MAX_RANK];
    bool is_inside = true;
    for (int i = 0; i < shape.count; i++) {
      target[i] = low[i] + index[i] * interior[i] + index[i];
      is_inside &= target[i] >= 0 && target[i] < shape.items[i];
    }
    if (is_inside) mr_tensor_move(step->out, mr_flat_index(shape, target), step->in, flat);
  }
}

static void evaluate_iota(const mr_step *step) {
  if (!has_stated_shape(step, 0)) return;
  int64_t axis = mr_step_integer(step, "iota_dimension");
  MR_FOR_EACH_INDEX (index, flat, step->out) {
    mr_tensor_set(step->out, flat, (mr_number){index[axis], (double)index[axis]});
  }
}

static void evaluate_constant_like(const mr_step *step) {
  const mr_attribute *value = mr_get(step->op->attributes, "value");
  mr_number number = {value->integer, value->real};
  if (value->kind == MR_ATTRIBUTE_DENSE) {
    mr_tensor element = mr_tensor_view(value->type, value->data);
    number = mr_tensor_get(&element, 0);
  } else if (value->kind != MR_ATTRIBUTE_INTEGER && value->kind != MR_ATTRIBUTE_FLOAT) {
    mr_step_fail(step, MR_UNIMPLEMENTED, "its value is not a plain number");
  }
  for (int64_t i = 0; i < step->out->count; i++) mr_tensor_set(step->out, i, number);
}

static void evaluate_get_dimension_size(const mr_step *step) {
  int64_t size = step->in->type->shape.items[mr_step_integer(step, "dimension")];
  mr_tensor_set(step->out, 0, (mr_number){size});
}

static void evaluate_set_dimension_size(const mr_step *step) {
  int64_t axis = mr_step_integer(step, "dimension");
  int64_t size = mr_tensor_get_index(&step->in[1], 0);
  bool fits =
      size == step->out->type->shape.items[axis] && size <= step->in->type->shape.items[axis];
  placement source = whole(step->in);
  if (expect_sizes_agree(step, fits)) fill_result(step, &source);
}

mr_step_function mr_movement_step(const mr_op *op) {
  switch (op->opcode) {
    case MR_OP_BROADCAST:
    case MR_OP_BROADCAST_IN_DIM:
    case MR_OP_DYNAMIC_BROADCAST_IN_DIM:
      return evaluate_broadcast;
    case MR_OP_CONCATENATE:
      return evaluate_concatenate;
    case MR_OP_CONSTANT_LIKE:
      return evaluate_constant_like;
    case MR_OP_DYNAMIC_SLICE:
      return evaluate_dynamic_slice;
    case MR_OP_DYNAMIC_UPDATE_SLICE:
      return evaluate_dynamic_update_slice;
    case MR_OP_GET_DIMENSION_SIZE:
      return evaluate_get_dimension_size;
    case MR_OP_IOTA:
    case MR_OP_DYNAMIC_IOTA:
      return evaluate_iota;
    case MR_OP_PAD:
    case MR_OP_DYNAMIC_PAD:
      return evaluate_pad;
    case MR_OP_RESHAPE:
    case MR_OP_DYNAMIC_RESHAPE:
      return evaluate_reshape;
    case MR_OP_REVERSE:
      return evaluate_reverse;
    case MR_OP_SET_DIMENSION_SIZE:
      return evaluate_set_dimension_size;
    case MR_OP_SLICE:
    case MR_OP_REAL_DYNAMIC_SLICE:
      return evaluate_slice;
    case MR_OP_TRANSPOSE:
      return evaluate_transpose;
    default:
      return NULL;
  }
}
