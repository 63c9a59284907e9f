#include "compiler/codegen/fusion/reduction.h"

#include "compiler/scalar/real.h"
#include "ir/builder.h"

enum { LONGEST_UNROLLED = 4 };

typedef struct reduction {
  mr_expander *expander;
  const mr_op *op;
  mr_node *const *index;  // Of the result.
  int count;              // Of accumulators, which are scalars and so may have two nodes each.
  mr_scalar *initial;
  // A maximum of floats is kept as the minimum of their negatives, which takes fewer instructions.
  bool is_negated;
} reduction;

static bool is_contraction(const mr_op *op) {
  return op->opcode == MR_OP_DOT_GENERAL || op->opcode == MR_OP_CONVOLUTION;
}

static bool has_plain_combiner(const mr_op *op) {
  return mr_opcode_has_trait(mr_match_combiner(op->regions[0]), MR_COMMUTATIVE);
}

// An unsigned type as wide as the numbers whose comparison gave `flags`, or else a byte.
static mr_element_type mask_type(const mr_value *flags) {
  enum { MOST_STEPS = 8 };
  for (int step = 0; step < MOST_STEPS && flags->type->element == MR_BOOL; step++) {
    const mr_op *producer = flags->producer;
    if (!producer || !producer->operand_count || producer->region_count) break;
    flags = producer->operands[0];
  }
  int64_t size = mr_max(mr_traits(flags->type->element)->size, 1);  // A token has none.
  return mr_element_type_of(MR_KIND_UNSIGNED, 8 * (int)mr_min(size, 8));
}

static bool is_bitwise(const mr_op *op) {
  mr_opcode combiner = is_contraction(op) ? MR_OP_UNKNOWN : mr_match_combiner(op->regions[0]);
  return combiner == MR_OP_AND || combiner == MR_OP_OR || combiner == MR_OP_XOR;
}

// Sums and products of narrow floats are kept in f32, and rounded once. Flags are kept as integers,
// which need no packing after each comparison.
static mr_element_type accumulator_type(const mr_op *op, int result) {
  mr_element_type type = op->results[result]->type->element;
  if (type == MR_BOOL && is_bitwise(op) && mr_reduction_length(op) > LONGEST_UNROLLED)
    return mask_type(op->operands[result]);
  bool may_widen = is_contraction(op) || has_plain_combiner(op);
  return may_widen && mr_is_float(type) ? mr_working_type(type) : type;
}

static mr_scalar negate_if_needed(const reduction *r, mr_scalar scalar) {
  if (r->is_negated)
    scalar.parts[0] = mr_node_unary(r->expander->graph, MR_NODE_NEGATE, scalar.parts[0]);
  return scalar;
}

static void combine(const reduction *r, const mr_scalar *left, const mr_scalar *right,
                    mr_scalar *out) {
  mr_graph *graph = r->expander->graph;
  if (r->is_negated) {
    mr_term least = mr_real_apply(MR_OP_MINIMUM, left->type, (mr_term){graph, left->parts[0]},
                                  (mr_term){graph, right->parts[0]});
    *out = (mr_scalar){left->type, {least.node}};
    return;
  }
  if (is_contraction(r->op)) {
    mr_scalar one = {MR_BOOL, {mr_node_bool(graph, true)}};
    mr_scalar sum = *left;
    if (mr_is_complex(sum.type) || mr_is_float(sum.type)) {
      for (int part = 0; part < mr_part_count(sum.type); part++) {
        sum.parts[part] = mr_node_binary(graph, MR_NODE_ADD, left->parts[part], right->parts[part]);
      }
      *out = sum;
    } else {
      *out = mr_scalar_multiply_add(graph, *right, mr_scalar_convert(graph, one, sum.type), sum);
    }
    return;
  }
  mr_scalar *arguments = MR_NEW_ARRAY(graph->arena, mr_scalar, 2 * r->count);
  for (int i = 0; i < r->count; i++) {
    arguments[i] = left[i];
    arguments[r->count + i] = right[i];
  }
  mr_apply_region(r->expander, r->op->regions[0], arguments, out);
}

