#include "compiler/codegen/fusion/group_loops.h"

#include "compiler/codegen/fusion/fills.h"
#include "compiler/codegen/fusion/reduction.h"
#include "kernels/kernel.h"

enum { LARGEST_UNROLLED_SIZE = 400, MOST_UNROLLED_ITERATIONS = MR_SMALL_ELEMENTS };

static mr_expander create_expander(mr_arena *arena, const mr_op_role *roles,
                                   const mr_group *group) {
  mr_expander expander = {mr_graph_create(arena), roles, group,
                          .expand_reduction = mr_expand_reduction};
  for (int i = 0; group && i < group->outputs.count; i++)
    mr_buffer_number(&expander, group->outputs.items[i]);
  return expander;
}

// Adds an inner loop to the nest, and returns its variable.
static mr_node *add_loop(mr_expander *expander, mr_nest *nest, int64_t extent) {
  mr_node *variable = mr_index_variable(expander->graph, nest->loops.count, extent);
  if (extent > 1) MR_PUSH(expander->graph->arena, &nest->loops, variable);
  expander->first_reduction_variable =
      (int)mr_max(expander->first_reduction_variable, nest->loops.count);
  return variable;
}

// Adds loops over rows of `row_length`, and returns the flat index.
static mr_node *add_row_loops(mr_expander *expander, mr_nest *nest, int64_t count,
                              int64_t row_length) {
  mr_node *row = add_loop(expander, nest, count / row_length);
  return mr_index_add(expander->graph, add_loop(expander, nest, row_length), row, row_length);
}

// Small tensors are kept in registers by rows. Large ones start as one loop, to be split at need.
static mr_node *add_flat_loops(mr_expander *expander, mr_nest *nest, const mr_value *value) {
  int64_t count = mr_element_count(value);
  return add_row_loops(expander, nest, count,
                       count <= MOST_UNROLLED_ITERATIONS ? mr_row_length(value) : count);
}

// A write with room for all the parts of the group's outputs.
static mr_store_set *add_write(mr_expander *expander, mr_nest *nest, mr_node *condition) {
  mr_arena *arena = expander->graph->arena;
  MR_PUSH(
      arena, &nest->writes,
      (mr_store_set){condition, MR_NEW_ARRAY(arena, mr_store, 2 * expander->group->outputs.count)});
  return &nest->writes.items[nest->writes.count - 1];
}

static void add_stores(mr_expander *expander, mr_store_set *write, int output, mr_node *flat_index,
                       mr_scalar scalar) {
  mr_graph *graph = expander->graph;
  int parts = mr_part_count(scalar.type);
  for (int part = 0; part < parts; part++) {
    write->stores[write->count++] =
        (mr_store){output, mr_index_affine(graph, flat_index, parts, part),
                   mr_scalar_encode(graph, scalar.type, scalar.parts[part])};
  }
}

static void add_map_write(mr_expander *expander, mr_nest *nest, mr_node *flat_index) {
  mr_store_set *write = add_write(expander, nest, mr_node_bool(expander->graph, true));
  for (int i = 0; i < expander->group->outputs.count; i++) {
    add_stores(expander, write, i, flat_index,
               mr_element_flat(expander, expander->group->outputs.items[i], flat_index));
  }
}

// One piece of a concatenation, which starts at `start` along its axis.
static void build_piece(mr_expander *expander, mr_nest *nest, const mr_value *piece,
                        int64_t start) {
  mr_graph *graph = expander->graph;
  const mr_op *op = expander->group->root;
  mr_node *index[MR_MAX_RANK];
  mr_index_unflatten(graph, mr_shape(piece), add_flat_loops(expander, nest, piece), index);
  mr_scalar element = mr_element(expander, piece, index);
  int64_t axis = mr_get_integer(op->attributes, "dimension", 0);
  index[axis] = mr_index_affine(graph, index[axis], 1, start);
  add_stores(expander, add_write(expander, nest, mr_node_bool(graph, true)), 0,
             mr_index_flatten(graph, mr_shape(op->results[0]), index), element);
}

// Narrows `condition` to the places where a select around the update takes the updated side.
static mr_node *obey_mask(mr_expander *expander, mr_node *condition, mr_node *const *target) {
  const mr_op *select = expander->group->root;
  if (select == expander->group->update) return condition;
  mr_node *mask = mr_element(expander, select->operands[0], target).parts[0];
  bool is_inverted = select->operands[1]->producer != expander->group->update;
  mask = mr_node_binary(expander->graph, MR_NODE_XOR, mask,
                        mr_node_bool(expander->graph, is_inverted));
  return mr_node_binary(expander->graph, MR_NODE_AND, condition, mask);
}

