// Sort and top-k, both stable.
#include <string.h>

#include "eval/ops/arithmetic.h"
#include "eval/ops/ops.h"

// Whether the operands' elements at `left` go before those at `right`.
typedef bool (*ordering)(const mr_step *step, int64_t left, int64_t right);

static bool comparator_holds(const mr_step *step, int64_t left, int64_t right) {
  const mr_routine *comparator = step->regions[0];
  for (int i = 0; i < step->op->operand_count; i++) {
    mr_tensor_move(&comparator->arguments[2 * i], 0, &step->in[i], left);
    mr_tensor_move(&comparator->arguments[2 * i + 1], 0, &step->in[i], right);
  }
  mr_routine_run(comparator);
  return mr_routine_holds(comparator);
}

static bool is_greater(const mr_step *step, int64_t left, int64_t right) {
  mr_element_type type = step->in->type->element;
  const void *data = step->in->data;
  if (mr_is_signed(type)) {
    return mr_load_integer(type, data, left) > mr_load_integer(type, data, right);
  }
  uint64_t a = mr_load_bits(type, data, left);
  uint64_t b = mr_load_bits(type, data, right);
  return mr_is_float(type) ? mr_total_order_key(type, a) > mr_total_order_key(type, b) : a > b;
}

static void merge_sort(const mr_step *step, ordering precedes, int64_t *items, int64_t *spare,
                       int64_t count) {
  if (count < 2) return;
  int64_t half = count / 2;
  merge_sort(step, precedes, items, spare, half);
  merge_sort(step, precedes, items + half, spare, count - half);
  for (int64_t left = 0, right = half, next = 0; next < count; next++) {
    bool takes_right = left == half || (right < count && precedes(step, items[right], items[left]));
    spare[next] = items[takes_right ? right++ : left++];
  }
  memcpy(items, spare, (size_t)count * sizeof *items);
}

static void evaluate_sort(const mr_step *step) {
  if (step->in->count == 0) return;
  mr_integers shape = step->in->type->shape;
  int64_t axis = mr_get_integer(step->op->attributes, "dimension", -1);
  if (axis < 0) axis += shape.count;
  int64_t length = shape.items[axis];
  int64_t strides[MR_MAX_RANK];
  mr_row_major_strides(shape, strides);
  mr_arena *scratch = mr_arena_create_child(step->evaluation->arena);
  int64_t *order = MR_NEW_ARRAY(scratch, int64_t, 2 * length);
  MR_FOR_EACH_INDEX (index, first, step->in) {
    if (index[axis] != 0) continue;
    for (int64_t k = 0; k < length; k++) order[k] = first + k * strides[axis];
    merge_sort(step, comparator_holds, order, order + length, length);
    for (int i = 0; i < step->op->operand_count; i++) {
      for (int64_t k = 0; k < length; k++) {
        mr_tensor_move(&step->out[i], first + k * strides[axis], &step->in[i], order[k]);
      }
    }
  }
  mr_arena_destroy(scratch);
}

static void evaluate_top_k(const mr_step *step) {
  if (step->out->count == 0) return;
  mr_integers shape = step->in->type->shape;
  int64_t length = shape.items[shape.count - 1];
  int64_t kept = mr_step_integer(step, "k");
  mr_arena *scratch = mr_arena_create_child(step->evaluation->arena);
  int64_t *order = MR_NEW_ARRAY(scratch, int64_t, 2 * length);
  for (int64_t row = 0; row < step->in->count / length; row++) {
    for (int64_t k = 0; k < length; k++) order[k] = row * length + k;
    merge_sort(step, is_greater, order, order + length, length);
    for (int64_t k = 0; k < kept; k++) {
      mr_tensor_move(&step->out[0], row * kept + k, step->in, order[k]);
      mr_tensor_set(&step->out[1], row * kept + k, (mr_number){order[k] - row * length});
    }
  }
  mr_arena_destroy(scratch);
}

mr_step_function mr_sorting_step(const mr_op *op) {
  if (op->opcode == MR_OP_SORT) return evaluate_sort;
  return op->opcode == MR_OP_TOP_K ? evaluate_top_k : NULL;
}