// Spreads `position` over the listed axes of `value`.
static void place_on_axes(mr_graph *graph, const mr_value *value, mr_integers axes,
                          mr_node *position, mr_node **index) {
  int64_t sizes[MR_MAX_RANK];
  mr_node *digits[MR_MAX_RANK];
  for (int i = 0; i < axes.count; i++) sizes[i] = mr_dimension(value, axes.items[i]);
  mr_index_unflatten(graph, (mr_integers){sizes, axes.count}, position, digits);
  for (int i = 0; i < axes.count; i++) index[axes.items[i]] = digits[i];
}

// Fills the entries of `index` that are NULL from `next`, and returns what is left of that.
static mr_node *const *fill_other_axes(int rank, mr_node **index, mr_node *const *next) {
  for (int axis = 0; axis < rank; axis++) {
    if (!index[axis]) index[axis] = *next++;
  }
  return next;
}

static mr_node *locate_reduce(const reduction *r, mr_node *position, mr_node **source) {
  const mr_value *operand = r->op->operands[0];
  mr_integers listed = mr_get_integers(r->op->attributes, "dimensions");
  int64_t axes[MR_MAX_RANK];
  int count = 0;
  for (int axis = 0; axis < mr_rank(operand); axis++) {
    if (mr_integers_contain(listed, axis)) axes[count++] = axis;
  }
  place_on_axes(r->expander->graph, operand, (mr_integers){axes, count}, position, source);
  fill_other_axes(mr_rank(operand), source, r->index);
  return mr_node_bool(r->expander->graph, true);
}

// The operand's index under element `offset` of window number `position`.
static mr_node *slide(mr_graph *graph, const mr_window_axis *window, mr_node *position,
                      mr_node *offset, int64_t size, mr_node **is_inside) {
  int64_t steps[] = {window->stride, window->window_dilation};
  mr_node *padded = mr_index_sum(graph, 2, (mr_node *[]){position, offset}, steps, 0);
  return mr_unpad_index(graph, padded, window->low, window->base_dilation, size, is_inside);
}

static mr_node *locate_window(const reduction *r, mr_node *position, mr_node **source) {
  mr_graph *graph = r->expander->graph;
  const mr_value *operand = r->op->operands[0];
  mr_node *is_inside = mr_node_bool(graph, true);
  mr_index_unflatten(graph, mr_get_integers(r->op->attributes, "window_dimensions"), position,
                     source);
  for (int axis = 0; axis < mr_rank(operand); axis++) {
    mr_window_axis window = mr_op_window_axis(r->op, axis);
    source[axis] = slide(graph, &window, r->index[axis], source[axis], mr_dimension(operand, axis),
                         &is_inside);
  }
  return is_inside;
}

static void step_with_region(const reduction *r, mr_node *position, mr_scalar *accumulators) {
  mr_graph *graph = r->expander->graph;
  mr_node *source[MR_MAX_RANK] = {0};
  mr_node *is_inside = r->op->opcode == MR_OP_REDUCE ? locate_reduce(r, position, source)
                                                     : locate_window(r, position, source);
  mr_scalar *elements = MR_NEW_ARRAY(graph->arena, mr_scalar, r->count);
  for (int i = 0; i < r->count; i++) {
    mr_scalar element = mr_element(r->expander, r->op->operands[i], source);
    elements[i] = negate_if_needed(r, mr_scalar_convert(graph, element, r->initial[i].type));
  }
  combine(r, accumulators, elements, elements);
  // As in XLA, padding and holes are skipped.
  for (int i = 0; i < r->count; i++) {
    accumulators[i] = mr_select_scalar(graph, is_inside, elements[i], accumulators[i]);
  }
}

