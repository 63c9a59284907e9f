#include <math.h>

#include "support/random_ops.h"

static mr_element_type draw_index_type(mr_generator *state) {
  static const mr_element_type types[] = {MR_I32, MR_I32, MR_I32, MR_I64, MR_U32,
                                          MR_U64, MR_I8,  MR_U8,  MR_I16};
  return MR_DRAW_FROM(state, types);
}

static mr_value *make_transpose(mr_generator *state, mr_value *operand) {
  int64_t permutation[MR_RANDOM_RANK];
  mr_draw_permutation(state, mr_rank(operand), permutation);
  return mr_build_transpose(&state->builder, operand, (mr_integers){permutation, mr_rank(operand)});
}

static mr_value *make_reverse(mr_generator *state, mr_value *operand) {
  int64_t axes[MR_RANDOM_RANK];
  mr_draw_permutation(state, mr_rank(operand), axes);
  int count = (int)mr_draw(state, 1, mr_rank(operand));
  return mr_build_reverse(&state->builder, operand, (mr_integers){axes, count});
}

static mr_value *make_reshape(mr_generator *state, mr_value *operand) {
  mr_random_shape shape = {(int)mr_draw(state, 1, 4)};
  int64_t rest = mr_type_element_count(operand->type);
  for (int i = shape.rank - 1; i > 0; i--) {
    int64_t size = mr_draw(state, 1, 17);
    if (i < mr_rank(operand) && mr_one_in(state, 2)) size = mr_max(mr_dimension(operand, i), 1);
    while (rest % size) size--;
    shape.sizes[i] = size;
    rest /= size;
  }
  shape.sizes[0] = rest;
  return mr_build_reshape(&state->builder, operand, mr_random_sizes(&shape));
}

static mr_value *make_broadcast(mr_generator *state, mr_value *operand) {
  mr_random_shape shape = {(int)mr_min(mr_rank(operand) + 1, MR_RANDOM_RANK)};
  int64_t axes[MR_RANDOM_RANK];
  mr_draw_permutation(state, shape.rank, axes);
  int64_t room = state->most_elements / mr_max(mr_type_element_count(operand->type), 1);
  for (int i = 0; i < shape.rank; i++) {
    int64_t size = mr_integers_at(mr_shape(operand), i, 1);
    if (size == 1) {
      size = mr_draw(state, 1, mr_max(mr_min(room, 40), 2));
      room /= size;
    }
    shape.sizes[axes[i]] = size;
  }
  return mr_build_broadcast(&state->builder, operand, mr_random_sizes(&shape),
                            (mr_integers){axes, mr_rank(operand)});
}

static mr_value *make_slice(mr_generator *state, mr_value *operand) {
  int64_t starts[MR_RANDOM_RANK];
  int64_t limits[MR_RANDOM_RANK];
  int64_t strides[MR_RANDOM_RANK];
  for (int i = 0; i < mr_rank(operand); i++) {
    int64_t size = mr_dimension(operand, i);
    starts[i] = mr_one_in(state, 2) ? 0 : mr_draw(state, 0, size / 2);
    limits[i] = mr_one_in(state, 2) ? size : mr_draw(state, mr_min(size / 2 + 1, size), size);
    strides[i] = mr_one_in(state, 4) ? mr_draw(state, 2, 3) : 1;
  }
  return mr_build_slice(&state->builder, operand, starts, limits, strides);
}

static mr_value *make_pad(mr_generator *state, mr_value *operand) {
  int64_t low[MR_RANDOM_RANK] = {0};
  int64_t high[MR_RANDOM_RANK] = {0};
  int64_t interior[MR_RANDOM_RANK] = {0};
  for (int i = 0; i < mr_rank(operand); i++) {
    if (mr_one_in(state, 3)) continue;
    int64_t cut = mr_min(mr_dimension(operand, i) / 2, 2);
    low[i] = mr_draw(state, -cut, 3);
    high[i] = mr_draw(state, -cut, 3);
    interior[i] = mr_one_in(state, 4) ? mr_draw(state, 1, 2) : 0;
  }
  mr_value *filler = mr_obtain(state, operand->type->element, MR_NO_INTEGERS);
  return mr_bounded(state, mr_build_pad(&state->builder, operand, filler, low, high, interior),
                    fmax(mr_bound(state, operand), mr_bound(state, filler)));
}

