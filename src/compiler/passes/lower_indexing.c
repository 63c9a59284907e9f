// A gather or scatter with a single index vector reads or writes one window.
#include "compiler/passes/build.h"
#include "compiler/passes/match.h"
#include "compiler/passes/rewrite.h"
#include "compiler/passes/transforms.h"
#include "ir/geometry.h"

static bool has_single_index(const mr_op *op, const mr_value *indices) {
  int64_t vector_axis = mr_op_indexing_layout(op).vector_axis;
  for (int axis = 0; axis < mr_rank(indices); axis++) {
    if (axis != vector_axis && mr_dimension(indices, axis) != 1) return false;
  }
  return true;
}

static void build_starts(const mr_builder *builder, mr_integers index_map, mr_value *indices,
                         int rank, mr_value **out_starts) {
  for (int axis = 0; axis < rank; axis++) {
    int position = mr_integers_find(index_map, axis);
    out_starts[axis] = position < 0
                           ? mr_build_integer(builder, indices->type->element, MR_NO_INTEGERS, 0)
                           : mr_build_element(builder, indices, position);
  }
}

static mr_status lower_single_gather(const mr_builder *builder, mr_op *op) {
  mr_value *operand = op->operands[0];
  mr_value *indices = op->operands[1];
  mr_integers sizes = mr_get_integers(op->attributes, "slice_sizes");
  if (!mr_op_is_plain(op) || !has_single_index(op, indices)) return MR_OK;
  if (mr_integers_product(sizes) == 0) return MR_OK;
  mr_value *starts[MR_MAX_RANK];
  build_starts(builder, mr_op_indexing_layout(op).index_map, indices, sizes.count, starts);
  mr_value *window = mr_build_dynamic_slice(builder, operand, starts, sizes.items);
  return mr_replace_with(op, mr_build_reshape(builder, window, mr_shape(op->results[0])));
}

// A window that hangs over an edge is left to the scatter itself.
static bool may_straddle_edge(const mr_op *op, mr_integers index_map, mr_integers sizes) {
  const mr_attribute *indices = mr_match_constant(op->operands[op->result_count]);
  for (int i = 0; i < index_map.count; i++) {
    int64_t axis = index_map.items[i];
    if (sizes.items[axis] == 1) continue;
    if (!indices) return true;
    int64_t start = mr_dense_index(indices, i);
    if (start < 0 || start > mr_dimension(op->operands[0], axis) - sizes.items[axis]) return true;
  }
  return false;
}

static mr_value *build_is_inside(const mr_builder *builder, const mr_value *operand,
                                 mr_integers index_map, mr_integers sizes,
                                 mr_value *const *starts) {
  mr_value *is_inside = mr_build_integer(builder, MR_BOOL, MR_NO_INTEGERS, true);
  for (int i = 0; i < index_map.count; i++) {
    int64_t axis = index_map.items[i];
    mr_element_type type = starts[axis]->type->element;
    int64_t room = mr_dimension(operand, axis) - sizes.items[axis];
    mr_value *first = mr_build_integer(builder, type, MR_NO_INTEGERS, 0);
    mr_value *last =
        mr_build_integer(builder, type, MR_NO_INTEGERS, mr_min(room, mr_integer_greatest(type)));
    mr_value *fits =
        mr_build_binary(builder, MR_OP_AND, mr_build_compare(builder, "GE", starts[axis], first),
                        mr_build_compare(builder, "LE", starts[axis], last));
    is_inside = mr_build_binary(builder, MR_OP_AND, is_inside, fits);
  }
  return is_inside;
}

// Out of range, the slice and the update clamp alike, and the old window is written back.
static mr_status lower_single_scatter(const mr_builder *builder, mr_op *op) {
  int count = op->result_count;
  mr_value *indices = op->operands[count];
  if (!mr_op_is_plain(op) || !has_single_index(op, indices)) return MR_OK;
  if (!mr_region_is_elementwise(op->regions[0])) return MR_OK;
  if (mr_element_count(op->operands[0]) == 0) return MR_OK;
  mr_axes window = mr_scatter_window(op);
  mr_integers sizes = mr_axes_list(&window);
  mr_integers index_map = mr_op_indexing_layout(op).index_map;
  if (mr_integers_product(sizes) == 0 || may_straddle_edge(op, index_map, sizes)) return MR_OK;

  mr_value *starts[MR_MAX_RANK];
  build_starts(builder, index_map, indices, sizes.count, starts);
  mr_value *is_inside = build_is_inside(builder, op->operands[0], index_map, sizes, starts);
  mr_value **targets = MR_NEW_ARRAY(builder->module->arena, mr_value *, 4 * count);
  mr_value **arguments = targets + count;
  mr_value **combined = targets + 3 * count;
  for (int i = 0; i < count; i++) {
    targets[i] = mr_build_convert(builder, op->operands[i], op->results[i]->type->element);
    arguments[i] = mr_build_dynamic_slice(builder, targets[i], starts, sizes.items);
    arguments[count + i] = mr_build_reshape(builder, op->operands[count + 1 + i], sizes);
  }
  mr_build_mapped(builder, op->regions[0], sizes, arguments, combined);
  for (int i = 0; i < count; i++) {
    mr_value *update = mr_build_select(builder, mr_build_filled(builder, is_inside, sizes),
                                       combined[i], arguments[i]);
    targets[i] = mr_build_dynamic_update_slice(builder, targets[i], update, starts);
  }
  mr_op_replace(op, targets);
  return MR_OK;
}