static void build_update_slice(mr_expander *expander, mr_nest *nest) {
  mr_graph *graph = expander->graph;
  const mr_op *op = expander->group->update;
  const mr_value *update = op->operands[1];
  mr_node *flat_index = add_flat_loops(expander, nest, update);
  mr_node *target[MR_MAX_RANK];
  mr_index_unflatten(graph, mr_shape(update), flat_index, target);
  for (int axis = 0; axis < mr_rank(update); axis++) {
    mr_node *start =
        mr_slice_start(expander, op->operands[2 + axis], mr_dimension(op->operands[0], axis),
                       mr_dimension(update, axis));
    target[axis] = mr_index_add(graph, target[axis], start, 1);
  }
  mr_store_set *write =
      add_write(expander, nest, obey_mask(expander, mr_node_bool(graph, true), target));
  add_stores(expander, write, 0, mr_index_flatten(graph, mr_shape(op->operands[0]), target),
             mr_element_flat(expander, update, flat_index));
}

// The operand's axis that an axis of the updates' windows runs along.
static int windowed_axis(const mr_indexing_layout *indexing, int window) {
  int axis = 0;
  for (;; axis++) {
    bool has_window = !mr_integers_contain(indexing->collapsed, axis) &&
                      !mr_integers_contain(indexing->operand_batch, axis);
    if (has_window && window-- == 0) return axis;
  }
}

// Whether two updates that differ along this axis can meet in one element.
static bool may_conflict(const mr_op *scatter, const mr_indexing_layout *indexing, int axis) {
  if (mr_get_integer(scatter->attributes, "unique_indices", false)) return false;
  int window = mr_integers_find(indexing->window, axis);
  if (window >= 0) return mr_integers_contain(indexing->index_map, windowed_axis(indexing, window));
  int index_axis = 0;
  for (int i = 0; i < axis; i++) index_axis += !mr_integers_contain(indexing->window, i);
  return !mr_integers_contain(indexing->indices_batch,
                              index_axis + (index_axis >= indexing->vector_axis));
}

// One loop for each run of axes that are alike in whether they conflict.
static void add_scatter_loops(mr_expander *expander, mr_nest *nest,
                              const mr_indexing_layout *indexing, const mr_value *updates,
                              mr_node **index) {
  const mr_op *scatter = expander->group->update;
  for (int begin = 0, end = 0; begin < mr_rank(updates); begin = end) {
    bool conflicts = may_conflict(scatter, indexing, begin);
    while (end < mr_rank(updates) && may_conflict(scatter, indexing, end) == conflicts) end++;
    mr_integers sizes = {mr_shape(updates).items + begin, end - begin};
    int64_t count = mr_integers_product(sizes);
    bool is_small = mr_element_count(updates) <= MOST_UNROLLED_ITERATIONS;
    mr_node *flat_index =
        add_row_loops(expander, nest, count, is_small ? sizes.items[sizes.count - 1] : count);
    if (conflicts) nest->conflicting |= flat_index->variables;
    mr_index_unflatten(expander->graph, sizes, flat_index, index + begin);
  }
}

// As in XLA, a window that does not fit whole is dropped whole.
static mr_store_set *locate_scatter(mr_expander *expander, mr_nest *nest,
                                    const mr_indexing_layout *indexing, mr_node *const *index,
                                    mr_node **target) {
  mr_graph *graph = expander->graph;
  const mr_op *op = expander->group->update;
  const mr_value *operand = op->operands[0];
  const mr_value *updates = op->operands[op->result_count + 1];
  int64_t last_starts[MR_MAX_RANK];
  for (int axis = 0; axis < mr_rank(operand); axis++)
    last_starts[axis] = mr_dimension(operand, axis) - 1;
  for (int i = 0; i < indexing->window.count; i++) {
    last_starts[windowed_axis(indexing, i)] -= mr_dimension(updates, indexing->window.items[i]) - 1;
  }
  mr_node *starts[MR_MAX_RANK];
  mr_locate_window(expander, indexing, op->operands[op->result_count], mr_rank(operand),
                   mr_rank(updates), index, target, starts);
  mr_node *fits = mr_node_bool(graph, true);
  mr_node *key = mr_index_constant(graph, 0);
  for (int axis = 0; axis < mr_rank(operand); axis++) {
    if (!starts[axis]) continue;
    fits = mr_node_binary(graph, MR_NODE_AND, fits,
                          mr_index_within(graph, starts[axis], 0, last_starts[axis]));
    mr_node *start = mr_index_clamp(graph, starts[axis], 0, last_starts[axis]);
    if (mr_node_is_constant(target[axis]))
      key = mr_index_add(graph, start, key, last_starts[axis] + 1);
    target[axis] = mr_index_add(graph, target[axis], start, 1);
  }
  mr_store_set *write = add_write(expander, nest, obey_mask(expander, fits, target));
  write->key = key;
  return write;
}

