// Gives a scatter the specification's rule at the operand's edges.
//
// The specification drops the elements of a window that are out of range. XLA drops the whole
// window, JAX documents that and its gradients rely on it, and so it is what a scatter means from
// here on. The two agree on windows of one element, into which this pass cuts the others.
#include <string.h>

#include "compiler/passes/build.h"
#include "compiler/passes/transforms.h"

// A scatter's axes once each window axis that an index moves along has become a batch axis.
typedef struct clipped_axes {
  mr_axes window;        // Of the updates.
  mr_axes batch;         // Of the updates, and so of the new indices.
  mr_axes old_batch;     // Where the batch axes of the old indices lie among those.
  mr_axes collapsed;     // Of the operand.
  int cut[MR_MAX_RANK];  // For each axis of the operand, the new batch axis along it, or -1.
} clipped_axes;

static clipped_axes clip_axes(const mr_op *op, const mr_indexing_layout *layout) {
  const mr_value *updates = op->operands[op->result_count + 1];
  clipped_axes axes = {0};
  int next = 0;
  for (int axis = 0; axis < mr_rank(op->operands[0]); axis++) {
    axes.cut[axis] = -1;
    if (mr_integers_contain(layout->operand_batch, axis)) continue;
    if (mr_integers_contain(layout->collapsed, axis)) {
      mr_axes_add(&axes.collapsed, axis);
      continue;
    }
    int64_t source = layout->window.items[next++];
    if (!mr_integers_contain(layout->index_map, axis) || mr_dimension(updates, source) <= 1) {
      mr_axes_add(&axes.window, source);
      continue;
    }
    mr_axes_add(&axes.collapsed, axis);
    axes.cut[axis] = (int)source - axes.window.count;
  }
  axes.batch = mr_other_axes(mr_rank(updates), mr_axes_list(&axes.window), MR_NO_INTEGERS);
  for (int i = 0; i < axes.batch.count; i++) {
    if (!mr_integers_contain(layout->window, axes.batch.items[i])) mr_axes_add(&axes.old_batch, i);
  }
  return axes;
}

// An index vector for each element along the cut axes. It is the last axis.
static mr_value *build_indices(const mr_builder *builder, const mr_op *op,
                               const mr_indexing_layout *layout, const clipped_axes *axes) {
  mr_value *indices = op->operands[op->result_count];
  if (indices->type->element == MR_U64) {
    indices = mr_build_with_integer(builder, MR_OP_MINIMUM, indices, INT64_MAX);
  }
  indices = mr_build_convert(builder, indices, MR_I64);
  mr_axes shape =
      mr_axes_select(mr_shape(op->operands[op->result_count + 1]), mr_axes_list(&axes->batch));
  mr_axes old_shape = mr_axes_select(mr_axes_list(&shape), mr_axes_list(&axes->old_batch));
  mr_axes_add(&shape, 1);
  mr_value *components[MR_MAX_RANK];
  for (int i = 0; i < layout->index_map.count; i++) {
    mr_value *start = indices;
    if (layout->vector_axis < mr_rank(indices)) {
      start = mr_build_slice_axis(builder, indices, (int)layout->vector_axis, i, i + 1);
    }
    start = mr_build_reshape(builder, start, mr_axes_list(&old_shape));
    components[i] =
        mr_build_broadcast(builder, start, mr_axes_list(&shape), mr_axes_list(&axes->old_batch));
    int cut = axes->cut[layout->index_map.items[i]];
    if (cut < 0) continue;
    // A sum that wraps is still out of range.
    mr_value *offset = mr_build_iota(builder, MR_I64, mr_axes_list(&shape), cut);
    components[i] = mr_build_binary(builder, MR_OP_ADD, components[i], offset);
  }
  return mr_build_concatenate(builder, layout->index_map.count, components, shape.count - 1);
}

static const mr_attribute *clip_numbers(mr_arena *arena, const mr_attribute *numbers,
                                        const mr_indexing_layout *layout,
                                        const clipped_axes *axes) {
  mr_axes indices_batch = {0};
  for (int i = 0; i < layout->indices_batch.count; i++) {
    int64_t axis = layout->indices_batch.items[i];
    mr_axes_add(&indices_batch, axes->old_batch.items[axis - (axis > layout->vector_axis)]);
  }
  mr_field fields[] = {
      {"update_window_dims", mr_integers_attribute(arena, mr_axes_list(&axes->window))},
      {"inserted_window_dims", mr_integers_attribute(arena, mr_axes_list(&axes->collapsed))},
      {"scatter_indices_batching_dims", mr_integers_attribute(arena, mr_axes_list(&indices_batch))},
      {"index_vector_dim", mr_integer_attribute(arena, MR_I64, axes->batch.count)},
  };
  for (size_t i = 0; i < MR_COUNT_OF(fields); i++) {
    numbers = mr_attribute_with(arena, numbers, fields[i].name, fields[i].value);
  }
  return numbers;
}

static mr_status clip_scatter(const mr_builder *builder, mr_op *op) {
  for (int i = 0; i < op->operand_count; i++) {
    if (!mr_type_is_static(op->operands[i]->type)) return MR_OK;
  }
  mr_indexing_layout layout = mr_op_indexing_layout(op);
  clipped_axes axes = clip_axes(op, &layout);
  if (axes.window.count == layout.window.count) return MR_OK;
  if (axes.batch.count == MR_MAX_RANK) {
    return mr_op_error(op, MR_UNIMPLEMENTED, "its indices would need more than %d axes",
                       MR_MAX_RANK);
  }
  mr_module *module = builder->module;
  const char *name = "scatter_dimension_numbers";
  mr_op_set_operand(op, op->result_count, build_indices(builder, op, &layout, &axes));
  mr_op_set_attribute(module, op, name,
                      clip_numbers(module->arena, mr_get(op->attributes, name), &layout, &axes));
  mr_op_set_attribute(module, op, "indices_are_sorted", NULL);
  mr_op_set_attribute(module, op, "sdy.sharding_rule", NULL);
  return MR_OK;
}

// JAX and XLA's other front ends all state attributes of these kinds.
static bool is_written_for_xla(const mr_module *module) {
  for (int i = 0; module->attributes && i < module->attributes->count; i++) {
    const char *name = module->attributes->fields[i].name;
    if (strncmp(name, "mhlo.", strlen("mhlo.")) == 0) return true;
    if (strncmp(name, "jax.", strlen("jax.")) == 0) return true;
  }
  return false;
}

static mr_status clip_block(mr_module *module, mr_block *block) {
  MR_FOR_EACH_OP (op, block) {
    for (int i = 0; i < op->region_count; i++) MR_TRY(clip_block(module, op->regions[i]));
    if (op->opcode != MR_OP_SCATTER) continue;
    mr_builder builder = mr_builder_before(module, op);
    MR_TRY(clip_scatter(&builder, op));
  }
  return MR_OK;
}

mr_status mr_clip_scatters(mr_module *module) {
  if (is_written_for_xla(module)) return MR_OK;
  for (int i = 0; i < module->functions.count; i++) {
    MR_TRY(clip_block(module, module->functions.items[i]->body));
  }
  return MR_OK;
}
