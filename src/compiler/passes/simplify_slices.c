// Simplifies slices, and the pads, concatenations and updates that they undo.
#include "compiler/passes/match.h"
#include "compiler/passes/simplify.h"

// A slice searches the parts of a concatenation, so this keeps the pass linear.
#define MAX_SEARCHED_PARTS 1024

// The elements start + stride * i, for each i below size.
typedef struct box {
  mr_axes starts;
  mr_axes strides;
  mr_axes sizes;
} box;

static box box_of_slice(const mr_op *slice) {
  box box = {mr_axes_from(mr_get_integers(slice->attributes, "start_indices")),
             mr_axes_from(mr_get_integers(slice->attributes, "strides")),
             mr_axes_from(mr_shape(slice->results[0]))};
  for (int axis = 0; axis < box.sizes.count; axis++) {
    if (box.sizes.items[axis] == 1) box.strides.items[axis] = 1;
  }
  return box;
}

static int64_t box_limit(const box *box, int64_t axis) {
  return box->starts.items[axis] + (box->sizes.items[axis] - 1) * box->strides.items[axis] + 1;
}

static mr_value *build_box(const mr_builder *builder, mr_value *operand, const box *box) {
  if (mr_integers_equal(mr_axes_list(&box->sizes), mr_shape(operand))) return operand;
  int64_t limits[MR_MAX_RANK];
  for (int axis = 0; axis < box->sizes.count; axis++) limits[axis] = box_limit(box, axis);
  return mr_build_slice(builder, operand, box->starts.items, limits, box->strides.items);
}

static mr_value *slice_slice(const mr_builder *builder, box outer, const mr_op *slice) {
  box inner = box_of_slice(slice);
  for (int axis = 0; axis < outer.sizes.count; axis++) {
    int64_t stride = inner.strides.items[axis];
    outer.starts.items[axis] = inner.starts.items[axis] + outer.starts.items[axis] * stride;
    outer.strides.items[axis] *= stride;
  }
  return build_box(builder, slice->operands[0], &outer);
}

static mr_value *slice_concatenate(const mr_builder *builder, box box, const mr_op *concatenate) {
  int64_t axis = mr_get_integer(concatenate->attributes, "dimension", 0);
  for (int i = 0; i < concatenate->operand_count && box.starts.items[axis] >= 0; i++) {
    mr_value *part = concatenate->operands[i];
    if (box_limit(&box, axis) <= mr_dimension(part, axis)) return build_box(builder, part, &box);
    box.starts.items[axis] -= mr_dimension(part, axis);
  }
  return NULL;
}

static mr_value *slice_broadcast(const mr_builder *builder, const box *outer,
                                 const mr_op *broadcast) {
  mr_value *source = broadcast->operands[0];
  mr_integers axes = mr_get_integers(broadcast->attributes, "broadcast_dimensions");
  box inner = {0};
  for (int i = 0; i < axes.count; i++) {
    bool is_repeated = mr_dimension(source, i) == 1;
    mr_axes_add(&inner.starts, is_repeated ? 0 : outer->starts.items[axes.items[i]]);
    mr_axes_add(&inner.strides, is_repeated ? 1 : outer->strides.items[axes.items[i]]);
    mr_axes_add(&inner.sizes, is_repeated ? 1 : outer->sizes.items[axes.items[i]]);
  }
  mr_value *part = build_box(builder, source, &inner);
  return mr_build_broadcast(builder, part, mr_axes_list(&outer->sizes), axes);
}

// Slices a tensor in which `inset` lies at `offsets`, if the box is all inside that or all outside.
// `around` is the rest: a scalar or a whole tensor.
static mr_value *slice_inset(const mr_builder *builder, box outer, mr_value *inset,
                             const int64_t *offsets, mr_value *around) {
  box inner = outer;
  bool is_inside = true;
  bool is_outside = false;
  for (int axis = 0; axis < inner.sizes.count; axis++) {
    int64_t start = inner.starts.items[axis] -= offsets[axis];
    int64_t limit = box_limit(&inner, axis);
    is_inside &= start >= 0 && limit <= mr_dimension(inset, axis);
    is_outside |= limit <= 0 || start >= mr_dimension(inset, axis);
  }
  if (is_inside) return build_box(builder, inset, &inner);
  if (!is_outside || mr_rank(around) != 0) return NULL;
  return mr_build_filled(builder, around, mr_axes_list(&outer.sizes));
}

