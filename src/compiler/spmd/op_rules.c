#include "compiler/spmd/op_rules.h"

#include "compiler/passes/build.h"
#include "compiler/passes/match.h"
#include "compiler/spmd/stated_rule.h"

// A factor on one axis of each tensor that has such an axis.
static void share_axis(const mr_op *op, mr_factor_rule *rule, int axis, unsigned traits) {
  int factor = mr_add_factor(rule, mr_dimension(op->results[0], axis), traits);
  for (int tensor = 0; tensor < rule->tensor_count; tensor++) {
    if (axis < mr_rank(mr_op_tensor(op, tensor))) mr_place_factor(rule, factor, tensor, axis);
  }
}

static void share_leading_axes(const mr_op *op, mr_factor_rule *rule, int count) {
  for (int axis = 0; axis < count; axis++) share_axis(op, rule, axis, 0);
}

static void share_axes_except(const mr_op *op, mr_factor_rule *rule, mr_integers whole) {
  for (int axis = 0; axis < mr_rank(op->results[0]); axis++) {
    if (!mr_integers_contain(whole, axis)) share_axis(op, rule, axis, 0);
  }
}

// A factor on one axis each of two tensors.
static int join(const mr_op *op, mr_factor_rule *rule, unsigned traits, int first,
                int64_t first_axis, int second, int64_t second_axis) {
  int factor = mr_add_factor(rule, mr_dimension(mr_op_tensor(op, second), second_axis), traits);
  mr_place_factor(rule, factor, first, first_axis);
  mr_place_factor(rule, factor, second, second_axis);
  return factor;
}

static void elementwise_rule(const mr_op *op, mr_factor_rule *rule) {
  share_leading_axes(op, rule, mr_rank(op->results[0]));
}

static void constant_rule(const mr_op *op, mr_factor_rule *rule) {
  if (mr_match_splat(op->results[0])) elementwise_rule(op, rule);
}

static void bitcast_rule(const mr_op *op, mr_factor_rule *rule) {
  share_leading_axes(op, rule, (int)mr_min(mr_rank(op->operands[0]), mr_rank(op->results[0])));
}

static void broadcast_rule(const mr_op *op, mr_factor_rule *rule) {
  mr_integers axes = mr_get_integers(op->attributes, "broadcast_dimensions");
  for (int axis = 0; axis < mr_rank(op->results[0]); axis++) {
    int64_t size = mr_dimension(op->results[0], axis);
    int factor = mr_add_factor(rule, size, 0);
    int source = mr_integers_find(axes, axis);
    if (source >= 0 && mr_dimension(op->operands[0], source) == size) {
      mr_place_factor(rule, factor, 0, source);
    }
    mr_place_factor(rule, factor, 1, axis);
  }
}

static void transpose_rule(const mr_op *op, mr_factor_rule *rule) {
  mr_integers permutation = mr_get_integers(op->attributes, "permutation");
  for (int axis = 0; axis < permutation.count; axis++) {
    join(op, rule, 0, 0, permutation.items[axis], 1, axis);
  }
}

// A walk through a shape from its major end.
typedef struct shape_cursor {
  mr_integers shape;
  int axis;
  int64_t rest;  // What is left of that axis.
} shape_cursor;

static bool reach_elements(shape_cursor *cursor) {
  while (cursor->rest == 1 && cursor->axis + 1 < cursor->shape.count) {
    cursor->rest = cursor->shape.items[++cursor->axis];
  }
  return cursor->rest > 1;
}

// Passes over axes until both walks end an axis at the same element.
static void realign(shape_cursor *from, shape_cursor *to) {
  while (from->rest != to->rest) {
    shape_cursor *behind = from->rest < to->rest ? from : to;
    behind->rest *= behind->shape.items[++behind->axis];
  }
  from->rest = to->rest = 1;
}

static void reshape_rule(const mr_op *op, mr_factor_rule *rule) {
  shape_cursor from = {mr_shape(op->operands[0]), -1, 1};
  shape_cursor to = {mr_shape(op->results[0]), -1, 1};
  while (reach_elements(&from) && reach_elements(&to)) {
    int64_t size = mr_common_divisor(from.rest, to.rest);
    if (size == 1) {
      realign(&from, &to);
      continue;
    }
    bool is_kept = size == from.shape.items[from.axis] && size == to.shape.items[to.axis];
    int factor = mr_add_factor(rule, size, is_kept ? 0 : MR_FACTOR_EXACT);
    mr_place_factor(rule, factor, 0, from.axis);
    mr_place_factor(rule, factor, 1, to.axis);
    from.rest /= size;
    to.rest /= size;
  }
}