static void add_combiner(mr_expander *expander, mr_store_set *write) {
  mr_graph *graph = expander->graph;
  const mr_op *op = expander->group->update;
  const mr_block *region = op->regions[0];
  mr_scalar *scalars = MR_NEW_ARRAY(graph->arena, mr_scalar, 2 * op->result_count);
  for (int i = 0, number = 0; i < 2 * op->result_count; i++) {
    mr_scalar stored = {op->results[i % op->result_count]->type->element};
    for (int part = 0; part < mr_part_count(stored.type); part++) {
      mr_node *parameter = mr_node_parameter(graph, mr_storage_type(stored.type), number++);
      stored.parts[part] = mr_scalar_decode(graph, stored.type, parameter);
    }
    scalars[i] = mr_scalar_convert(graph, stored, region->arguments.items[i]->type->element);
  }
  mr_scalar *results = MR_NEW_ARRAY(graph->arena, mr_scalar, op->result_count);
  mr_apply_region(expander, region, scalars, results);
  mr_store *store = write->stores;
  for (int i = 0; i < op->result_count; i++) {
    mr_scalar result = mr_scalar_convert(graph, results[i], op->results[i]->type->element);
    for (int part = 0; part < mr_part_count(result.type); part++) {
      (store++)->combined = mr_scalar_encode(graph, result.type, result.parts[part]);
    }
  }
}

static void build_scatter(mr_expander *expander, mr_nest *nest) {
  const mr_op *op = expander->group->update;
  mr_indexing_layout indexing = mr_op_indexing_layout(op);
  mr_value *const *updates = op->operands + op->result_count + 1;
  mr_node *index[MR_MAX_RANK];
  mr_node *target[MR_MAX_RANK];
  add_scatter_loops(expander, nest, &indexing, updates[0], index);
  mr_store_set *write = locate_scatter(expander, nest, &indexing, index, target);
  mr_node *flat_target = mr_index_flatten(expander->graph, mr_shape(op->operands[0]), target);
  for (int i = 0; i < op->result_count; i++) {
    add_stores(expander, write, i, flat_target, mr_element(expander, updates[i], index));
  }
  add_combiner(expander, write);
}

static void build_scan(mr_expander *expander, mr_nest *nest) {
  mr_graph *graph = expander->graph;
  const mr_op *op = expander->group->root;
  mr_integers shape = mr_shape(op->results[0]);
  int axis = (int)mr_get_integer(op->attributes, "dimension", 0);
  int64_t sizes[] = {
      mr_integers_product((mr_integers){shape.items, axis}), shape.items[axis],
      mr_integers_product((mr_integers){shape.items + axis + 1, shape.count - axis - 1})};
  mr_node *index[3];
  for (int i = 0; i < 3; i++) index[i] = add_loop(expander, nest, sizes[i]);
  nest->ordered = index[1]->variables;
  mr_node *before = mr_index_affine(graph, index[1], 1, -1);
  // Wrapping around, unlike a clamp, always leaves the load dependent on the loop that writes.
  mr_node *steps[] = {index[1], mr_index_modulo(graph, before, sizes[1])};
  mr_node *places[2];
  for (int i = 0; i < 2; i++) {
    bool is_reversed = mr_get_integer(op->attributes, "reverse", false);
    index[1] = is_reversed ? mr_index_affine(graph, steps[i], -1, sizes[1] - 1) : steps[i];
    places[i] = mr_index_flatten(graph, (mr_integers){sizes, 3}, index);
  }

  int count = op->result_count;
  mr_scalar *scalars = MR_NEW_ARRAY(graph->arena, mr_scalar, 3 * count);
  for (int i = 0; i < count; i++) {
    scalars[i] = mr_element_load(expander, op->results[i], places[1]);
    scalars[count + i] = mr_element_flat(expander, op->operands[i], places[0]);
  }
  mr_apply_region(expander, op->regions[0], scalars, scalars + 2 * count);
  mr_store_set *write = add_write(expander, nest, mr_node_bool(graph, true));
  for (int i = 0; i < count; i++) {
    add_stores(expander, write, i, places[0],
               mr_select_scalar(graph, mr_index_nonnegative(graph, before), scalars[2 * count + i],
                                scalars[count + i]));
  }
}

static void add_nest(mr_expander *expander, mr_nest *nest, mr_fused *fused) {
  mr_nest_collect(expander->graph, nest);
  MR_PUSH(expander->graph->arena, &fused->loops.nests, *nest);
  fused->loops.graph = expander->graph;
  fused->buffers = expander->buffers;
  fused->output_count = expander->group->outputs.count;
}