static bool is_all_zero(mr_integers list) {
  for (int i = 0; i < list.count; i++) {
    if (list.items[i] != 0) return false;
  }
  return true;
}

// The clamped starts of a window in the first operand, if they are known.
static bool match_starts(const mr_op *op, int first_start, mr_integers sizes, int64_t *out_starts) {
  for (int axis = 0; axis < sizes.count; axis++) {
    int64_t room = mr_dimension(op->operands[0], axis) - sizes.items[axis];
    const mr_attribute *start = mr_match_constant(op->operands[first_start + axis]);
    if (!start && room > 0) return false;
    out_starts[axis] = start ? mr_max(0, mr_min(mr_dense_index(start, 0), room)) : 0;
  }
  return true;
}

static mr_value *simplify_slice(const mr_builder *builder, const mr_op *op) {
  mr_value *operand = op->operands[0];
  if (mr_integers_equal(mr_shape(operand), mr_shape(op->results[0]))) return operand;
  const mr_op *inner = operand->producer;
  if (!inner || inner->operand_count > MAX_SEARCHED_PARTS) return NULL;
  box box = box_of_slice(op);
  if (mr_match(operand, MR_OP_SLICE)) return slice_slice(builder, box, inner);
  if (mr_match(operand, MR_OP_CONCATENATE)) return slice_concatenate(builder, box, inner);
  if (mr_match(operand, MR_OP_BROADCAST_IN_DIM)) return slice_broadcast(builder, &box, inner);
  if (mr_match(operand, MR_OP_PAD) &&
      is_all_zero(mr_get_integers(inner->attributes, "interior_padding"))) {
    mr_integers low = mr_get_integers(inner->attributes, "edge_padding_low");
    return slice_inset(builder, box, inner->operands[0], low.items, inner->operands[1]);
  }
  // A read beside an update stays on the updated tensor, which may have overwritten the old one.
  int64_t starts[MR_MAX_RANK];
  if (mr_match(operand, MR_OP_DYNAMIC_UPDATE_SLICE) &&
      match_starts(inner, 2, mr_shape(inner->operands[1]), starts)) {
    return slice_inset(builder, box, inner->operands[1], starts, inner->operands[0]);
  }
  return NULL;
}

static mr_value *simplify_dynamic_slice(const mr_builder *builder, const mr_op *op) {
  box box = {.sizes = mr_axes_from(mr_shape(op->results[0]))};
  if (!match_starts(op, 1, mr_shape(op->results[0]), box.starts.items)) return NULL;
  for (int axis = 0; axis < box.sizes.count; axis++) box.strides.items[axis] = 1;
  return build_box(builder, op->operands[0], &box);
}

// A small tensor with one known row replaced is its pieces joined, which later slices see through.
static mr_value *replace_row(const mr_builder *builder, const mr_op *op) {
  enum { MOST_ELEMENTS = 64 };
  mr_value *old = op->operands[0];
  mr_value *update = op->operands[1];
  int64_t starts[MR_MAX_RANK];
  if (mr_rank(old) < 2 || mr_element_count(old) > MOST_ELEMENTS ||
      !match_starts(op, 2, mr_shape(update), starts))
    return NULL;
  int64_t rows = mr_dimension(old, 0);
  if (mr_element_count(update) * rows != mr_element_count(old) * mr_dimension(update, 0))
    return NULL;
  mr_value *pieces[3];
  int count = 0;
  int64_t end = starts[0] + mr_dimension(update, 0);
  if (starts[0] > 0) pieces[count++] = mr_build_slice_axis(builder, old, 0, 0, starts[0]);
  pieces[count++] = update;
  if (end < rows) pieces[count++] = mr_build_slice_axis(builder, old, 0, end, rows);
  return mr_build_concatenate(builder, count, pieces, 0);
}