static mr_value *make_concatenate(mr_generator *state, mr_value *operand) {
  mr_value *parts[4];
  int count = (int)mr_draw(state, 2, MR_COUNT_OF(parts));
  int own = (int)mr_draw(state, 0, count - 1);
  int axis = (int)mr_draw(state, 0, mr_rank(operand) - 1);
  mr_random_shape shape = mr_shape_of(operand);
  double bound = 0;
  for (int i = 0; i < count; i++) {
    shape.sizes[axis] = mr_one_in(state, 2) ? mr_dimension(operand, axis) : mr_draw(state, 0, 3);
    parts[i] =
        i == own ? operand : mr_obtain(state, operand->type->element, mr_random_sizes(&shape));
    bound = fmax(bound, mr_bound(state, parts[i]));
  }
  return mr_bounded(state, mr_build_concatenate(&state->builder, count, parts, axis), bound);
}

static mr_random_shape draw_part(mr_generator *state, const mr_value *operand, mr_value *position,
                                 mr_value **out_starts) {
  mr_random_shape shape = mr_shape_of(operand);
  mr_element_type type = position ? MR_I32 : draw_index_type(state);
  int64_t moving_axis = position ? mr_draw(state, 0, mr_max(shape.rank - 1, 0)) : -1;
  for (int i = 0; i < shape.rank; i++) {
    int64_t size = shape.sizes[i];
    if (size > 0 && (i == moving_axis || mr_one_in(state, 2))) {
      shape.sizes[i] = mr_one_in(state, 2) ? 1 : mr_draw(state, 1, size);
    }
    out_starts[i] = i == moving_axis
                        ? position
                        : mr_obtain_indices(state, type, MR_NO_INTEGERS, size - shape.sizes[i]);
  }
  return shape;
}

static mr_value *make_dynamic_slice(mr_generator *state, mr_value *operand) {
  mr_value *starts[MR_RANDOM_RANK];
  mr_random_shape part = draw_part(state, operand, NULL, starts);
  return mr_build_dynamic_slice(&state->builder, operand, starts, part.sizes);
}

void mr_add_slice_at(mr_generator *state, mr_value *position) {
  mr_value *operand = mr_pick(state, 1);
  mr_value *starts[MR_RANDOM_RANK];
  mr_random_shape part = draw_part(state, operand, position, starts);
  mr_offer(state, mr_build_dynamic_slice(&state->builder, operand, starts, part.sizes),
           mr_bound(state, operand));
}

mr_value *mr_random_update(mr_generator *state, mr_value *operand, mr_value *position) {
  mr_value *starts[MR_RANDOM_RANK];
  mr_random_shape part = draw_part(state, operand, position, starts);
  mr_value *update = NULL;
  if (mr_one_in(state, 3)) {
    // Another part of the same tensor, which an update in place must not overwrite too early.
    mr_value *sources[MR_RANDOM_RANK];
    for (int i = 0; i < part.rank; i++) {
      sources[i] = mr_one_in(state, 2)
                       ? starts[i]
                       : mr_obtain_indices(state, starts[i]->type->element, MR_NO_INTEGERS, 2);
    }
    update = mr_build_dynamic_slice(&state->builder, operand, sources, part.sizes);
    if (part.rank > 0 && mr_one_in(state, 2)) update = make_reverse(state, update);
    mr_bounded(state, update, mr_bound(state, operand));
  } else {
    update = mr_obtain(state, operand->type->element, mr_random_sizes(&part));
  }
  return mr_bounded(state, mr_build_dynamic_update_slice(&state->builder, operand, update, starts),
                    fmax(mr_bound(state, operand), mr_bound(state, update)));
}

static mr_value *make_update(mr_generator *state, mr_value *operand) {
  return mr_random_update(state, operand, NULL);
}

