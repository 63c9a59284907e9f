// Merges broadcasts, transposes and reshapes, with each other and with the ops around them.
#include "compiler/passes/match.h"
#include "compiler/passes/simplify.h"

// A value that moves whole axes of its source, and repeats it along any others: a broadcast, a
// transpose, or a reshape that only adds and drops axes of size 1.
typedef struct view {
  mr_value *source;
  mr_axes targets;  // For each axis of the source, the view's axis, or -1 where its size is 1.
} view;

static bool match_unit_reshape(const mr_op *op, mr_axes *out_targets) {
  mr_integers from = mr_shape(op->operands[0]);
  mr_integers to = mr_shape(op->results[0]);
  int target = 0;
  for (int axis = 0; axis < from.count; axis++) {
    if (from.items[axis] == 1) continue;
    while (target < to.count && to.items[target] == 1) target++;
    if (target == to.count || to.items[target] != from.items[axis]) return false;
    out_targets->items[axis] = target++;
  }
  return true;
}

static bool match_view(const mr_value *value, view *out_view) {
  const mr_op *op = value->producer;
  mr_axes *targets = &out_view->targets;
  if (mr_match(value, MR_OP_BROADCAST_IN_DIM)) {
    *targets = mr_axes_from(mr_get_integers(op->attributes, "broadcast_dimensions"));
  } else if (mr_match(value, MR_OP_TRANSPOSE)) {
    mr_integers permutation = mr_get_integers(op->attributes, "permutation");
    for (int i = 0; i < permutation.count; i++) targets->items[permutation.items[i]] = i;
  } else if (!mr_match(value, MR_OP_RESHAPE) || !match_unit_reshape(op, targets)) {
    return false;
  }
  out_view->source = op->operands[0];
  targets->count = mr_rank(out_view->source);
  for (int axis = 0; axis < targets->count; axis++) {
    if (mr_dimension(out_view->source, axis) == 1) targets->items[axis] = -1;
  }
  return true;
}

static bool keeps_order(const mr_axes *targets) {
  int64_t last = -1;
  for (int i = 0; i < targets->count; i++) {
    if (targets->items[i] < 0) continue;
    if (targets->items[i] < last) return false;
    last = targets->items[i];
  }
  return true;
}

static bool repeats(const view *view, mr_integers shape) {
  return mr_element_count(view->source) != mr_integers_product(shape);
}

// Gives each axis of size 1 a free axis of the view, the next in order where there is one.
static void place_unit_axes(mr_axes *targets, int rank) {
  for (int i = 0; i < targets->count; i++) {
    int64_t candidate = i ? targets->items[i - 1] + 1 : 0;
    while (targets->items[i] < 0) {
      candidate %= rank;
      if (!mr_integers_contain(mr_axes_list(targets), candidate)) targets->items[i] = candidate;
      candidate++;
    }
  }
}

// As a single op, or NULL if there is none that does it in an ordinary way.
static mr_value *build_view(const mr_builder *builder, view view, mr_integers shape) {
  bool is_copy = !repeats(&view, shape);
  if (is_copy && keeps_order(&view.targets)) return mr_build_reshape(builder, view.source, shape);
  int rank = view.targets.count;
  if (rank > shape.count || (is_copy && rank != shape.count)) return NULL;
  place_unit_axes(&view.targets, shape.count);
  if (!is_copy) return mr_build_broadcast(builder, view.source, shape, mr_axes_list(&view.targets));
  mr_axes permutation = {.count = rank};
  for (int axis = 0; axis < rank; axis++) permutation.items[view.targets.items[axis]] = axis;
  return mr_build_transpose(builder, view.source, mr_axes_list(&permutation));
}