static mr_node *locate_dot(const reduction *r, mr_node *position, mr_node **left, mr_node **right) {
  mr_graph *graph = r->expander->graph;
  mr_dot_axes axes = mr_op_dot_axes(r->op);
  place_on_axes(graph, r->op->operands[0], axes.left_contracting, position, left);
  place_on_axes(graph, r->op->operands[1], axes.right_contracting, position, right);
  for (int i = 0; i < axes.left_batch.count; i++) {
    left[axes.left_batch.items[i]] = r->index[i];
    right[axes.right_batch.items[i]] = r->index[i];
  }
  mr_node *const *rest =
      fill_other_axes(mr_rank(r->op->operands[0]), left, r->index + axes.left_batch.count);
  fill_other_axes(mr_rank(r->op->operands[1]), right, rest);
  return mr_node_bool(graph, true);
}

static mr_node *locate_convolution(const reduction *r, mr_node *position, mr_node **left,
                                   mr_node **right) {
  mr_graph *graph = r->expander->graph;
  const mr_op *op = r->op;
  const mr_value *kernel = op->operands[1];
  mr_convolution_layout layout = mr_op_convolution_layout(op);
  int64_t summed[MR_MAX_RANK];
  for (int i = 0; i < mr_rank(kernel) - 1; i++) summed[i] = i + (i >= layout.kernel_output_feature);
  place_on_axes(graph, kernel, (mr_integers){summed, mr_rank(kernel) - 1}, position, right);
  mr_node *feature = r->index[layout.output_feature];
  right[layout.kernel_output_feature] = feature;

  int64_t features = mr_dimension(kernel, layout.kernel_output_feature);
  mr_node *feature_group = mr_index_quotient(graph, feature, features / layout.feature_groups);
  mr_node *batch_group = mr_index_quotient(graph, feature, features / layout.batch_groups);
  left[layout.input_feature] =
      mr_index_add(graph, right[layout.kernel_input_feature], feature_group,
                   mr_dimension(kernel, layout.kernel_input_feature));
  left[layout.input_batch] = mr_index_add(graph, r->index[layout.output_batch], batch_group,
                                          mr_dimension(op->results[0], layout.output_batch));

  mr_node *is_inside = mr_node_bool(graph, true);
  for (int i = 0; i < layout.input_spatial.count; i++) {
    mr_window_axis window = mr_op_window_axis(op, i);
    mr_node **tap = &right[layout.kernel_spatial.items[i]];
    int64_t axis = layout.input_spatial.items[i];
    left[axis] = slide(graph, &window, r->index[layout.output_spatial.items[i]], *tap,
                       mr_dimension(op->operands[0], axis), &is_inside);
    if (window.is_reversed) *tap = mr_index_affine(graph, *tap, -1, window.size - 1);
  }
  return is_inside;
}

static void step_contraction(const reduction *r, mr_node *position, mr_scalar *sum) {
  mr_graph *graph = r->expander->graph;
  mr_node *indices[2][MR_MAX_RANK] = {{0}};
  mr_node *is_inside = r->op->opcode == MR_OP_DOT_GENERAL
                           ? locate_dot(r, position, indices[0], indices[1])
                           : locate_convolution(r, position, indices[0], indices[1]);
  mr_scalar factors[2];
  for (int i = 0; i < 2; i++) {
    factors[i] = mr_scalar_convert(graph, mr_element(r->expander, r->op->operands[i], indices[i]),
                                   sum->type);
  }
  factors[0] = mr_select_scalar(graph, is_inside, factors[0], r->initial[0]);
  *sum = mr_scalar_multiply_add(graph, factors[0], factors[1], *sum);
}

static void step(const reduction *r, mr_node *position, mr_scalar *accumulators) {
  if (is_contraction(r->op)) {
    step_contraction(r, position, accumulators);
  } else {
    step_with_region(r, position, accumulators);
  }
}

static mr_node_list flatten(mr_graph *graph, int count, const mr_scalar *scalars) {
  mr_node_list nodes = {0};
  for (int i = 0; i < count; i++) {
    for (int part = 0; part < mr_part_count(scalars[i].type); part++)
      MR_PUSH(graph->arena, &nodes, scalars[i].parts[part]);
  }
  return nodes;
}