static mr_axes with_item(mr_integers list, int64_t item) {
  mr_axes longer = mr_axes_from(list);
  mr_axes_add(&longer, item);
  return longer;
}

// The fields of a gather's and a scatter's dimension numbers differ only in name.
typedef struct field_names {
  const char *numbers;
  const char *index_map;
  const char *collapsed;
} field_names;

static const field_names gather_names = {"dimension_numbers", "start_index_map",
                                         "collapsed_slice_dims"};
static const field_names scatter_names = {"scatter_dimension_numbers",
                                          "scatter_dims_to_operand_dims", "inserted_window_dims"};

// Index vectors with no entries make an empty tensor. They get one, for a new axis of size 1.
static mr_status fill_empty_index_vectors(const mr_builder *builder, mr_op *op) {
  const field_names *names = op->opcode == MR_OP_GATHER ? &gather_names : &scatter_names;
  int count = op->result_count;
  int rank = mr_rank(op->operands[0]);
  mr_indexing_layout layout = mr_op_indexing_layout(op);
  if (!mr_op_is_plain(op) || layout.index_map.count > 0) return MR_OK;
  if (rank == MR_MAX_RANK) return MR_OK;
  mr_arena *arena = builder->module->arena;
  mr_value **values = mr_arena_copy(arena, op->operands, op->operand_count * sizeof *values);
  const mr_type **types = MR_NEW_ARRAY(arena, const mr_type *, count);
  mr_axes shape = with_item(mr_shape(op->operands[0]), 1);
  for (int i = 0; i < count; i++) {
    values[i] = mr_build_reshape(builder, values[i], mr_axes_list(&shape));
    types[i] = op->results[i]->type;
    if (op->region_count) types[i] = mr_type_with_shape(arena, types[i], mr_axes_list(&shape));
  }
  mr_axes index_shape = mr_axes_from(mr_shape(values[count]));
  index_shape.items[layout.vector_axis] = 1;
  values[count] = mr_build_integer(builder, MR_I32, mr_axes_list(&index_shape), 0);

  mr_op *filled = mr_build_op(builder, op->opcode, op->operand_count, values, count, types);
  mr_axes collapsed = with_item(layout.collapsed, rank);
  const mr_attribute *numbers = mr_get(op->attributes, names->numbers);
  numbers = mr_attribute_with(arena, numbers, names->collapsed,
                              mr_integers_attribute(arena, mr_axes_list(&collapsed)));
  numbers = mr_attribute_with(arena, numbers, names->index_map,
                              mr_integers_attribute(arena, MR_INTEGERS(rank)));
  filled->attributes = mr_attribute_with(arena, op->attributes, names->numbers, numbers);
  if (op->region_count) {
    mr_op_add_region(builder->module, filled, op->regions[0]);
  } else {
    mr_axes sizes = with_item(mr_get_integers(op->attributes, "slice_sizes"), 1);
    mr_set_integers(builder, filled, "slice_sizes", mr_axes_list(&sizes));
  }
  for (int i = 0; i < count; i++) {
    values[i] = mr_build_reshape(builder, filled->results[i], mr_shape(op->results[i]));
  }
  mr_op_replace(op, values);
  return MR_OK;
}

static const mr_rule rules[] = {
    {"single-gather", MR_OP_GATHER, lower_single_gather},
    {"single-scatter", MR_OP_SCATTER, lower_single_scatter},
    {"empty-gather-index", MR_OP_GATHER, fill_empty_index_vectors},
    {"empty-scatter-index", MR_OP_SCATTER, fill_empty_index_vectors},
};

mr_status mr_lower_indexing(mr_module *module) {
  return mr_apply_rules(module, rules, MR_COUNT_OF(rules));
}