void mr_add_index_map(mr_generator *state) {
  static mr_value *(*const makers[])(mr_generator *, mr_value *) = {
      make_transpose,   make_transpose,     make_reverse, make_reshape,
      make_reshape,     make_broadcast,     make_slice,   make_pad,
      make_concatenate, make_dynamic_slice, make_update,  make_update};
  mr_value *operand = mr_pick(state, 1);
  mr_value *result = MR_DRAW_FROM(state, makers)(state, operand);
  mr_offer(state, result, mr_bound(state, operand));
}

typedef struct axis_list {
  int count;
  int64_t items[MR_RANDOM_RANK + 1];
} axis_list;

// A batch of windows into an operand, as both gather and scatter have.
typedef struct indexing {
  axis_list window;
  axis_list collapsed;
  axis_list operand_batch;
  axis_list indices_batch;
  axis_list index_map;
  int64_t vector_axis;
  int64_t slice_sizes[MR_RANDOM_RANK];
  mr_random_shape shape;
  mr_value *indices;
} indexing;

static void append(axis_list *list, int64_t item) {
  list->items[list->count++] = item;
}

// Gives the sizes of a window's axes, and starts the batch with the operand's own batch axis.
static axis_list draw_windows(mr_generator *state, const mr_value *operand, indexing *form,
                              axis_list *batch) {
  axis_list sizes = {0};
  for (int axis = 0; axis < mr_rank(operand); axis++) {
    int64_t size = mr_dimension(operand, axis);
    form->slice_sizes[axis] = mr_min(size, 1);
    if (!batch->count && mr_one_in(state, 6)) {
      append(&form->operand_batch, axis);
      append(batch, size);
    } else if (size > 0 && (sizes.count == 3 || mr_one_in(state, 2))) {
      append(&form->collapsed, axis);
    } else {
      form->slice_sizes[axis] = size == 0 || mr_one_in(state, 2) ? size : mr_draw(state, 1, size);
      append(&sizes, form->slice_sizes[axis]);
    }
  }
  return sizes;
}

static indexing draw_indexing(mr_generator *state, const mr_value *operand) {
  indexing form = {0};
  axis_list batch = {0};
  axis_list sizes = draw_windows(state, operand, &form, &batch);
  int64_t order[MR_RANDOM_RANK];
  mr_draw_permutation(state, mr_rank(operand), order);
  int64_t greatest = 0;
  for (int i = 0; i < mr_rank(operand); i++) {
    bool is_batch = form.operand_batch.count && form.operand_batch.items[0] == order[i];
    if (is_batch || (form.index_map.count && mr_one_in(state, 2))) continue;
    int64_t last_start = mr_dimension(operand, order[i]) - form.slice_sizes[order[i]];
    greatest = form.index_map.count ? mr_min(greatest, last_start) : last_start;
    append(&form.index_map, order[i]);
  }
  int64_t used = mr_integers_product((mr_integers){sizes.items, sizes.count}) *
                 (batch.count ? batch.items[0] : 1);
  int free_rank = (int)mr_draw(state, 0, mr_min(2, MR_RANDOM_RANK - sizes.count - batch.count));
  mr_random_shape extra =
      mr_draw_shape(state, free_rank, state->most_elements / mr_max(used, 1) + 1);
  for (int i = 0; i < extra.rank; i++) append(&batch, extra.sizes[i]);

  form.vector_axis = mr_one_in(state, 2) ? batch.count : mr_draw(state, 0, batch.count);
  if (form.operand_batch.count) append(&form.indices_batch, form.vector_axis == 0);
  axis_list indices = {0};
  for (int i = 0; i <= batch.count; i++) {
    bool is_implicit = i == batch.count && form.index_map.count == 1 && mr_one_in(state, 3);
    if (i == form.vector_axis && !is_implicit) append(&indices, form.index_map.count);
    if (i < batch.count) append(&indices, batch.items[i]);
  }
  form.indices = mr_obtain_indices(state, draw_index_type(state),
                                   (mr_integers){indices.items, indices.count}, greatest);
  for (int next_batch = 0; form.shape.rank < batch.count + sizes.count; form.shape.rank++) {
    bool is_window =
        next_batch == batch.count || (form.window.count < sizes.count && mr_one_in(state, 3));
    form.shape.sizes[form.shape.rank] =
        is_window ? sizes.items[form.window.count] : batch.items[next_batch++];
    if (is_window) append(&form.window, form.shape.rank);
  }
  return form;
}

