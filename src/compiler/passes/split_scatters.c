// Many small updates into few elements, as in a histogram, are one chain that no threads can share.
// This gives each of a fixed number of parts a table of its own, and combines the tables.
#include "compiler/passes/build.h"
#include "compiler/passes/match.h"
#include "compiler/passes/rewrite.h"
#include "compiler/passes/transforms.h"

enum {
  FEWEST_UPDATES = 20000,
  SHORTEST_AXIS = 64,
  WIDEST_WINDOW = 15,  // Wider rows are shared out by the row that they go to.
  MOST_PARTS = 8,
  LARGEST_TABLES = 1 << 20,  // In bytes, so that they stay in cache.
};

typedef struct split {
  const mr_builder *builder;
  const mr_op *scatter;
  mr_indexing_layout layout;
  int update_axis;
  int index_axis;
  int64_t parts;
} split;

static int64_t choose_parts(const mr_op *scatter) {
  int64_t updates = mr_element_count(scatter->operands[2]);
  const mr_value *table = scatter->operands[0];
  int64_t parts = MOST_PARTS;
  while (parts > 2 && (parts * mr_element_count(table) * 4 > updates ||
                       parts * mr_type_byte_size(table->type) > LARGEST_TABLES)) {
    parts /= 2;
  }
  return updates >= FEWEST_UPDATES && updates >= mr_element_count(table) ? parts : 1;
}

// A window axis before it could be shared among threads as it is.
static bool find_long_axis(split *s) {
  const mr_value *updates = s->scatter->operands[2];
  mr_axes axes = mr_other_axes(mr_rank(updates), s->layout.window, MR_NO_INTEGERS);
  for (int i = 0; i < axes.count && axes.items[i] == i; i++) {
    s->update_axis = (int)axes.items[i];
    s->index_axis = i + (i >= s->layout.vector_axis);
    if (mr_dimension(updates, s->update_axis) >= SHORTEST_AXIS) return true;
  }
  return false;
}

// The first `covered` entries of an axis, as an axis of parts and one within each part.
static mr_value *divide_axis(const split *s, mr_value *value, int divided, int64_t covered) {
  mr_axes shape = {0};
  for (int axis = 0; axis < mr_rank(value); axis++) {
    if (axis == divided) mr_axes_add(&shape, s->parts);
    mr_axes_add(&shape, axis == divided ? covered / s->parts : mr_dimension(value, axis));
  }
  return mr_build_reshape(s->builder, mr_build_slice_axis(s->builder, value, divided, 0, covered),
                          mr_axes_list(&shape));
}

// The axes, once a new one has been put at `inserted`.
static const mr_attribute *shifted(const split *s, mr_integers axes, int64_t inserted) {
  mr_axes moved = mr_axes_from(axes);
  for (int i = 0; i < moved.count; i++) moved.items[i] += moved.items[i] >= inserted;
  return mr_integers_attribute(s->builder->module->arena, mr_axes_list(&moved));
}

static mr_value *build_scatter(const split *s, mr_value *const *operands,
                               const mr_attribute *numbers) {
  mr_value *result = mr_build_value(s->builder, MR_OP_SCATTER, 3, operands, operands[0]->type,
                                    "scatter_dimension_numbers", numbers);
  mr_copy_region(s->builder, result->producer, s->scatter->regions[0]);
  return result;
}

static mr_value *scatter_into_tables(const split *s, mr_value *zero, int64_t covered) {
  mr_arena *arena = s->builder->module->arena;
  mr_value *const *operands = s->scatter->operands;
  int64_t vector_axis = s->layout.vector_axis + (s->layout.vector_axis > s->index_axis);
  mr_field fields[] = {
      {"update_window_dims", shifted(s, s->layout.window, s->update_axis)},
      {"inserted_window_dims", shifted(s, s->layout.collapsed, 0)},
      {"scatter_dims_to_operand_dims", shifted(s, s->layout.index_map, 0)},
      {"input_batching_dims", mr_integers_attribute(arena, MR_INTEGERS(0))},
      {"scatter_indices_batching_dims", mr_integers_attribute(arena, MR_INTEGERS(s->index_axis))},
      {"index_vector_dim", mr_integer_attribute(arena, MR_I64, vector_axis)},
  };
  mr_axes shape = {{s->parts}, 1};
  for (int axis = 0; axis < mr_rank(operands[0]); axis++)
    mr_axes_add(&shape, mr_dimension(operands[0], axis));
  mr_value *divided[] = {mr_build_filled(s->builder, zero, mr_axes_list(&shape)),
                         divide_axis(s, operands[1], s->index_axis, covered),
                         divide_axis(s, operands[2], s->update_axis, covered)};
  return build_scatter(
      s, divided, mr_struct_attribute(arena, "stablehlo.scatter", MR_COUNT_OF(fields), fields));
}

static bool is_plain_sum(const mr_op *scatter) {
  if (!mr_is_adding_scatter(scatter)) return false;
  mr_element_type type = scatter->operands[0]->type->element;
  for (int i = 0; i < scatter->operand_count; i++) {
    if (mr_rank(scatter->operands[i]) == MR_MAX_RANK) return false;
  }
  bool is_narrow_float = mr_is_float(type) && type != MR_F32 && type != MR_F64;
  return !is_narrow_float;
}

static mr_status split_scatter(const mr_builder *builder, mr_op *op) {
  if (!is_plain_sum(op) || mr_get_integer(op->attributes, "unique_indices", false)) return MR_OK;
  split s = {builder, op, mr_op_indexing_layout(op), .parts = choose_parts(op)};
  mr_axes window = mr_scatter_window(op);
  if (s.parts == 1 || s.layout.operand_batch.count ||
      mr_integers_product(mr_axes_list(&window)) > WIDEST_WINDOW)
    return MR_OK;
  if (!find_long_axis(&s)) return MR_OK;

  int64_t length = mr_dimension(op->operands[2], s.update_axis);
  int64_t covered = length / s.parts * s.parts;
  mr_value *zero = mr_build_real(builder, op->operands[0]->type->element, MR_NO_INTEGERS, -0.0);
  mr_value *total = mr_build_reduce(builder, MR_OP_ADD, scatter_into_tables(&s, zero, covered),
                                    zero, MR_INTEGERS(0));
  total = mr_build_binary(builder, MR_OP_ADD, op->operands[0], total);
  if (covered < length) {
    mr_value *rest[] = {
        total, mr_build_slice_axis(builder, op->operands[1], s.index_axis, covered, length),
        mr_build_slice_axis(builder, op->operands[2], s.update_axis, covered, length)};
    total = build_scatter(&s, rest, mr_get(op->attributes, "scatter_dimension_numbers"));
  }
  return mr_replace_with(op, total);
}

mr_status mr_split_scatters(mr_module *module) {
  static const mr_rule rule = {"split-scatter", MR_OP_SCATTER, split_scatter};
  return mr_apply_rules(module, &rule, 1);
}