// Pieces that interleave, as in a stack along the last axis, are better written together.
static bool is_built_by_pieces(const mr_op *op) {
  enum { SHORTEST_RUN = 5 };
  if (op->opcode != MR_OP_CONCATENATE) return false;
  mr_integers shape = mr_shape(op->results[0]);
  int axis = (int)mr_get_integer(op->attributes, "dimension", 0);
  int64_t run = mr_integers_product((mr_integers){shape.items + axis, shape.count - axis});
  return run >= SHORTEST_RUN;
}

mr_fused mr_build_group(mr_arena *arena, const mr_op_role *roles, const mr_group *group,
                        int vector_bytes) {
  mr_expander expander = create_expander(arena, roles, group);
  const mr_op *root = group->root;
  if (mr_is_unread_fill(root)) {
    return (mr_fused){{expander.graph, .is_unrolled = true}, expander.buffers, .output_count = 1};
  }
  mr_fused fused = {.is_map = !group->update && root->opcode != MR_OP_SCAN};
  int64_t start = 0;
  for (int i = 0; i < (is_built_by_pieces(root) ? root->operand_count : 1); i++) {
    mr_nest nest = {0};
    if (is_built_by_pieces(root)) {
      expander.first_reduction_variable = 2;  // The pieces share expressions, so they must agree.
      build_piece(&expander, &nest, root->operands[i], start);
      start += mr_dimension(root->operands[i], mr_get_integer(root->attributes, "dimension", 0));
    } else if (fused.is_map) {
      add_map_write(&expander, &nest, add_flat_loops(&expander, &nest, root->results[0]));
    } else if (!group->update) {
      build_scan(&expander, &nest);
    } else if (group->update->opcode == MR_OP_SCATTER) {
      build_scatter(&expander, &nest);
    } else {
      build_update_slice(&expander, &nest);
    }
    add_nest(&expander, &nest, &fused);
  }
  bool is_unrolled = group->iterations <= MOST_UNROLLED_ITERATIONS &&
                     mr_schedule_unrolled(&fused.loops, vector_bytes, LARGEST_UNROLLED_SIZE);
  if (!is_unrolled) mr_schedule_loops(&fused.loops, vector_bytes);
  return fused;
}

bool mr_build_epilogue(mr_arena *arena, const mr_op_role *roles, const mr_group *group,
                       int vector_bytes, mr_fused *out_fused) {
  mr_expander expander = create_expander(arena, roles, group);
  int64_t columns = mr_get_integer(group->call->attributes, "epilogue_columns", 1);
  mr_nest nest = {0};
  add_map_write(&expander, &nest, add_row_loops(&expander, &nest, group->iterations, columns));
  *out_fused = (mr_fused){.is_map = true};
  add_nest(&expander, &nest, out_fused);
  return mr_schedule_tile(&out_fused->loops, vector_bytes, MR_EPILOGUE_COLUMNS);
}

mr_fused mr_build_comparator(mr_arena *arena, const mr_op *call) {
  mr_expander expander = create_expander(arena, NULL, NULL);
  const mr_block *region = call->regions[0];
  mr_scalar *scalars = MR_NEW_ARRAY(arena, mr_scalar, region->arguments.count);
  for (int i = 0; i < region->arguments.count; i++) {
    const mr_value *operand = call->operands[i / 2];
    scalars[i] = mr_element_load(
        &expander, operand, mr_index_variable(expander.graph, i % 2, mr_element_count(operand)));
  }
  mr_scalar answer = {0};
  mr_apply_region(&expander, region, scalars, &answer);
  return (mr_fused){
      .loops = {.graph = expander.graph, .size = expander.graph->node_count, .most_tasks = 1},
      .buffers = expander.buffers,
      .answer = mr_node_convert(expander.graph, answer.parts[0], MR_I32)};
}

mr_fused mr_build_slice_offset(mr_arena *arena, const mr_op *slice) {
  mr_expander expander = create_expander(arena, NULL, NULL);
  mr_graph *graph = expander.graph;
  const mr_value *operand = slice->operands[0];
  mr_node *starts[MR_MAX_RANK];
  for (int axis = 0; axis < mr_rank(operand); axis++) {
    starts[axis] = mr_slice_start(&expander, slice->operands[1 + axis], mr_dimension(operand, axis),
                                  mr_dimension(slice->results[0], axis));
  }
  mr_node *first = mr_index_flatten(graph, mr_shape(operand), starts);
  mr_node *bytes = mr_index_affine(graph, first, mr_traits(operand->type->element)->size, 0);
  return (mr_fused){.loops = {.graph = graph, .is_unrolled = true},
                    .buffers = expander.buffers,
                    .answer = mr_node_convert(graph, bytes, MR_I64)};
}