static mr_value *simplify_update(const mr_builder *builder, const mr_op *op) {
  mr_value *update = op->operands[1];
  if (mr_element_count(update) == 0) return op->operands[0];
  return mr_integers_equal(mr_shape(update), mr_shape(op->operands[0])) ? update
                                                                        : replace_row(builder, op);
}

static mr_value *simplify_pad(const mr_op *op) {
  bool changes_nothing = mr_integers_equal(mr_shape(op->operands[0]), mr_shape(op->results[0])) &&
                         is_all_zero(mr_get_integers(op->attributes, "edge_padding_low")) &&
                         is_all_zero(mr_get_integers(op->attributes, "edge_padding_high"));
  return changes_nothing ? op->operands[0] : NULL;
}

static mr_value *simplify_reverse(const mr_op *op) {
  mr_integers axes = mr_get_integers(op->attributes, "dimensions");
  mr_axes sizes = mr_axes_select(mr_shape(op->operands[0]), axes);
  if (mr_integers_product(mr_axes_list(&sizes)) == 1) return op->operands[0];
  const mr_op *inner = mr_match(op->operands[0], MR_OP_REVERSE);
  if (!inner || !mr_integers_equal(axes, mr_get_integers(inner->attributes, "dimensions"))) {
    return NULL;
  }
  return inner->operands[0];
}

// Parts that lie side by side in one tensor are one slice of it.
static mr_value *join_slices(const mr_builder *builder, const mr_op *op, int64_t axis) {
  const mr_op *first = mr_match(op->operands[0], MR_OP_SLICE);
  if (!first) return NULL;
  box joined = box_of_slice(first);
  mr_axes next_starts = joined.starts;
  for (int i = 0; i < op->operand_count; i++) {
    const mr_op *slice = mr_match(op->operands[i], MR_OP_SLICE);
    if (!slice || slice->operands[0] != first->operands[0]) return NULL;
    box part = box_of_slice(slice);
    bool follows = mr_integers_equal(mr_axes_list(&part.starts), mr_axes_list(&next_starts)) &&
                   mr_integers_equal(mr_axes_list(&part.strides), mr_axes_list(&joined.strides));
    if (!follows || part.strides.items[axis] != 1) return NULL;
    next_starts.items[axis] += part.sizes.items[axis];
  }
  joined.sizes = mr_axes_from(mr_shape(op->results[0]));
  return build_box(builder, first->operands[0], &joined);
}

static mr_value *simplify_concatenate(const mr_builder *builder, const mr_op *op) {
  int axis = (int)mr_get_integer(op->attributes, "dimension", 0);
  int count = 0;
  for (int i = 0; i < op->operand_count; i++) count += mr_element_count(op->operands[i]) > 0;
  if (count == op->operand_count && count > 1) return join_slices(builder, op, axis);
  mr_value **parts = MR_NEW_ARRAY(builder->module->arena, mr_value *, count);
  for (int i = 0, kept = 0; i < op->operand_count; i++) {
    if (mr_element_count(op->operands[i]) > 0) parts[kept++] = op->operands[i];
  }
  return mr_build_concatenate(builder, count, parts, axis);
}

mr_value *mr_simplify_slices(const mr_builder *builder, const mr_op *op) {
  switch (op->opcode) {
    case MR_OP_SLICE:
      return simplify_slice(builder, op);
    case MR_OP_DYNAMIC_SLICE:
      return simplify_dynamic_slice(builder, op);
    case MR_OP_DYNAMIC_UPDATE_SLICE:
      return simplify_update(builder, op);
    case MR_OP_PAD:
      return simplify_pad(op);
    case MR_OP_REVERSE:
      return simplify_reverse(op);
    case MR_OP_CONCATENATE:
      return simplify_concatenate(builder, op);
    default:
      return NULL;
  }
}