static bool keeps_size(const mr_op *op, int axis) {
  return mr_dimension(op->operands[0], axis) == mr_dimension(op->results[0], axis);
}

static bool moves_along(const mr_op *op, int axis) {
  switch (op->opcode) {
    case MR_OP_REVERSE:
      return mr_integers_contain(mr_get_integers(op->attributes, "dimensions"), axis);
    case MR_OP_CONCATENATE:
      return axis == mr_get_integer(op->attributes, "dimension", 0);
    case MR_OP_PAD:
      return mr_get_integers(op->attributes, "edge_padding_low").items[axis] ||
             mr_get_integers(op->attributes, "edge_padding_high").items[axis] ||
             !keeps_size(op, axis);
    default:
      return !keeps_size(op, axis);
  }
}

static void movement_rule(const mr_op *op, mr_factor_rule *rule) {
  for (int axis = 0; axis < mr_rank(op->results[0]); axis++) {
    share_axis(op, rule, axis, moves_along(op, axis) ? MR_FACTOR_MOVED : 0);
  }
}

static void dynamic_slice_rule(const mr_op *op, mr_factor_rule *rule) {
  for (int axis = 0; axis < mr_rank(op->results[0]); axis++) {
    if (keeps_size(op, axis)) share_axis(op, rule, axis, 0);
  }
}

static void update_rule(const mr_op *op, mr_factor_rule *rule) {
  for (int axis = 0; axis < mr_rank(op->results[0]); axis++) {
    int64_t size = mr_dimension(op->results[0], axis);
    if (mr_dimension(op->operands[1], axis) == size) {
      share_axis(op, rule, axis, 0);
      continue;
    }
    int factor = join(op, rule, 0, 0, axis, op->operand_count, axis);
    if (!mr_match_constant(op->operands[2 + axis])) continue;
    rule->factors.items[factor].traits = MR_FACTOR_MOVED;
    mr_place_factor(rule, factor, 1, axis);
  }
}

static void dot_rule(const mr_op *op, mr_factor_rule *rule) {
  mr_dot_axes axes = mr_op_dot_axes(op);
  int result_axis = 0;
  for (; result_axis < axes.left_batch.count; result_axis++) {
    int factor = join(op, rule, 0, 0, axes.left_batch.items[result_axis], 2, result_axis);
    mr_place_factor(rule, factor, 1, axes.right_batch.items[result_axis]);
  }
  mr_axes rows = mr_other_axes(mr_rank(op->operands[0]), axes.left_batch, axes.left_contracting);
  mr_axes columns =
      mr_other_axes(mr_rank(op->operands[1]), axes.right_batch, axes.right_contracting);
  for (int i = 0; i < rows.count; i++) join(op, rule, 0, 0, rows.items[i], 2, result_axis++);
  for (int i = 0; i < columns.count; i++) join(op, rule, 0, 1, columns.items[i], 2, result_axis++);
  for (int i = 0; i < axes.left_contracting.count; i++) {
    join(op, rule, MR_FACTOR_REDUCED, 0, axes.left_contracting.items[i], 1,
         axes.right_contracting.items[i]);
  }
  rule->combiner = mr_sum_opcode(op->results[0]->type->element);
}

static bool is_trivial(mr_window_axis window) {
  return window.size == 1 && window.stride == 1 && !window.low && !window.high &&
         window.base_dilation == 1;
}

// Past this, halos are most of the axis, and a prefix sum would no longer be seen for what it is.
static bool has_short_window(mr_window_axis window, int64_t size) {
  return (window.size - 1) * window.window_dilation <= size * window.base_dilation / 2;
}

bool mr_convolution_contracts(const mr_op *op, int spatial_axis) {
  mr_window_axis window = mr_op_window_axis(op, spatial_axis);
  int64_t axis = mr_op_convolution_layout(op).output_spatial.items[spatial_axis];
  return window.size > mr_dimension(op->results[0], axis) && !window.is_reversed;
}

static void add_spatial_factors(const mr_op *op, mr_factor_rule *rule) {
  mr_convolution_layout layout = mr_op_convolution_layout(op);
  for (int i = 0; i < layout.input_spatial.count; i++) {
    int64_t axis = layout.input_spatial.items[i];
    mr_window_axis window = mr_op_window_axis(op, i);
    if (mr_convolution_contracts(op, i)) {
      join(op, rule, MR_FACTOR_MOVED | MR_FACTOR_REDUCED | MR_FACTOR_EXACT, 0, axis, 1,
           layout.kernel_spatial.items[i]);
    } else if (has_short_window(window, mr_dimension(op->operands[0], axis))) {
      join(op, rule, MR_FACTOR_MOVED, 0, axis, 2, layout.output_spatial.items[i]);
    }
  }
}

