// Ops whose positions come from a tensor of indices.
#include "eval/ops/ops.h"
#include "ir/geometry.h"

// A gather's result and a scatter's updates are both a batch of windows into an operand.
typedef struct windows {
  mr_indexing_layout layout;
  const mr_tensor *indices;
  mr_integers operand_shape;
  mr_integers shape;
  int64_t sizes[MR_MAX_RANK];  // Of one window, along each of the operand's axes.
  int sources[MR_MAX_RANK];    // The axis of `shape` that runs along each of them, or -1.
} windows;

static windows find_windows(const mr_step *step, const mr_tensor *indices, const mr_tensor *batch) {
  windows found = {mr_op_indexing_layout(step->op), indices, step->in->type->shape,
                   batch->type->shape};
  for (int axis = 0, next = 0; axis < found.operand_shape.count; axis++) {
    bool is_dropped = mr_integers_contain(found.layout.collapsed, axis) ||
                      mr_integers_contain(found.layout.operand_batch, axis);
    found.sources[axis] = is_dropped ? -1 : (int)found.layout.window.items[next++];
    found.sizes[axis] = is_dropped ? 1 : found.shape.items[found.sources[axis]];
  }
  return found;
}

// The operand's element for one of the batch's. A window that sticks out is moved inside if
// `clamps`, and otherwise dropped whole, as XLA does: then the answer is -1.
static int64_t locate(const windows *all, const int64_t *index, bool clamps) {
  const mr_indexing_layout *layout = &all->layout;
  int64_t position[MR_MAX_RANK + 1] = {0};
  for (int axis = 0, next = 0; axis < all->shape.count; axis++) {
    if (mr_integers_contain(layout->window, axis)) continue;
    if (next == layout->vector_axis) next++;
    position[next++] = index[axis];
  }
  int64_t element[MR_MAX_RANK] = {0};
  for (int i = 0; i < layout->operand_batch.count; i++) {
    element[layout->operand_batch.items[i]] = position[layout->indices_batch.items[i]];
  }
  for (int i = 0; i < layout->index_map.count; i++) {
    position[layout->vector_axis] = i;
    int64_t flat = mr_flat_index(all->indices->type->shape, position);
    element[layout->index_map.items[i]] = mr_tensor_get_index(all->indices, flat);
  }
  for (int axis = 0; axis < all->operand_shape.count; axis++) {
    int64_t last_start = all->operand_shape.items[axis] - all->sizes[axis];
    int64_t start = mr_max(0, mr_min(element[axis], last_start));
    if (last_start < 0 || (start != element[axis] && !clamps)) return -1;
    element[axis] = start + (all->sources[axis] < 0 ? 0 : index[all->sources[axis]]);
  }
  return mr_flat_index(all->operand_shape, element);
}

// An empty operand leaves the result at the zeros with which it was made.
static void evaluate_gather(const mr_step *step) {
  windows all = find_windows(step, &step->in[1], step->out);
  MR_FOR_EACH_INDEX (index, flat, step->out) {
    int64_t source = locate(&all, index, true);
    if (source >= 0) mr_tensor_move(step->out, flat, step->in, source);
  }
}

static void evaluate_scatter(const mr_step *step) {
  int count = step->op->result_count;
  const mr_tensor *updates = &step->in[count + 1];
  const mr_routine *combiner = step->regions[0];
  for (int i = 0; i < count; i++) {
    for (int64_t k = 0; k < step->in->count; k++) mr_tensor_move(&step->out[i], k, &step->in[i], k);
  }
  windows all = find_windows(step, &step->in[count], updates);
  MR_FOR_EACH_INDEX (index, flat, updates) {
    int64_t target = locate(&all, index, false);
    if (target < 0) continue;
    for (int i = 0; i < count; i++) {
      mr_tensor_move(&combiner->arguments[i], 0, &step->out[i], target);
      mr_tensor_move(&combiner->arguments[count + i], 0, &updates[i], flat);
    }
    mr_routine_run(combiner);
    for (int i = 0; i < count; i++) mr_tensor_move(&step->out[i], target, &combiner->results[i], 0);
  }
}

static void evaluate_torch_index_select(const mr_step *step) {
  if (step->in->count == 0) return;
  mr_integers shape = step->in[0].type->shape;
  mr_integers indices_shape = step->in[1].type->shape;
  int64_t axis = mr_step_integer(step, "dim");
  int64_t batch_rank = mr_step_integer(step, "batch_dims");
  if (axis < 0) axis += shape.count;
  if (batch_rank < 0) batch_rank += indices_shape.count;
  int64_t inserted = indices_shape.count - batch_rank;
  MR_FOR_EACH_INDEX (index, flat, step->out) {
    int64_t position[MR_MAX_RANK];
    for (int i = 0; i < indices_shape.count; i++) {
      position[i] = index[i < batch_rank ? i : axis + i - batch_rank];
    }
    int64_t chosen = mr_tensor_get_index(&step->in[1], mr_flat_index(indices_shape, position));
    for (int i = 0; i < shape.count; i++) position[i] = index[i <= axis ? i : i + inserted - 1];
    position[axis] = mr_max(0, mr_min(chosen, shape.items[axis] - 1));
    mr_tensor_move(step->out, flat, step->in, mr_flat_index(shape, position));
  }
}

mr_step_function mr_indexing_step(const mr_op *op) {
  switch (op->opcode) {
    case MR_OP_GATHER:
    case MR_OP_DYNAMIC_GATHER:
      return evaluate_gather;
    case MR_OP_SCATTER:
      return evaluate_scatter;
    case MR_OP_TORCH_INDEX_SELECT:
      return evaluate_torch_index_select;
    default:
      return NULL;
  }
}