// `names` has the attribute's, the struct's, and those of the five lists.
static void set_indexing(mr_generator *state, mr_op *op, const indexing *form,
                         const char *const *names) {
  const axis_list *lists[] = {&form->window, &form->collapsed, &form->operand_batch,
                              &form->indices_batch, &form->index_map};
  mr_field fields[6] = {
      {"index_vector_dim", mr_integer_attribute(state->arena, MR_I64, form->vector_axis)}};
  for (size_t i = 0; i < MR_COUNT_OF(lists); i++) {
    mr_integers list = {lists[i]->items, lists[i]->count};
    fields[i + 1] = (mr_field){names[i + 2], mr_integers_attribute(state->arena, list)};
  }
  mr_op_set_attribute(state->program->module, op, names[0],
                      mr_struct_attribute(state->arena, names[1], MR_COUNT_OF(fields), fields));
}

void mr_add_gather(mr_generator *state) {
  static const char *const names[] = {"dimension_numbers",     "stablehlo.gather",
                                      "offset_dims",           "collapsed_slice_dims",
                                      "operand_batching_dims", "start_indices_batching_dims",
                                      "start_index_map"};
  mr_value *operand = mr_pick(state, 1);
  indexing form = draw_indexing(state, operand);
  const mr_type *type =
      mr_type_with_shape(state->arena, operand->type, mr_random_sizes(&form.shape));
  mr_op *op = mr_build_op(&state->builder, MR_OP_GATHER, 2, (mr_value *[]){operand, form.indices},
                          1, &type);
  set_indexing(state, op, &form, names);
  mr_give_list(state, op, "slice_sizes", form.slice_sizes, mr_rank(operand));
  mr_offer(state, op->results[0], mr_bound(state, operand));
}

void mr_add_scatter(mr_generator *state) {
  static const char *const names[] = {
      "scatter_dimension_numbers",   "stablehlo.scatter",   "update_window_dims",
      "inserted_window_dims",        "input_batching_dims", "scatter_indices_batching_dims",
      "scatter_dims_to_operand_dims"};
  mr_value *operand = mr_pick(state, 1);
  mr_element_type type = operand->type->element;
  indexing form = draw_indexing(state, operand);
  mr_value *updates = mr_obtain(state, type, mr_random_sizes(&form.shape));
  int64_t window_count = 1;
  for (int axis = 0; axis < form.shape.rank; axis++) {
    if (!mr_integers_contain((mr_integers){form.window.items, form.window.count}, axis))
      window_count *= form.shape.sizes[axis];
  }
  double bound = 0;
  mr_opcode combiner = mr_draw_combiner(state, &updates, 2 * window_count, &bound);
  // Windows that overwrite one another have no set order, so only a single one may.
  bool overwrites = window_count == 1 && mr_one_in(state, 2);
  if (combiner == MR_OP_UNKNOWN) return;
  operand = mr_tame(state, operand, mr_exact_limit(type) / 2);
  mr_op *op = mr_build_op(&state->builder, MR_OP_SCATTER, 3,
                          (mr_value *[]){operand, form.indices, updates}, 1, &operand->type);
  set_indexing(state, op, &form, names);
  mr_build_combiner(&state->builder, op, combiner, type);
  if (overwrites) mr_op_set_operand(op->regions[0]->last, 0, op->regions[0]->arguments.items[1]);
  double old_bound = mr_bound(state, operand);
  mr_offer(state, op->results[0],
           combiner == MR_OP_ADD ? old_bound + fmax(bound / 2, mr_bound(state, updates))
                                 : fmax(old_bound, bound));
}