static void convolution_rule(const mr_op *op, mr_factor_rule *rule) {
  mr_convolution_layout layout = mr_op_convolution_layout(op);
  if (layout.batch_groups == 1) join(op, rule, 0, 0, layout.input_batch, 2, layout.output_batch);
  if (layout.feature_groups == 1) {
    join(op, rule, MR_FACTOR_REDUCED, 0, layout.input_feature, 1, layout.kernel_input_feature);
  }
  int64_t groups = layout.feature_groups * layout.batch_groups;
  if (groups == 1) {
    join(op, rule, 0, 1, layout.kernel_output_feature, 2, layout.output_feature);
  } else {
    int factor = mr_add_factor(rule, groups, MR_FACTOR_EXACT);
    mr_place_factor(rule, factor, 0,
                    layout.batch_groups > 1 ? layout.input_batch : layout.input_feature);
    mr_place_factor(rule, factor, 1, layout.kernel_output_feature);
    mr_place_factor(rule, factor, 2, layout.output_feature);
  }
  add_spatial_factors(op, rule);
  rule->combiner = mr_sum_opcode(op->results[0]->type->element);
}

static void window_rule(const mr_op *op, mr_factor_rule *rule) {
  for (int axis = 0; axis < mr_rank(op->results[0]); axis++) {
    mr_window_axis window = mr_op_window_axis(op, axis);
    bool can_move = op->opcode == MR_OP_REDUCE_WINDOW &&
                    has_short_window(window, mr_dimension(op->operands[0], axis));
    if (is_trivial(window) || can_move) {
      share_axis(op, rule, axis, is_trivial(window) ? 0 : MR_FACTOR_MOVED);
    }
  }
}

static bool keeps_element_types(const mr_op *op) {
  for (int i = 0; i < op->result_count; i++) {
    if (op->operands[i]->type->element != op->results[i]->type->element) return false;
  }
  return true;
}

// Narrow floats may lack the zero or the infinity that stands for no contribution.
static bool has_identities(mr_element_type element) {
  return !mr_is_float(element) || mr_traits(element)->specials == MR_SPECIALS_IEEE;
}

// The combiner of a reduction or scatter if it is commutative and has an identity.
static mr_opcode find_monoid(const mr_op *op) {
  mr_opcode combiner = mr_match_combiner(op->regions[0]);
  mr_element_type element = op->results[0]->type->element;
  if (!mr_opcode_has_trait(combiner, MR_COMMUTATIVE) || !keeps_element_types(op) ||
      !has_identities(element)) {
    return MR_OP_UNKNOWN;
  }
  return mr_is_complex(element) && combiner != MR_OP_ADD ? MR_OP_UNKNOWN : combiner;
}

static void reduce_rule(const mr_op *op, mr_factor_rule *rule) {
  mr_integers reduced = mr_get_integers(op->attributes, "dimensions");
  int result_axis = 0;
  for (int axis = 0; axis < mr_rank(op->operands[0]); axis++) {
    bool is_reduced = mr_integers_contain(reduced, axis);
    if (is_reduced && !keeps_element_types(op)) continue;
    int factor = mr_add_factor(rule, mr_dimension(op->operands[0], axis),
                               is_reduced ? MR_FACTOR_REDUCED : 0);
    for (int i = 0; i < op->result_count; i++) {
      mr_place_factor(rule, factor, i, axis);
      if (!is_reduced) mr_place_factor(rule, factor, op->operand_count + i, result_axis);
    }
    result_axis += !is_reduced;
  }
  rule->combiner = find_monoid(op);
}

// Where the tensors of a gather or scatter stand in its rule. Each role has `count` tensors.
typedef struct indexing_roles {
  int count;
  int indices;
  int windows;  // A gather's result, or a scatter's updates.
  bool is_scatter;
} indexing_roles;

static void place_on_tables(const mr_op *op, mr_factor_rule *rule, indexing_roles roles, int factor,
                            int64_t axis) {
  for (int i = 0; i < roles.count; i++) {
    mr_place_factor(rule, factor, i, axis);
    if (roles.is_scatter) mr_place_factor(rule, factor, op->operand_count + i, axis);
  }
}

