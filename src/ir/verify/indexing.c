// Rules for gather and scatter.
#include "ir/geometry.h"
#include "ir/verify/checker.h"

// What each of the two ops calls the lists of mr_indexing_layout.
typedef struct list_names {
  const char *window;
  const char *collapsed;
  const char *operand_batch;
  const char *indices_batch;
  const char *index_map;
} list_names;

static const list_names gather_names = {"offset_dims", "collapsed_slice_dims",
                                        "operand_batching_dims", "start_indices_batching_dims",
                                        "start_index_map"};
static const list_names scatter_names = {"update_window_dims", "inserted_window_dims",
                                         "input_batching_dims", "scatter_indices_batching_dims",
                                         "scatter_dims_to_operand_dims"};

static mr_status expect_sorted_axes(const mr_checker *check, const char *what, mr_integers axes,
                                    int rank) {
  MR_TRY(mr_expect_axes(check, what, axes, rank));
  for (int i = 1; i < axes.count; i++) {
    MR_REQUIRE(axes.items[i - 1] < axes.items[i], "expected %s to be sorted, but found %s", what,
               mr_show_list(check, axes));
  }
  return MR_OK;
}

static mr_status verify_batching(const mr_checker *check, const list_names *names,
                                 const mr_indexing_layout *layout, mr_integers operand,
                                 mr_integers indices) {
  MR_TRY(expect_sorted_axes(check, names->operand_batch, layout->operand_batch, operand.count));
  MR_TRY(mr_expect_axes(check, names->indices_batch, layout->indices_batch, indices.count));
  MR_TRY(mr_expect_count(check, names->indices_batch, layout->indices_batch.count,
                         layout->operand_batch.count));
  MR_TRY(mr_expect_disjoint(check, "the batching dimensions and index_vector_dim",
                            layout->indices_batch, MR_INTEGERS(layout->vector_axis)));
  MR_TRY(mr_expect_disjoint(check, "the batching and collapsed dimensions", layout->operand_batch,
                            layout->collapsed));
  MR_TRY(mr_expect_disjoint(check, "the batching and indexed dimensions", layout->operand_batch,
                            layout->index_map));
  for (int i = 0; i < layout->operand_batch.count; i++) {
    int64_t expected = operand.items[layout->operand_batch.items[i]];
    int64_t found = indices.items[layout->indices_batch.items[i]];
    MR_REQUIRE(mr_sizes_compatible(expected, found),
               "expected batch axis %d of the indices to have size %" PRId64 ", but found %" PRId64,
               i, expected, found);
  }
  return MR_OK;
}

// Gives the shape of the batch of windows, with each window as large as `sizes`, which has an
// entry for each axis of the operand.
static mr_status verify_layout(const mr_checker *check, const list_names *names, mr_integers sizes,
                               mr_integers indices, mr_sizes *out_shape) {
  mr_indexing_layout layout = mr_op_indexing_layout(check->op);
  mr_integers operand = check->in[0]->shape;
  MR_TRY(mr_expect_axis(check, "index_vector_dim", layout.vector_axis, indices.count + 1));
  int64_t vector_size = mr_integers_at(indices, (int)layout.vector_axis, 1);
  if (vector_size != MR_DYNAMIC) {
    MR_TRY(mr_expect_count(check, names->index_map, layout.index_map.count, vector_size));
  }
  MR_TRY(mr_expect_axes(check, names->index_map, layout.index_map, operand.count));
  MR_TRY(expect_sorted_axes(check, names->collapsed, layout.collapsed, operand.count));
  MR_TRY(verify_batching(check, names, &layout, operand, indices));
  mr_sizes window = {0};
  mr_sizes batch = {0};
  mr_append_other_sizes(&window, sizes, layout.collapsed, layout.operand_batch);
  mr_append_other_sizes(&batch, indices, MR_INTEGERS(layout.vector_axis), MR_NO_INTEGERS);
  MR_TRY(mr_expect_count(check, names->window, layout.window.count, window.count));
  out_shape->count = window.count + batch.count;
  MR_TRY(expect_sorted_axes(check, names->window, layout.window, out_shape->count));
  for (int axis = 0, next_batch = 0; axis < out_shape->count; axis++) {
    int position = mr_integers_find(layout.window, axis);
    out_shape->items[axis] = position >= 0 ? window.items[position] : batch.items[next_batch++];
  }
  return MR_OK;
}

// No window of `batch` is larger than the operand.
static mr_status expect_windows_fit(const mr_checker *check, mr_integers batch) {
  mr_indexing_layout layout = mr_op_indexing_layout(check->op);
  mr_sizes room = {0};
  mr_append_other_sizes(&room, check->in[0]->shape, layout.collapsed, layout.operand_batch);
  for (int i = 0; i < room.count; i++) {
    int64_t size = batch.items[layout.window.items[i]];
    MR_REQUIRE(mr_size_at_most(size, room.items[i]),
               "expected window axis %d to have at most size %" PRId64 ", but found %" PRId64, i,
               room.items[i], size);
  }
  return MR_OK;
}