static mr_value *merge_views(const mr_builder *builder, const mr_op *op) {
  mr_value *result = op->results[0];
  view outer;
  view inner;
  if (!match_view(result, &outer)) return NULL;
  const mr_op *iota = mr_match(outer.source, MR_OP_IOTA);
  if (iota) {
    int64_t axis = outer.targets.items[mr_get_integer(iota->attributes, "iota_dimension", 0)];
    if (axis < 0) return mr_build_like(builder, result, 0);
    return mr_build_iota(builder, result->type->element, mr_shape(result), (int)axis);
  }
  if (match_view(outer.source, &inner)) {
    for (int axis = 0; axis < inner.targets.count; axis++) {
      int64_t *target = &inner.targets.items[axis];
      if (*target >= 0) *target = outer.targets.items[*target];
    }
    mr_value *merged = build_view(builder, inner, mr_shape(result));
    if (merged) return merged;
  }
  if (op->opcode == MR_OP_RESHAPE || repeats(&outer, mr_shape(result))) return NULL;
  bool is_reshape = keeps_order(&outer.targets);
  if (!is_reshape && op->opcode == MR_OP_TRANSPOSE) return NULL;
  return build_view(builder, outer, mr_shape(result));
}

static mr_value *merge_reshapes(const mr_builder *builder, const mr_op *op) {
  mr_value *operand = op->operands[0];
  mr_integers shape = mr_shape(op->results[0]);
  if (mr_integers_equal(shape, mr_shape(operand))) return operand;
  const mr_op *inner = mr_match(operand, MR_OP_RESHAPE);
  if (inner) return mr_build_reshape(builder, inner->operands[0], shape);
  inner = mr_match(operand, MR_OP_BROADCAST_IN_DIM);
  if (inner && mr_element_count(inner->operands[0]) == 1) {
    return mr_build_filled(builder, inner->operands[0], shape);
  }
  return NULL;
}

// An operand of an elementwise op, on the axes `kept` alone, along which it is all that varies.
static mr_value *narrow(const mr_builder *builder, mr_value *operand, mr_integers kept,
                        mr_integers shape) {
  const mr_attribute *splat = mr_match_splat(operand);
  if (splat) {
    const mr_type *type = mr_type_with_shape(builder->module->arena, operand->type, shape);
    return mr_build_constant(builder,
                             mr_splat_attribute(builder->module->arena, type, splat->data));
  }
  if (mr_rank(operand) == 0) return operand;
  view view;
  match_view(operand, &view);
  mr_axes sizes = {0};
  mr_axes targets = {0};
  for (int axis = 0; axis < view.targets.count; axis++) {
    if (view.targets.items[axis] < 0) continue;
    mr_axes_add(&sizes, mr_dimension(view.source, axis));
    mr_axes_add(&targets, mr_integers_find(kept, view.targets.items[axis]));
  }
  mr_value *squeezed = mr_build_reshape(builder, view.source, mr_axes_list(&sizes));
  return mr_build_broadcast(builder, squeezed, shape, mr_axes_list(&targets));
}

// Along an axis where no operand varies, the work is done once and then repeated.
static mr_value *compute_before_broadcast(const mr_builder *builder, const mr_op *op) {
  enum { MAX_OPERANDS = 3 };
  mr_value *result = op->results[0];
  bool varies[MR_MAX_RANK] = {0};
  for (int i = 0; i < op->operand_count; i++) {
    mr_value *operand = op->operands[i];
    if (mr_rank(operand) == 0 || mr_match_splat(operand)) continue;
    view view;
    if (!mr_match(operand, MR_OP_BROADCAST_IN_DIM) || !match_view(operand, &view)) return NULL;
    for (int axis = 0; axis < view.targets.count; axis++) {
      if (view.targets.items[axis] >= 0) varies[view.targets.items[axis]] = true;
    }
  }
  mr_axes kept = {0};
  for (int axis = 0; axis < mr_rank(result); axis++) {
    if (varies[axis]) mr_axes_add(&kept, axis);
  }
  mr_axes sizes = mr_axes_select(mr_shape(result), mr_axes_list(&kept));
  mr_integers shape = mr_axes_list(&sizes);
  if (mr_integers_product(shape) == mr_element_count(result)) return NULL;
  mr_value *operands[MAX_OPERANDS];
  for (int i = 0; i < op->operand_count; i++) {
    operands[i] = narrow(builder, op->operands[i], mr_axes_list(&kept), shape);
  }
  mr_value *narrowed = mr_build_similar(builder, op, operands, shape);
  return mr_build_broadcast(builder, narrowed, mr_shape(result), mr_axes_list(&kept));
}