// Scalars like the accumulators, made of the parameters or the results from `first` on.
static mr_scalar *placeholders(const reduction *r, mr_node *reduce, int first) {
  mr_graph *graph = r->expander->graph;
  mr_scalar *scalars = mr_arena_copy(graph->arena, r->initial, (size_t)r->count * sizeof *scalars);
  for (mr_scalar *scalar = scalars; scalar < scalars + r->count; scalar++) {
    for (int part = 0; part < mr_part_count(scalar->type); part++, first++) {
      scalar->parts[part] = reduce ? mr_node_result(graph, reduce, first)
                                   : mr_node_parameter(graph, scalar->parts[part]->type, first);
    }
  }
  return scalars;
}

// Partial results each start from the initial value, so it must not matter how often that counts.
static mr_reduce_order choose_order(const reduction *r) {
  if (is_contraction(r->op)) return MR_ANY_ORDER;
  bool is_plain = has_plain_combiner(r->op);
  if (!is_plain && r->op->opcode == MR_OP_REDUCE_WINDOW) return MR_IN_ORDER;
  mr_scalar *twice = MR_NEW_ARRAY(r->expander->graph->arena, mr_scalar, r->count);
  combine(r, r->initial, r->initial, twice);
  for (int i = 0; i < r->count; i++) {
    if (twice[i].parts[0] != r->initial[i].parts[0] || twice[i].parts[1] != r->initial[i].parts[1])
      return MR_IN_ORDER;
  }
  return r->count == 2 && mr_is_signed(r->initial[1].type) ? MR_BY_POSITION : MR_ANY_ORDER;
}

static mr_node *free_variable(const reduction *r, int64_t extent) {
  uint64_t taken = ((uint64_t)1 << r->expander->first_reduction_variable) - 1;
  for (int axis = 0; axis < mr_rank(r->op->results[0]); axis++) taken |= r->index[axis]->variables;
  return mr_index_variable(r->expander->graph, __builtin_ctzll(~taken), extent);
}

static mr_scalar *reduce_in_loop(const reduction *r, int64_t length) {
  mr_graph *graph = r->expander->graph;
  mr_node *variable = free_variable(r, length);
  mr_node_list initial = flatten(graph, r->count, r->initial);
  mr_scalar *stepped = placeholders(r, NULL, 0);
  step(r, variable, stepped);
  mr_scalar *merged = placeholders(r, NULL, 0);
  combine(r, merged, placeholders(r, NULL, initial.count), merged);
  mr_reduction loop = {choose_order(r),
                       1,
                       initial.count,
                       &variable,
                       initial.items,
                       flatten(graph, r->count, stepped).items,
                       flatten(graph, r->count, merged).items};
  return placeholders(r, mr_node_reduce(graph, &loop), 0);
}

void mr_expand_reduction(mr_expander *expander, const mr_op *op, mr_node *const *index,
                         mr_scalar *out_results) {
  mr_graph *graph = expander->graph;
  reduction r = {expander, op, index, op->result_count,
                 MR_NEW_ARRAY(graph->arena, mr_scalar, op->result_count)};
  r.is_negated = !is_contraction(op) && mr_match_combiner(op->regions[0]) == MR_OP_MAXIMUM &&
                 mr_is_float(op->results[0]->type->element);
  for (int i = 0; i < r.count; i++) {
    mr_scalar zero = {MR_BOOL, {mr_node_bool(graph, false)}};
    mr_scalar initial =
        is_contraction(op) ? zero : mr_element(expander, op->operands[r.count + i], NULL);
    r.initial[i] = negate_if_needed(&r, mr_scalar_convert(graph, initial, accumulator_type(op, i)));
    out_results[i] = r.initial[i];
  }
  int64_t length = mr_reduction_length(op);
  const mr_scalar *results = length > LONGEST_UNROLLED ? reduce_in_loop(&r, length) : out_results;
  for (int64_t i = 0; results == out_results && i < length; i++)
    step(&r, mr_index_constant(graph, i), out_results);
  for (int i = 0; i < r.count; i++) {
    out_results[i] =
        mr_scalar_convert(graph, negate_if_needed(&r, results[i]), op->results[i]->type->element);
  }
}