static mr_status verify_gather(const mr_checker *check) {
  mr_integers operand = check->in[0]->shape;
  mr_sizes sizes;
  if (check->op->opcode == MR_OP_DYNAMIC_GATHER) {
    MR_TRY(mr_expect_shape(check, "slice_sizes", check->in[2], MR_INTEGERS(operand.count)));
    sizes = mr_stated_sizes(check, 2, operand.count);
  } else {
    MR_TRY(mr_expect_list(check, "slice_sizes", operand.count, 0));
    sizes = mr_sizes_of(mr_checked_list(check, "slice_sizes"));
  }
  mr_sizes shape;
  MR_TRY(verify_layout(check, &gather_names, mr_sizes_list(&sizes), check->in[1]->shape, &shape));
  mr_indexing_layout layout = mr_op_indexing_layout(check->op);
  for (int i = 0; i < operand.count; i++) {
    bool is_dropped =
        mr_integers_contain(layout.collapsed, i) || mr_integers_contain(layout.operand_batch, i);
    MR_REQUIRE(
        mr_size_at_most(sizes.items[i], operand.items[i]) && !(is_dropped && sizes.items[i] > 1),
        "expected slice_sizes to fit in %s and to be at most 1 on collapsed and batching "
        "axes, but found %s",
        mr_show_type(check, check->in[0]), mr_show_list(check, mr_sizes_list(&sizes)));
  }
  MR_TRY(mr_expect_moved(check, mr_sizes_list(&shape)));
  return expect_windows_fit(check, check->out[0]->shape);
}

static mr_status verify_scatter(const mr_checker *check) {
  int count = check->op->result_count;
  MR_TRY(mr_expect_count(check, "operands", check->op->operand_count, 2 * count + 1));
  const mr_type *indices = check->in[count];
  const mr_type *const *updates = check->in + count + 1;
  MR_REQUIRE(mr_is_integer(indices->element) && !indices->quantization,
             "expected the indices to be integers, but found %s", mr_show_type(check, indices));
  mr_sizes inputs_shape;
  mr_sizes updates_shape;
  MR_TRY(mr_expect_one_shape(check, "all inputs", count, check->in, &inputs_shape));
  MR_TRY(mr_expect_one_shape(check, "all updates", count, updates, &updates_shape));
  mr_sizes sizes = mr_unknown_sizes(inputs_shape.count);
  mr_sizes expected;
  MR_TRY(verify_layout(check, &scatter_names, mr_sizes_list(&sizes), indices->shape, &expected));
  for (int i = 0; i < count; i++) {
    MR_TRY(mr_expect_shape(check, "the updates", updates[i], mr_sizes_list(&expected)));
    MR_TRY(mr_expect_element(check, "the updates", updates[i], check->in[i]));
    MR_TRY(mr_expect_shape(check, "the result", check->out[i], mr_sizes_list(&inputs_shape)));
  }
  MR_TRY(expect_windows_fit(check, mr_sizes_list(&updates_shape)));
  return mr_expect_combiner(check, check->op->regions[0], count, check->in);
}

static mr_status verify_torch_index_select(const mr_checker *check) {
  mr_integers operand = check->in[0]->shape;
  mr_integers indices = check->in[1]->shape;
  int64_t axis = mr_checked_integer(check, "dim");
  int64_t batch_rank = mr_checked_integer(check, "batch_dims");
  if (axis < 0) axis += operand.count;
  if (batch_rank < 0) batch_rank += indices.count;
  MR_TRY(mr_expect_axis(check, "dim", axis, operand.count));
  MR_TRY(mr_expect_axis(check, "batch_dims", batch_rank, (int)mr_min(axis, indices.count) + 1));
  mr_integers batch = {operand.items, (int)batch_rank};
  MR_REQUIRE(mr_shapes_compatible(batch, (mr_integers){indices.items, batch.count}),
             "expected the shape of the indices to start with %s, but found %s",
             mr_show_list(check, batch), mr_show_type(check, check->in[1]));
  mr_sizes shape = mr_sizes_of((mr_integers){operand.items, (int)axis});
  for (int64_t i = batch_rank; i < indices.count; i++)
    shape.items[shape.count++] = indices.items[i];
  for (int64_t i = axis + 1; i < operand.count; i++) shape.items[shape.count++] = operand.items[i];
  return mr_expect_moved(check, mr_sizes_list(&shape));
}

const mr_op_rule mr_indexing_rules[] = {
    {MR_OP_DYNAMIC_GATHER, "tii", "t", verify_gather, "dimension_numbers indices_are_sorted?"},
    {MR_OP_GATHER, "ti", "t", verify_gather, "dimension_numbers slice_sizes indices_are_sorted?"},
    {MR_OP_SCATTER, "t*", "tt*", verify_scatter,
     "scatter_dimension_numbers indices_are_sorted? unique_indices?", 1},
    {MR_OP_TORCH_INDEX_SELECT, "ti", "t", verify_torch_index_select, "dim batch_dims"},
    {0},
};