static mr_value *rebuild_dot(const mr_builder *builder, const mr_op *dot, mr_value *left,
                             mr_value *right, mr_dot_axes axes) {
  const char *name = "dot_dimension_numbers";
  mr_op *made = mr_build_dot(builder, left, right, axes, dot->results[0]->type->element)->producer;
  made->attributes = mr_attribute_with(builder->module->arena, dot->attributes, name,
                                       mr_get(made->attributes, name));
  return made->results[0];
}

// A transpose that keeps the order of an operand's free axes only renames its axes.
static mr_value *absorb_operand_transpose(const mr_builder *builder, const mr_op *dot, int side) {
  const mr_op *transpose = mr_match(dot->operands[side], MR_OP_TRANSPOSE);
  if (!transpose) return NULL;
  mr_integers permutation = mr_get_integers(transpose->attributes, "permutation");
  mr_dot_axes axes = mr_op_dot_axes(dot);
  mr_integers *batch = side ? &axes.right_batch : &axes.left_batch;
  mr_integers *contracting = side ? &axes.right_contracting : &axes.left_contracting;
  mr_axes free_axes = mr_other_axes(permutation.count, *batch, *contracting);
  mr_axes free_sources = mr_axes_select(permutation, mr_axes_list(&free_axes));
  if (!keeps_order(&free_sources)) return NULL;
  mr_axes batch_sources = mr_axes_select(permutation, *batch);
  mr_axes contracting_sources = mr_axes_select(permutation, *contracting);
  *batch = mr_axes_list(&batch_sources);
  *contracting = mr_axes_list(&contracting_sources);
  mr_value *operands[] = {dot->operands[0], dot->operands[1]};
  operands[side] = transpose->operands[0];
  return rebuild_dot(builder, dot, operands[0], operands[1], axes);
}

// (A B)' is B' A'.
static mr_value *absorb_result_transpose(const mr_builder *builder, const mr_op *transpose) {
  const mr_op *dot = mr_match(transpose->operands[0], MR_OP_DOT_GENERAL);
  if (!dot || !mr_value_has_one_use(dot->results[0]) || dot->block != transpose->block) return NULL;
  if (mr_get(dot->attributes, "algorithm")) return NULL;
  mr_integers permutation = mr_get_integers(transpose->attributes, "permutation");
  mr_dot_axes axes = mr_op_dot_axes(dot);
  int batch_count = axes.left_batch.count;
  int left_count = mr_rank(dot->operands[0]) - batch_count - axes.left_contracting.count;
  int free_count = permutation.count - batch_count;
  for (int i = 0; i < permutation.count; i++) {
    int expected = i < batch_count ? i : batch_count + (i - batch_count + left_count) % free_count;
    if (permutation.items[i] != expected) return NULL;
  }
  mr_dot_axes swapped = {axes.right_batch, axes.left_batch, axes.right_contracting,
                         axes.left_contracting};
  return rebuild_dot(builder, dot, dot->operands[1], dot->operands[0], swapped);
}

mr_value *mr_simplify_views(const mr_builder *builder, const mr_op *op) {
  if (mr_op_is_elementwise(op)) return compute_before_broadcast(builder, op);
  mr_value *simpler = NULL;
  switch (op->opcode) {
    case MR_OP_BROADCAST_IN_DIM:
      return merge_views(builder, op);
    case MR_OP_RESHAPE:
      simpler = merge_reshapes(builder, op);
      return simpler ? simpler : merge_views(builder, op);
    case MR_OP_TRANSPOSE:
      simpler = merge_views(builder, op);
      return simpler ? simpler : absorb_result_transpose(builder, op);
    case MR_OP_DOT_GENERAL:
      simpler = absorb_operand_transpose(builder, op, 0);
      return simpler ? simpler : absorb_operand_transpose(builder, op, 1);
    default:
      return NULL;
  }
}