static void place_on_windows(mr_factor_rule *rule, indexing_roles roles, int factor, int64_t axis) {
  for (int i = 0; i < roles.count; i++) mr_place_factor(rule, factor, roles.windows + i, axis);
}

static void add_index_factors(const mr_op *op, mr_factor_rule *rule, indexing_roles roles) {
  mr_indexing_layout layout = mr_op_indexing_layout(op);
  const mr_value *indices = op->operands[roles.indices];
  mr_axes outer =
      mr_other_axes(mr_rank(mr_op_tensor(op, roles.windows)), layout.window, MR_NO_INTEGERS);
  for (int i = 0; i < outer.count; i++) {
    int axis = i + (i >= layout.vector_axis);
    int batch = mr_integers_find(layout.indices_batch, axis);
    bool is_reduced = roles.is_scatter && batch < 0;
    if (is_reduced && rule->combiner == MR_OP_UNKNOWN) continue;
    int factor =
        mr_add_factor(rule, mr_dimension(indices, axis), is_reduced ? MR_FACTOR_REDUCED : 0);
    mr_place_factor(rule, factor, roles.indices, axis);
    place_on_windows(rule, roles, factor, outer.items[i]);
    if (batch >= 0) place_on_tables(op, rule, roles, factor, layout.operand_batch.items[batch]);
  }
}

static void add_table_factors(const mr_op *op, mr_factor_rule *rule, indexing_roles roles,
                              mr_integers window) {
  mr_indexing_layout layout = mr_op_indexing_layout(op);
  int window_axes_seen = 0;
  for (int axis = 0; axis < window.count; axis++) {
    if (mr_integers_contain(layout.operand_batch, axis)) continue;
    bool is_collapsed = mr_integers_contain(layout.collapsed, axis);
    int64_t window_axis = is_collapsed ? -1 : layout.window.items[window_axes_seen++];
    int64_t size = mr_dimension(op->operands[0], axis);
    if (mr_integers_contain(layout.index_map, axis)) {
      // A window of one element lies in one tile. A gather sums what the tiles find.
      bool can_combine = roles.is_scatter || rule->combiner != MR_OP_UNKNOWN;
      if (window.items[axis] != 1 || !can_combine) continue;
      int factor = mr_add_factor(rule, size, roles.is_scatter ? 0 : MR_FACTOR_REDUCED);
      place_on_tables(op, rule, roles, factor, axis);
    } else if (!is_collapsed && window.items[axis] == size) {
      int factor = mr_add_factor(rule, size, 0);
      place_on_tables(op, rule, roles, factor, axis);
      place_on_windows(rule, roles, factor, window_axis);
    }
  }
}

static void gather_rule(const mr_op *op, mr_factor_rule *rule) {
  indexing_roles roles = {.count = 1, .indices = 1, .windows = 2};
  mr_element_type element = op->results[0]->type->element;
  if (has_identities(element)) rule->combiner = mr_sum_opcode(element);
  add_index_factors(op, rule, roles);
  add_table_factors(op, rule, roles, mr_get_integers(op->attributes, "slice_sizes"));
}

static void scatter_rule(const mr_op *op, mr_factor_rule *rule) {
  int count = op->result_count;
  indexing_roles roles = {count, .indices = count, .windows = count + 1, .is_scatter = true};
  mr_axes window = mr_scatter_window(op);
  rule->combiner = find_monoid(op);
  add_index_factors(op, rule, roles);
  add_table_factors(op, rule, roles, mr_axes_list(&window));
}

static void sort_rule(const mr_op *op, mr_factor_rule *rule) {
  int64_t axis = mr_get_integer(op->attributes, "dimension", -1);
  share_axes_except(op, rule, MR_INTEGERS(axis < 0 ? axis + mr_rank(op->results[0]) : axis));
}

static void top_k_rule(const mr_op *op, mr_factor_rule *rule) {
  share_leading_axes(op, rule, mr_rank(op->results[0]) - 1);
}

static void fft_rule(const mr_op *op, mr_factor_rule *rule) {
  int transformed = mr_get_integers(op->attributes, "fft_length").count;
  share_leading_axes(op, rule, mr_rank(op->results[0]) - transformed);
}

static void matrix_rule(const mr_op *op, mr_factor_rule *rule) {
  int rank = mr_rank(op->results[0]);
  share_leading_axes(op, rule, rank - 2);
  if (op->opcode != MR_OP_TRIANGULAR_SOLVE) return;
  int free_axis = mr_get_integer(op->attributes, "left_side", false) ? rank - 1 : rank - 2;
  join(op, rule, 0, 1, free_axis, 2, free_axis);
}

static void collective_rule(const mr_op *op, mr_factor_rule *rule) {
  static const char *const names[] = {"all_gather_dim", "scatter_dimension", "split_dimension",
                                      "concat_dimension"};
  if (op->operand_count != 1) return;
  mr_axes whole = {0};
  for (size_t i = 0; i < MR_COUNT_OF(names); i++) {
    mr_axes_add(&whole, mr_get_integer(op->attributes, names[i], -1));
  }
  share_axes_except(op, rule, mr_axes_list(&whole));
}

static void custom_call_rule(const mr_op *op, mr_factor_rule *rule) {
  if (op->operand_count != 1 || op->result_count != 1 || !mr_op_is_annotation(op)) return;
  if (mr_type_equal(op->operands[0]->type, op->results[0]->type)) elementwise_rule(op, rule);
}

static void (*const rule_makers[MR_OP_COUNT])(const mr_op *op, mr_factor_rule *rule) = {
    [MR_OP_ALL_GATHER] = collective_rule,
    [MR_OP_ALL_REDUCE] = collective_rule,
    [MR_OP_ALL_TO_ALL] = collective_rule,
    [MR_OP_BITCAST_CONVERT] = bitcast_rule,
    [MR_OP_BROADCAST_IN_DIM] = broadcast_rule,
    [MR_OP_CHOLESKY] = matrix_rule,
    [MR_OP_COLLECTIVE_BROADCAST] = collective_rule,
    [MR_OP_COLLECTIVE_PERMUTE] = collective_rule,
    [MR_OP_CONCATENATE] = movement_rule,
    [MR_OP_CONSTANT] = constant_rule,
    [MR_OP_CONVOLUTION] = convolution_rule,
    [MR_OP_CUSTOM_CALL] = custom_call_rule,
    [MR_OP_DOT_GENERAL] = dot_rule,
    [MR_OP_DYNAMIC_SLICE] = dynamic_slice_rule,
    [MR_OP_DYNAMIC_UPDATE_SLICE] = update_rule,
    [MR_OP_FFT] = fft_rule,
    [MR_OP_GATHER] = gather_rule,
    [MR_OP_IOTA] = elementwise_rule,
    [MR_OP_MAP] = elementwise_rule,
    [MR_OP_PAD] = movement_rule,
    [MR_OP_REDUCE] = reduce_rule,
    [MR_OP_REDUCE_SCATTER] = collective_rule,
    [MR_OP_REDUCE_WINDOW] = window_rule,
    [MR_OP_RESHAPE] = reshape_rule,
    [MR_OP_REVERSE] = movement_rule,
    [MR_OP_SCATTER] = scatter_rule,
    [MR_OP_SELECT_AND_SCATTER] = window_rule,
    [MR_OP_SLICE] = movement_rule,
    [MR_OP_SORT] = sort_rule,
    [MR_OP_TOP_K] = top_k_rule,
    [MR_OP_TRANSPOSE] = transpose_rule,
    [MR_OP_TRIANGULAR_SOLVE] = matrix_rule,
};

static bool can_split(const mr_op *op, bool is_manual) {
  if (mr_opcode_has_trait(op->opcode, MR_COLLECTIVE) && !is_manual) return false;
  for (int tensor = 0; tensor < op->operand_count + op->result_count; tensor++) {
    const mr_type *type = mr_op_tensor(op, tensor)->type;
    if (type->quantization || !mr_type_is_static(type)) return false;
    if (mr_integers_product(type->shape) == 0) return false;
  }
  return op->result_count > 0;
}

mr_status mr_op_factor_rule(mr_arena *arena, const mr_op *op, bool is_manual,
                            const mr_factor_rule **out_rule) {
  mr_factor_rule *rule = mr_factor_rule_create(arena, op->operand_count + op->result_count);
  *out_rule = rule;
  if (!can_split(op, is_manual)) return MR_OK;
  const mr_attribute *stated = mr_get(op->attributes, "sdy.sharding_rule");
  if (op->opcode == MR_OP_CUSTOM_CALL && stated && stated->kind == MR_ATTRIBUTE_OPAQUE) {
    return mr_read_stated_rule(op, stated->text, rule);
  }
  if (mr_opcode_has_trait(op->opcode, MR_ELEMENTWISE)) elementwise_rule(op, rule);
  if (rule_makers[op->opcode]) rule_makers[op->opcode](op, rule);
  return MR_OK;
}
